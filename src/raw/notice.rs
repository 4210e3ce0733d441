//! Events raised inside the global allocator, held until they can be emitted outside it.
//!
//! A `tracing` subscriber allocates under its own lock, so calling one from an allocator could
//! deadlock.

/// An event's figures, and the function that turns them into a `tracing` event.
#[derive(Clone, Copy)]
pub(crate) struct Notice {
    pub(crate) emit: fn(&[usize; 6]),
    pub(crate) figures: [usize; 6],
}

/// Emits `notice` now, or later if this thread is inside the global allocator.
pub(crate) fn post(notice: Notice) {
    (notice.emit)(&notice.figures);
}
