//! The unused stretches of one chunk, binned by size so that a request takes one that fits well.

use core::ops::Range;

use super::node::{DeadList, GRANULE, Node, Origin};
use crate::raw::poison;

/// Up to here each size has a bin. Above, each power of two has four.
pub(super) const EXACT: usize = 256;

#[derive(Debug)]
pub(super) struct Holes {
    /// The chunk's first byte.
    start: *mut u8,
    bytes: usize,
    /// The bins that have a hole. The heads of the others mean nothing.
    filled: u64,
    heads: [u16; 64],
}

#[inline]
fn bin_of(size: usize) -> usize {
    if size < EXACT {
        return size / GRANULE;
    }
    let power = size.ilog2();
    EXACT / GRANULE + 4 * (power - EXACT.ilog2()) as usize + (size >> (power - 2) & 3)
}

impl Holes {
    pub(super) fn new(start: *mut u8) -> Self {
        Self { start, bytes: 0, filled: 0, heads: [0; 64] }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn clear(&mut self) {
        (self.bytes, self.filled) = (0, 0);
    }

    #[inline]
    fn head(&self, bin: usize) -> Option<usize> {
        (self.filled >> bin & 1 != 0).then(|| usize::from(self.heads[bin % 64]))
    }

    #[inline]
    fn node(&self, offset: usize) -> *mut Node {
        self.start.wrapping_add(offset).cast()
    }

    /// # Safety
    /// `hole` is whole granules of the chunk, not empty, and is given over to this set.
    #[inline]
    pub(super) unsafe fn insert(&mut self, hole: Range<usize>) {
        let bin = bin_of(hole.len());
        let link = Node::link(hole.start, self.head(bin));
        // SAFETY: the caller's contract.
        unsafe { poison::write(self.node(hole.start), Node::new(link, hole.len(), Origin::Hole)) };
        self.heads[bin % 64] = hole.start as u16;
        self.filled |= 1 << bin;
        self.bytes += hole.len();
    }

    /// Takes one of the smallest holes that have `size` bytes, which is less than a stride.
    #[inline]
    pub(super) fn take(&mut self, size: usize) -> Option<Range<usize>> {
        let mut bins = self.filled & (u64::MAX << bin_of(size));
        while bins != 0 {
            let bin = bins.trailing_zeros() as usize;
            let offset = usize::from(self.heads[bin]);
            // SAFETY: `insert` wrote this node, in memory that is the set's.
            let node = unsafe { poison::read(self.node(offset)) };
            // Only the request's own bin can have holes that are too small.
            if node.size() >= size {
                let next = node.next(offset);
                self.heads[bin] = next.unwrap_or(0) as u16;
                self.filled ^= u64::from(next.is_none()) << bin;
                self.bytes -= node.size();
                return Some(offset..offset + node.size());
            }
            bins &= bins - 1;
        }
        None
    }

    /// Takes all the holes as one list, with the size of the largest.
    pub(super) fn drain(&mut self) -> Option<(DeadList, usize)> {
        let (mut head, mut tail, mut largest) = (None, None, 0);
        let bytes = self.bytes;
        while let Some(hole) = self.take(GRANULE) {
            let node = Node::new(Node::link(hole.start, head), hole.len(), Origin::Hole);
            // SAFETY: the hole was the set's.
            unsafe { poison::write(self.node(hole.start), node) };
            head = Some(hole.start);
            tail = tail.or(head);
            largest = largest.max(hole.len());
        }
        Some((DeadList { head: head?, tail: tail?, bytes }, largest))
    }
}
