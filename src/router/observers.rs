//! What is watching this thread's requests: counts, a ban on the heap, a payer.
//!
//! While anything is, the thread's route is diverted, so the requests that must be seen miss the
//! fast path and reach `observed`. Everything here is held by value, so a guard that is forgotten or
//! ends out of order leaves nothing dangling.

use alloc::sync::Arc;
use core::cell::Cell;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ptr::{self, NonNull};

use super::policy::{Offence, Policy};
use super::violations::ViolationLog;
use super::{Lane, batch, payer, watch};
use crate::raw::route::{self, Diversion, Kind, Route};
use crate::raw::stack::CallStack;

/// On whose behalf a call reaches the allocator. Each sees less than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Caller {
    User,
    /// An allocator that is serving a request. Paid for, but not counted again.
    Backing,
    /// This crate's bookkeeping. Neither counted nor paid for, and still a call to the heap.
    Bookkeeping,
    /// The work of a check, which no check sees.
    Unseen,
}

/// What a call has to do, where that is little enough for a shorter path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Duty {
    Any,
    OnlyCount,
    OnlyCharge,
}

/// Running totals, which only ever matter as differences.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
    pub(crate) allocations: u64,
    pub(crate) frees: u64,
    pub(crate) bytes: u64,
    /// Bytes allocated less bytes freed.
    pub(crate) live: i64,
    pub(crate) peak: i64,
}

/// Is shown the size of each counted allocation, inside the allocator.
pub(crate) type Listener = fn(usize, &CallStack);

pub(super) struct Observers {
    pub(super) caller: Cell<Caller>,
    /// How many [`Counting`]s there are.
    counting: Cell<usize>,
    pub(super) duty: Cell<Duty>,
    allocations: Cell<u64>,
    bytes: Cell<u64>,
    frees: Cell<u64>,
    freed_bytes: Cell<u64>,
    /// As of the last free, since only a free can end a peak.
    peak: Cell<i64>,
    listener: Cell<Option<Listener>>,
    ban: Cell<Option<Policy>>,
    /// Made at the ban's first violation.
    log: Cell<ManuallyDrop<Option<Arc<ViolationLog>>>>,
}

std::thread_local! {
    static OBSERVERS: Observers = const {
        Observers {
            caller: Cell::new(Caller::User),
            counting: Cell::new(0),
            allocations: Cell::new(0),
            frees: Cell::new(0),
            bytes: Cell::new(0),
            freed_bytes: Cell::new(0),
            duty: Cell::new(Duty::Any),
            peak: Cell::new(0),
            listener: Cell::new(None),
            ban: Cell::new(None),
            log: Cell::new(ManuallyDrop::new(None)),
        }
    };
}

/// Unlike `with`, this adds no frames to the stacks that are captured beneath it.
#[inline(always)]
pub(super) fn here<'call>() -> &'call Observers {
    // SAFETY: it has no destructor, so it lasts as long as the thread, which a reference to cells
    // cannot leave.
    unsafe { &*OBSERVERS.with(ptr::from_ref) }
}

impl Observers {
    #[inline(always)]
    pub(super) fn is_counting(&self) -> bool {
        self.counting.get() != 0
    }

    #[inline]
    fn review(&self) {
        let is_plain = self.is_users_call() && !is_heap_banned() && self.listener.get().is_none();
        self.duty.set(match (is_plain, self.is_counting(), payer::is_set()) {
            (true, true, false) => Duty::OnlyCount,
            (true, false, true) => Duty::OnlyCharge,
            _ => Duty::Any,
        });
    }

    #[inline(always)]
    pub(super) fn is_users_call(&self) -> bool {
        self.caller.get() == Caller::User
    }

    #[inline(always)]
    fn live(&self) -> i64 {
        self.bytes.get().wrapping_sub(self.freed_bytes.get()) as i64
    }

    #[inline(always)]
    pub(super) fn count_allocation(&self, size: usize) {
        self.allocations.set(self.allocations.get().wrapping_add(1));
        self.bytes.set(self.bytes.get().wrapping_add(size as u64));
    }

    #[inline(always)]
    pub(super) fn count_free(&self, size: usize) {
        self.peak.set(self.peak.get().max(self.live()));
        self.frees.set(self.frees.get().wrapping_add(1));
        self.freed_bytes.set(self.freed_bytes.get().wrapping_add(size as u64));
    }

    /// Counts the allocation, and shows it to the listener.
    #[inline(always)]
    pub(super) fn announce(&self, size: usize) {
        self.count_allocation(size);
        if let Some(listener) = self.listener.get() {
            tell(listener, size);
        }
    }

    /// Notes a call to the heap or the OS.
    #[inline(always)]
    pub(super) fn judge(&self, offence: Offence, size: usize) {
        if let Some(policy) = self.ban.get() {
            self.violate(policy, offence, size);
        }
    }

