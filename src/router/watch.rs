//! The two bounds that a free is compared with before anything else.

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::region::STRIDE;

/// Read by every free and almost never written, so it has a cache line to itself.
#[repr(align(128))]
struct Bounds {
    reach: AtomicUsize,
    /// Set before `len`.
    start: AtomicUsize,
    len: AtomicUsize,
}

static BOUNDS: Bounds = Bounds {
    reach: AtomicUsize::new(STRIDE),
    start: AtomicUsize::new(0),
    len: AtomicUsize::new(0),
};

/// A block whose address differs from a chunk's only in bits below this is that chunk's.
#[inline(always)]
pub(super) fn reach() -> usize {
    BOUNDS.reach.load(Relaxed)
}

/// False if the block at `address` is certainly the heap's.
#[inline(always)]
pub(super) fn may_be_ours(address: usize) -> bool {
    let len = BOUNDS.len.load(Acquire);
    address.wrapping_sub(BOUNDS.start.load(Relaxed)) <= len
}

/// Says where chunks lie, before any is handed out.
pub(super) fn region(start: usize, len: usize) {
    BOUNDS.start.store(start, Relaxed);
    BOUNDS.len.fetch_max(len, Release);
}
