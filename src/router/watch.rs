//! The bounds that a free is compared with before anything else.
//!
//! The first handle or observer widens them, which is why a program with neither pays nothing for
//! them. A thread that is given a handle's block, or one with a payer, has seen the change, as that
//! came before the block.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicUsize};

use super::region::STRIDE;

/// Read by every free and almost never written, so it has a cache line to itself.
#[repr(align(128))]
struct Bounds {
    reach: AtomicUsize,
    /// Set before `len`.
    start: AtomicUsize,
    len: AtomicUsize,
    any_handles: AtomicBool,
    any_observers: AtomicBool,
    any_handles_inside_chunks: AtomicBool,
}

static BOUNDS: Bounds = Bounds {
    reach: AtomicUsize::new(STRIDE),
    start: AtomicUsize::new(0),
    len: AtomicUsize::new(0),
    any_handles: AtomicBool::new(false),
    any_observers: AtomicBool::new(false),
    any_handles_inside_chunks: AtomicBool::new(false),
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

/// False if no block is a handle's.
#[inline(always)]
pub(super) fn any_handles() -> bool {
    BOUNDS.any_handles.load(Relaxed)
}

/// From now on any block may be a handle's.
pub(super) fn handles() {
    if !BOUNDS.any_handles.load(Acquire) {
        BOUNDS.len.store(usize::MAX, Release);
        BOUNDS.any_handles.store(true, Release);
    }
}

/// False if this thread is not observed, and no block is marked with a payer or a witness.
#[inline(always)]
pub(super) fn any_observers() -> bool {
    BOUNDS.any_observers.load(Relaxed)
}

/// From now on the free of any heap block may be of interest.
pub(super) fn observers() {
    if !BOUNDS.any_observers.load(Acquire) {
        BOUNDS.len.store(usize::MAX, Release);
        BOUNDS.any_observers.store(true, Release);
    }
}

/// False if no handle's block lies inside a chunk.
#[inline(always)]
pub(super) fn any_handles_inside_chunks() -> bool {
    BOUNDS.any_handles_inside_chunks.load(Relaxed)
}

/// From now on even a block inside a chunk may be a handle's.
#[cold]
pub(super) fn handles_inside_chunks() {
    if !any_handles_inside_chunks() {
        BOUNDS.any_handles_inside_chunks.store(true, Relaxed);
    }
    claims_inside_chunks();
}

/// From now on even a block inside a chunk may be claimed, so no free or resize takes the fast path.
#[cold]
pub(super) fn claims_inside_chunks() {
    if reach() != 0 {
        BOUNDS.reach.store(0, Relaxed);
    }
}

/// Says where chunks lie, before any is handed out.
pub(super) fn region(start: usize, len: usize) {
    BOUNDS.start.store(start, Relaxed);
    BOUNDS.len.fetch_max(len, Release);
}
