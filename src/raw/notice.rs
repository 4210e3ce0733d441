//! Events raised inside the global allocator, held until they can be emitted outside it.
//!
//! A `tracing` subscriber allocates under its own lock, so calling one from an allocator could
//! deadlock.

use alloc::vec::Vec;
use core::cell::Cell;
use core::mem::ManuallyDrop;

use super::route::past_context;

/// An event's figures, and the function that turns them into a `tracing` event.
#[derive(Clone, Copy)]
pub(crate) struct Notice {
    pub(crate) emit: fn(&[usize; 6]),
    pub(crate) figures: [usize; 6],
}

/// A scope that never ends must not queue without bound. Notices past this are only counted.
const MOST_QUEUED: usize = 1 << 16;

struct Queue {
    inside_allocator: Cell<bool>,
    /// Notices raised since the last `take`, queued or not.
    raised: Cell<usize>,
    /// Has no destructor, so that it can be used at any point of a thread's life.
    notices: Cell<ManuallyDrop<Vec<Notice>>>,
}

std::thread_local! {
    static QUEUE: Queue = const {
        Queue {
            inside_allocator: Cell::new(false),
            raised: Cell::new(0),
            notices: Cell::new(ManuallyDrop::new(Vec::new())),
        }
    };
}

/// Emits `notice` now, or later if this thread is inside the global allocator.
pub(crate) fn post(notice: Notice) {
    if is_inside_allocator() { defer(notice) } else { (notice.emit)(&notice.figures) }
}

/// Says whether this thread is in code that the global allocator called, and gives the old answer.
#[inline]
pub(crate) fn set_inside_allocator(is_inside: bool) -> bool {
    QUEUE.with(|queue| queue.inside_allocator.replace(is_inside))
}

#[inline]
pub(crate) fn is_inside_allocator() -> bool {
    QUEUE.with(|queue| queue.inside_allocator.get())
}

/// Queues `notice` until this thread next leaves a scope.
pub(crate) fn defer(notice: Notice) {
    QUEUE.with(|queue| {
        queue.raised.set(queue.raised.get().saturating_add(1));
        let mut notices = queue.notices.take();
        if notices.len() < MOST_QUEUED && past_context(|| notices.try_reserve(1)).is_ok() {
            notices.push(notice);
        }
        queue.notices.set(notices);
    });
}

#[inline(always)]
pub(crate) fn any_deferred() -> bool {
    QUEUE.with(|queue| queue.raised.get() != 0)
}

/// Empties the queue, giving its notices and the number that found no room in it.
pub(crate) fn take() -> (Vec<Notice>, usize) {
    QUEUE.with(|queue| {
        let notices = ManuallyDrop::into_inner(queue.notices.take());
        let dropped = queue.raised.take().saturating_sub(notices.len());
        (notices, dropped)
    })
}
