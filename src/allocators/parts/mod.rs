//! Bookkeeping for allocators that reuse single blocks.

mod chunk_list;
mod free_stack;
mod source;
mod usage;

use core::ptr::{self, NonNull};

use crate::Capabilities;

pub(super) use chunk_list::ChunkList;
pub(super) use free_stack::FreeStack;
pub(super) use source::Source;
pub(super) use usage::Usage;

pub(super) const CAPABILITIES: Capabilities =
    Capabilities { single_frees: true, reset: true, resize_in_place: true, max_block_size: None };

/// Lets [`widen`] reach all of `run`.
#[inline]
pub(super) fn expose(run: NonNull<u8>) {
    run.expose_provenance();
}

/// `block`, with the provenance of the exposed run of memory that it lies in.
///
/// A caller's pointer may cover its own bytes alone. An allocator with one buffer rebuilds it
/// from the base pointer, but one with many runs could not find that pointer in constant time.
#[inline(always)]
pub(super) fn widen(block: NonNull<u8>) -> NonNull<u8> {
    // SAFETY: the address is that of a `NonNull`.
    unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(block.addr().get())) }
}

/// Whether `block` points into `run`.
#[inline]
pub(super) fn spans(run: NonNull<[u8]>, block: NonNull<u8>) -> bool {
    block.addr().get().wrapping_sub(run.addr().get()) < run.len()
}
