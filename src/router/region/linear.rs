//! The region in WebAssembly's linear memory, which can only grow, and which the heap grows too.
//! `reserved.rs` states each function's contract.
//!
//! A chunk is one WebAssembly page. Pages are never given back, so its record can lie in its own
//! last bytes. On other systems with no virtual memory no span opens, and scopes use the heap.

use core::ops::Range;
use core::ptr;

use super::{ChunkSet, RECORD, STRIDE, WORD};
use crate::router::watch;

/// All of a 32-bit address space.
pub(crate) const MOST_SPANS: usize = 1 << 11;
/// The most pages to take at a time.
const STEP: usize = 4;

static OURS: ChunkSet = ChunkSet::new();

#[inline]
pub(crate) fn contains(address: usize) -> bool {
    let number = number_of(address);
    number / WORD < MOST_SPANS && OURS.word(number / WORD) & (1 << (number % WORD)) != 0
}

#[inline]
pub(crate) fn number_of(address: usize) -> usize {
    address / STRIDE
}

#[inline]
pub(crate) fn chunk_start(number: usize) -> *mut u8 {
    // Pages from `memory.grow` belong to no Rust allocation, and so are always exposed.
    ptr::with_exposed_provenance_mut(number * STRIDE)
}

#[inline]
pub(crate) fn record(number: usize) -> *mut u8 {
    chunk_start(number).wrapping_add(STRIDE - RECORD)
}

pub(crate) fn open_span() -> Option<(usize, u32)> {
    let (first, count) = grow()?;
    crate::raw::route::note_os_call(count * STRIDE);
    // Another thread's growth may have pushed the pages over the end of a span. Those are lost.
    let bits = ((1 << count) - 1) << (first % WORD);
    OURS.insert_all(first / WORD, bits);
    watch::region(0, usize::MAX);
    Some((first / WORD, bits))
}

/// The first new page and their count, which stops at the end of a span.
fn grow() -> Option<(usize, usize)> {
    cfg_select! {
        target_arch = "wasm32" => {
            use core::arch::wasm32::{memory_grow, memory_size};
            let count = STEP.min(WORD - memory_size::<0>() % WORD);
            let first = memory_grow::<0>(count);
            (first != usize::MAX).then_some((first, count))
        }
        _ => {
            let _ = STEP;
            None
        }
    }
}

pub(crate) unsafe fn discard(_numbers: Range<usize>) {}

pub(crate) unsafe fn populate(_span: usize) {}
