//! The default features' hold on threads that have no context of their own.

use alloc::sync::Arc;
use core::cell::Cell;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::violations::ViolationLog;
use crate::raw::lock::Mutex;

/// What becomes of such a thread's requests.
#[derive(Clone, Debug)]
pub(crate) enum Cover {
    Heap,
    Nil,
    Panic(Arc<ViolationLog>),
}

/// std's set-up of a thread copies its name, and adds to a tree.
const MOST_SETUP_REQUESTS: u8 = 8;

static COVER: Mutex<Cover> = Mutex::new(Cover::Heap);
/// Whether that is anything but the heap. Until it is, threads need not meet at its lock.
static IS_COVERING: AtomicBool = AtomicBool::new(false);
static STARTING: AtomicUsize = AtomicUsize::new(0);

std::thread_local! {
    static SETUP_REQUESTS_LEFT: Cell<u8> = const { Cell::new(MOST_SETUP_REQUESTS) };
}

pub(crate) fn current() -> Cover {
    if IS_COVERING.load(Acquire) { COVER.lock().clone() } else { Cover::Heap }
}

pub(crate) fn replace(cover: Cover) -> Cover {
    let mut current = COVER.lock();
    IS_COVERING.store(!matches!(cover, Cover::Heap), Release);
    core::mem::replace(&mut current, cover)
}

pub(super) fn permits(size: usize) -> bool {
    match current() {
        Cover::Heap => true,
        Cover::Nil => may_be_setup(),
        Cover::Panic(log) => {
            log.record_unless_setup(size, may_be_setup());
            true
        }
    }
}

/// Whether a request may be one that std makes on a new thread before the thread's closure runs.
/// Nobody can choose an allocator for those.
fn may_be_setup() -> bool {
    let left = SETUP_REQUESTS_LEFT.get();
    let may_be = left != 0 && !is_set_up();
    SETUP_REQUESTS_LEFT.set(if may_be { left - 1 } else { 0 });
    may_be
}

/// The last thing that std does for a new thread is to give it a stack for signals.
#[cfg(unix)]
fn is_set_up() -> bool {
    // SAFETY: zeros are a valid `stack_t`, and with no new stack the call only reads the old one.
    unsafe {
        let mut stack: libc::stack_t = core::mem::zeroed();
        libc::sigaltstack(core::ptr::null(), &mut stack);
        stack.ss_flags & libc::SS_DISABLE == 0
    }
}

#[cfg(not(unix))]
fn is_set_up() -> bool {
    STARTING.load(Acquire) == 0
}

/// Says that one of our threads is starting, where nothing on the thread itself shows that.
#[derive(Debug)]
pub(crate) struct Starting(());

impl Starting {
    pub(crate) fn new() -> Self {
        STARTING.fetch_add(1, Release);
        Self(())
    }
}

impl Drop for Starting {
    fn drop(&mut self) {
        STARTING.fetch_sub(1, Release);
    }
}
