//! The thread-local that says where this thread's requests go.
//!
//! It lives down here because the way to the heap is to point it away from the context.

use core::cell::Cell;
use core::ptr::{self, NonNull};

/// What serves a request that a route's cursor has no room for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Heap,
    /// The route is the first field of a `Lane`.
    Lane,
    Nil,
    /// The route is the first field of a `ViolationLog`.
    Panic,
    /// The route is the first field of a `HandleCore`.
    Handle,
    /// No context, in a build with a default feature.
    Unchosen,
    /// Asks `Implicit` to show that it is installed.
    Probe,
}

/// A bump cursor, and what stands behind it.
///
/// Only a lane's route ever has room: `start <= cursor <= limit`, all in one chunk. Every other
/// route keeps its pointers null, so the fast path needs no test of the kind.
#[derive(Debug)]
#[repr(C)]
pub(crate) struct Route {
    pub(crate) cursor: Cell<*mut u8>,
    pub(crate) limit: Cell<*mut u8>,
    /// Blocks bumped so far.
    pub(crate) allocations: Cell<u64>,
    /// Where the cursor began. A block below this may end at the cursor, but is not its to resize.
    pub(crate) start: Cell<*mut u8>,
    pub(crate) kind: Kind,
}

impl Route {
    pub(crate) const fn new(kind: Kind) -> Self {
        Self {
            cursor: Cell::new(ptr::null_mut()),
            limit: Cell::new(ptr::null_mut()),
            allocations: Cell::new(0),
            start: Cell::new(ptr::null_mut()),
            kind,
        }
    }
}

/// A route with no room, which threads may therefore share.
#[derive(Debug)]
#[repr(transparent)]
pub(crate) struct Roomless(Route);

// SAFETY: a route is written only after a request has fitted, and none fits between null pointers.
unsafe impl Sync for Roomless {}
// SAFETY: its pointers are null.
unsafe impl Send for Roomless {}

impl Roomless {
    pub(crate) const fn new(kind: Kind) -> Self {
        Self(Route::new(kind))
    }

    pub(crate) const fn route(&'static self) -> NonNull<Route> {
        NonNull::from_ref(&self.0)
    }
}

pub(crate) static HEAP: Roomless = Roomless::new(Kind::Heap);
pub(crate) static NIL: Roomless = Roomless::new(Kind::Nil);
/// The route of a thread with no context.
pub(crate) static DEFAULT: Roomless =
    Roomless::new(if HAS_DEFAULT_FEATURE { Kind::Unchosen } else { Kind::Heap });
static BYPASS: Roomless = Roomless::new(Kind::Heap);

pub(crate) const HAS_DEFAULT_FEATURE: bool =
    cfg!(any(feature = "default-to-panic", feature = "default-to-nil"));

std::thread_local! {
    static CURRENT: Cell<NonNull<Route>> = const { Cell::new(DEFAULT.route()) };
}

/// This thread's route. It is valid until the thread next changes it.
#[inline(always)]
pub(crate) fn current() -> NonNull<Route> {
    CURRENT.get()
}

/// # Safety
/// `route` is the first field of what its kind says, may be used by this thread, and stays so
/// until another route is set.
#[inline(always)]
pub(crate) unsafe fn set(route: NonNull<Route>) {
    CURRENT.with(|current| current.set(route));
}

/// Runs `f` with `route` as this thread's route.
///
/// # Safety
/// As for [`set`], while `f` runs; and no scope has `route` unless `f` leaves the scopes alone.
#[inline(always)]
pub(crate) unsafe fn via<R>(route: NonNull<Route>, f: impl FnOnce() -> R) -> R {
    struct Restore {
        ours: NonNull<Route>,
        saved: NonNull<Route>,
    }
    impl Drop for Restore {
        #[inline(always)]
        fn drop(&mut self) {
            // A scope that ended meanwhile has set the right route, and may have freed `saved`.
            if current() == self.ours {
                // SAFETY: no scope has ended, so whoever set `saved` still keeps it valid.
                unsafe { set(self.saved) };
            }
        }
    }
    let _restore = Restore { ours: route, saved: current() };
    // SAFETY: the caller's contract.
    unsafe { set(route) };
    f()
}

/// Runs `f` with this thread's requests going to the heap, whatever the context says.
#[inline(always)]
pub(crate) fn past_context<R>(f: impl FnOnce() -> R) -> R {
    // SAFETY: the route is static, and no scope has it.
    unsafe { via(BYPASS.route(), f) }
}

/// Runs `f`, which enters and leaves a scope. If requests were going past the context, they still
/// do afterwards.
#[inline(always)]
pub(crate) fn keeping_bypass<R>(f: impl FnOnce() -> R) -> R {
    let was_bypassed = current() == BYPASS.route();
    let result = f();
    if was_bypassed {
        // SAFETY: the route is static.
        unsafe { set(BYPASS.route()) };
    }
    result
}

/// The route that is the first field of `owner`, with provenance over the whole `Arc`.
pub(crate) fn starting<T>(owner: &alloc::sync::Arc<T>) -> NonNull<Route> {
    // SAFETY: an `Arc` is never null.
    unsafe { NonNull::new_unchecked(alloc::sync::Arc::as_ptr(owner).cast_mut()) }.cast()
}