    #[cold]
    #[inline(never)]
    fn violate(&self, policy: Policy, offence: Offence, size: usize) {
        if self.caller.get() == Caller::Unseen || std::thread::panicking() {
            return;
        }
        let _unseen = ActingAs::new(Caller::Unseen);
        let (stack, requests) = (CallStack::capture(), policy.violation(offence, size));
        if !policy.settles(&stack, requests) {
            let mut log = self.log.take();
            log.get_or_insert_with(|| ViolationLog::new(policy)).add(stack, requests);
            self.log.set(log);
        }
    }
}

#[cold]
#[inline(never)]
fn tell(listener: Listener, size: usize) {
    let _unseen = ActingAs::new(Caller::Unseen);
    let stack = CallStack::capture();
    route::past_context(|| listener(size, &stack));
}

/// Makes this thread's calls count as `caller`'s, or as those of a caller that is seen less.
pub(crate) struct ActingAs(Caller, PhantomData<*const ()>);

impl ActingAs {
    #[inline]
    pub(crate) fn new(caller: Caller) -> Self {
        let before = here().caller.get();
        here().caller.set(before.max(caller));
        here().duty.set(Duty::Any);
        Self(before, PhantomData)
    }
}

impl Drop for ActingAs {
    #[inline]
    fn drop(&mut self) {
        here().caller.set(self.0);
        if route::is_diverted() {
            here().review();
        }
    }
}

/// Runs `f`, whose allocations are this crate's own.
#[inline]
pub(crate) fn bookkeeping<R>(f: impl FnOnce() -> R) -> R {
    let _acting = ActingAs::new(Caller::Bookkeeping);
    f()
}

/// Runs `f` on the heap and out of every check's sight.
pub(crate) fn unseen<R>(f: impl FnOnce() -> R) -> R {
    let _acting = ActingAs::new(Caller::Unseen);
    route::past_context(f)
}

static DIVERSION: Diversion =
    Diversion { switch, os_call: |len| here().judge(Offence::OsCall, len) };

/// Counts need every request. A ban or a payer leaves a lane its fast path.
///
/// # Safety
/// This thread may use both routes.
unsafe fn switch(from: NonNull<Route>, to: NonNull<Route>) -> NonNull<Route> {
    // SAFETY: the caller's contract, and a route of this kind starts a lane.
    let [from, lane] = [from, to].map(|route| unsafe {
        (route.as_ref().kind == Kind::Lane).then(|| route.cast::<Lane>().as_ref())
    });
    if payer::is_set() {
        from.into_iter().chain(lane).for_each(Lane::recall);
    }
    if lane.is_some() && !here().is_counting() { to } else { route::DIVERTED.route() }
}

/// Diverts the thread's route, or stops, after a change in what is watching.
pub(super) fn refresh() {
    let is_watched = here().is_counting() || is_heap_banned() || payer::is_set();
    here().review();
    if is_watched {
        watch::observers();
    }
    // SAFETY: `switch` gives the chosen route or one with no room.
    unsafe { route::divert(is_watched.then_some(&DIVERSION)) };
}

/// Counts this thread's allocations and frees while it lives.
#[derive(Debug)]
pub(crate) struct Counting {
    start: Counts,
    _this_thread: PhantomData<*const ()>,
}

fn counts() -> Counts {
    let (Observers { allocations, frees, bytes, peak, .. }, live) = (here(), here().live());
    Counts {
        allocations: allocations.get(),
        frees: frees.get(),
        bytes: bytes.get(),
        live,
        peak: peak.get().max(live),
    }
}

impl Counting {
    pub(crate) fn start() -> Self {
        let start = counts();
        here().peak.set(start.live);
        here().counting.set(here().counting.get() + 1);
        batch::shelve();
        refresh();
        Self { start, _this_thread: PhantomData }
    }

    /// What has happened since the start.
    pub(crate) fn counts(&self) -> Counts {
        let (start, now) = (self.start, counts());
        Counts {
            allocations: now.allocations.wrapping_sub(start.allocations),
            frees: now.frees.wrapping_sub(start.frees),
            bytes: now.bytes.wrapping_sub(start.bytes),
            live: now.live.wrapping_sub(start.live),
            peak: now.peak.wrapping_sub(start.live),
        }
    }
}

impl Drop for Counting {
    fn drop(&mut self) {
        here().peak.set(here().peak.get().max(self.start.peak));
        here().counting.set(here().counting.get() - 1);
        refresh();
    }
}

/// Sets the listener, which hears only while something is counting, and gives the old one.
pub(crate) fn replace_listener(listener: Option<Listener>) -> Option<Listener> {
    let old = here().listener.replace(listener);
    here().review();
    old
}

/// A ban on calls to the heap and the OS, or the lack of one, with its violations so far.
#[derive(Debug, Default)]
pub(crate) struct Ban {
    pub(crate) policy: Option<Policy>,
    pub(crate) log: Option<Arc<ViolationLog>>,
}

pub(crate) fn is_heap_banned() -> bool {
    here().ban.get().is_some()
}

/// Puts `ban` in force on this thread, and gives the one that was.
pub(crate) fn replace_ban(ban: Ban) -> Ban {
    let log = ManuallyDrop::into_inner(here().log.replace(ManuallyDrop::new(ban.log)));
    let policy = here().ban.replace(ban.policy);
    refresh();
    Ban { policy, log }
}
