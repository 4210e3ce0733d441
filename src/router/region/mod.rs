//! The address space that chunks are cut from.
//!
//! It is opened a span of 32 chunks at a time and never given back, so a chunk's address and its
//! record stay valid for the life of the process.

#[cfg_attr(any(unix, windows), path = "reserved.rs")]
#[cfg_attr(not(any(unix, windows)), path = "linear.rs")]
mod platform;

pub(super) use platform::{
    MOST_SPANS, chunk_start, contains, discard, number_of, open_span, populate, record,
};

use super::bitset::{Bitset, WORD};
use super::{AtomicIsize, AtomicU32, AtomicUsize};

/// The distance between chunks, and their alignment.
pub(super) const STRIDE: usize = 64 * 1024;
/// The room for a chunk's record: a cache line, since neighbours belong to different threads.
pub(super) const RECORD: usize = 64;

pub(super) type ChunkSet = Bitset<MOST_SPANS>;

impl ChunkSet {
    pub(super) const fn new() -> Self {
        Self {
            len: AtomicIsize::new(0),
            first: AtomicUsize::new(0),
            end: AtomicUsize::new(0),
            words: [const { AtomicU32::new(0) }; MOST_SPANS],
        }
    }
}
