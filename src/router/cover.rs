//! The default features' hold on threads that have no context of their own.

use alloc::sync::Arc;
use core::cell::Cell;
use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Release};

use super::violations::ViolationLog;
use crate::raw::lock::Mutex;

/// What becomes of such a thread's requests.
#[derive(Clone, Debug)]
pub(crate) enum Cover {
    Heap,
    Nil,
    Panic(Arc<ViolationLog>),
}

static COVER: Mutex<Cover> = Mutex::new(Cover::Heap);
/// Threads of ours that std is still setting up.
static STARTING: AtomicUsize = AtomicUsize::new(0);

std::thread_local! {
    static HAS_BEEN_JUDGED: Cell<bool> = const { Cell::new(false) };
}

pub(crate) fn current() -> Cover {
    COVER.lock().clone()
}

pub(crate) fn replace(cover: Cover) -> Cover {
    core::mem::replace(&mut COVER.lock(), cover)
}

pub(super) fn permits(size: usize) -> bool {
    let cover = current();
    if matches!(cover, Cover::Heap) || (STARTING.load(Acquire) != 0 && !HAS_BEEN_JUDGED.get()) {
        return true;
    }
    HAS_BEEN_JUDGED.set(true);
    if let Cover::Panic(log) = &cover {
        log.record(size);
    }
    !matches!(cover, Cover::Nil)
}

/// Excuses the requests that std makes on a new thread before the thread's closure runs.
///
/// Nothing tells that thread from others, so all that have yet to be judged are excused with it.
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
