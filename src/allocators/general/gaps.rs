//! The free space of a two-level segregated fit heap: split, merged and sorted by size.
//!
//! A region is a row of blocks and *gaps*, and no two gaps touch. A block has no header, since a
//! free names its size. The last byte before each boundary is a *tag*, which says whether a gap
//! lies below that boundary, above it, or neither.
//!
//! ```text
//! block: | payload ...             | tag |
//! gap:   | size | next | previous | ... | size, whose last byte is the tag |
//! ```
//!
//! A gap too small for the links is a *crumb*. It is in no bin, and waits to be merged.

use core::cell::Cell;
use core::ptr::NonNull;

use super::bins::{Bins, Node};
use crate::raw::cursor::padding;

const WORD: usize = size_of::<usize>();
/// Every boundary is a multiple of this.
pub(super) const GRANULE: usize = 8;
/// The smallest gap with links, and so the smallest block.
pub(super) const MIN_BLOCK: usize = 4 * WORD;

const NO_GAP: u8 = 0;
const GAP_BELOW: u8 = 1;
const GAP_ABOVE: u8 = 2;

/// Turns a word's lowest byte into its last in memory.
const TAG_ROTATION: u32 = if cfg!(target_endian = "little") { 8 } else { 0 };

/// Each doubling of size is split into `1 << SPLIT_BITS` bins.
const SPLIT_BITS: u32 = 4;
const BINS: usize = 512;
/// How many gaps a request looks at one by one before it is refused.
const SEARCH_LIMIT: usize = 64;

/// The bin of a gap. Gaps of 240 GiB and more share one, and the last stays empty.
#[inline(always)]
fn bin_of(size: usize) -> usize {
    let granules = size / GRANULE;
    let shift = (granules | 1 << SPLIT_BITS).ilog2() - SPLIT_BITS;
    (((shift as usize) << SPLIT_BITS) + (granules >> shift)).min(BINS - 2)
}

/// A boundary in a region, with the region's provenance.
///
/// Its unsafe methods need the bytes that they name to be in the region, and not a user's.
#[derive(Clone, Copy)]
struct Edge(*mut u8);

impl Edge {
    /// Wrapping, because a region of wasm32 memory may be larger than `isize::MAX`.
    #[inline(always)]
    fn up(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }

    #[inline(always)]
    fn down(self, bytes: usize) -> Self {
        Self(self.0.wrapping_sub(bytes))
    }

    #[inline(always)]
    fn of_node(node: NonNull<Node>) -> Self {
        Self(node.as_ptr().cast()).down(WORD)
    }

    #[inline(always)]
    unsafe fn node(self) -> NonNull<Node> {
        // SAFETY: the caller's contract.
        unsafe { NonNull::new_unchecked(self.0.add(WORD).cast()) }
    }

    #[inline(always)]
    unsafe fn tag(self) -> u8 {
        // SAFETY: the caller's contract.
        unsafe { self.0.sub(1).read() }
    }

    #[inline(always)]
    unsafe fn set_tag(self, tag: u8) {
        // SAFETY: the caller's contract.
        unsafe { self.0.sub(1).write(tag) }
    }

    /// The size in the word that starts here.
    #[inline(always)]
    unsafe fn size(self) -> usize {
        // SAFETY: the caller's contract.
        unsafe { self.0.cast::<usize>().read() }.rotate_left(TAG_ROTATION) - usize::from(GAP_BELOW)
    }

    /// A gap's first and last words have one format, because in a crumb they may be one word.
    #[inline(always)]
    unsafe fn mark_gap(self, size: usize) {
        let word = (size + usize::from(GAP_BELOW)).rotate_right(TAG_ROTATION);
        // SAFETY: the caller's contract.
        unsafe {
            self.set_tag(GAP_ABOVE);
            self.0.cast::<usize>().write(word);
            self.up(size - WORD).0.cast::<usize>().write(word);
        }
    }
}

/// Sizes are multiples of [`GRANULE`] and include the tag. Pointers have their region's provenance.
pub(super) struct Gaps {
    bins: Bins<{ BINS / usize::BITS as usize }>,
    /// Kept so that `scan` can account for every byte.
    crumb_bytes: Cell<usize>,
}

impl Gaps {
    pub(super) const fn new() -> Self {
        Self { bins: Bins::new(), crumb_bytes: Cell::new(0) }
    }

    /// Cuts a block from the lowest bin whose every gap is sure to hold it.
    #[inline(always)]
    pub(super) fn take(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let sure_size = size + align.saturating_sub(GRANULE);
        let (_, node) = self.bins.first_from(bin_of(sure_size - GRANULE) + 1)?;
        let gap = Edge::of_node(node);
        let skipped = if align > GRANULE { padding(gap.0.addr(), align) } else { 0 };
        // SAFETY: the gap is listed, and larger than any in the bin of `sure_size - GRANULE`.
        Some(unsafe { self.cut(gap, skipped, size) })
    }

    /// Cuts a block from one of the bins that `take` passes over, whose gaps may hold it or not.
    pub(super) fn search(&self, size: usize, align: usize) -> Option<NonNull<u8>> {
        let mut looks_left = SEARCH_LIMIT;
        for bin in (bin_of(size)..=bin_of(size + align.saturating_sub(GRANULE))).rev() {
            // SAFETY: the loop ends with the only change to the bins.
            for gap in unsafe { self.bins.nodes(bin) }.map(Edge::of_node) {
                let skipped = padding(gap.0.addr(), align);
                // SAFETY: the gap is listed, and is cut only if it holds the block.
                unsafe {
                    if skipped + size <= gap.size() {
                        return Some(self.cut(gap, skipped, size));
                    }
                }
                looks_left = looks_left.checked_sub(1)?;
            }
        }
        None
    }

    /// The size of the gap that ends at `edge`, or zero.
    ///
    /// # Safety
    /// `edge` is a boundary.
    #[inline(always)]
    pub(super) unsafe fn size_below(edge: *mut u8) -> usize {
        let edge = Edge(edge);
        // SAFETY: a boundary has a tag, and a gap ends with its size.
        unsafe { if edge.tag() & GAP_BELOW == 0 { 0 } else { edge.down(WORD).size() } }
    }

    /// The size of the gap that starts at `edge`, or zero.
    ///
    /// # Safety
    /// `edge` is a boundary.
    #[inline(always)]
    pub(super) unsafe fn size_above(edge: *mut u8) -> usize {
        let edge = Edge(edge);
        // SAFETY: a boundary has a tag, and a gap starts with its size.
        unsafe { if edge.tag() & GAP_ABOVE == 0 { 0 } else { edge.size() } }
    }

    /// Makes `edge` a boundary with no gap beside it, as at either end of a new run of bytes.
    ///
    /// # Safety
    /// The byte below `edge` is in a region, and is no user's and no gap's.
    pub(super) unsafe fn mark_boundary(edge: *mut u8) {
        // SAFETY: the caller's contract.
        unsafe { Edge(edge).set_tag(NO_GAP) }
    }

    /// Turns a block into a gap, merged with those beside it.
    ///
    /// # Safety
    /// `block` has `size` bytes between two boundaries, and is not used again.
    #[inline(never)]
    pub(super) unsafe fn release(&self, block: *mut u8, mut size: usize) {
        let mut start = Edge(block);
        let end = start.up(size);
        // SAFETY: both are boundaries, whose tags say where a gap lies.
        unsafe {
            if end.tag() & GAP_ABOVE != 0 {
                let above = end.size();
                self.remove(end, above);
                size += above;
            }
            if start.tag() & GAP_BELOW != 0 {
                let below = start.down(WORD).size();
                start = start.down(below);
                self.remove(start, below);
                size += below;
            }
            self.insert(start, size);
        }
    }

    /// Moves the end of a block, if it shrinks or the gap above it is large enough.
    ///
    /// # Safety
    /// `block` is live and has `old` bytes. `new` is at least [`MIN_BLOCK`].
    #[inline]
    pub(super) unsafe fn resize(&self, block: *mut u8, old: usize, new: usize) -> bool {
        let (old_end, new_end) = (Edge(block).up(old), Edge(block).up(new));
        // SAFETY: the old end is a boundary. A new tag lies past the payload that is kept.
        unsafe {
            if new < old {
                new_end.set_tag(NO_GAP);
                self.release(new_end.0, old - new);
            } else if new > old {
                if Self::size_above(old_end.0) < new - old {
                    return false;
                }
                self.cut(old_end, 0, new - old);
            }
        }
        true
    }

    /// Makes a block of `size` bytes, `skipped` bytes into `gap`. What is left stays free.
    ///
    /// # Safety
    /// `gap` is a gap of at least `skipped + size` bytes.
    #[inline(always)]
    unsafe fn cut(&self, gap: Edge, skipped: usize, size: usize) -> NonNull<u8> {
        let block = gap.up(skipped);
        // SAFETY: every byte written is the gap's, or the tag below it.
        unsafe {
            let whole = gap.size();
            self.remove(gap, whole);
            self.leave(gap, skipped);
            self.leave(block.up(size), whole - skipped - size);
            NonNull::new_unchecked(block.0)
        }
    }

    /// # Safety
    /// As for `insert`, but `size` may be zero.
    #[inline(always)]
    unsafe fn leave(&self, start: Edge, size: usize) {
        // SAFETY: the caller's contract.
        unsafe { if size == 0 { start.set_tag(NO_GAP) } else { self.insert(start, size) } }
    }

    /// # Safety
    /// The `size` bytes at `start` are unused, and no gap touches them.
    #[inline(always)]
    unsafe fn insert(&self, start: Edge, size: usize) {
        // SAFETY: the caller's contract. From `MIN_BLOCK` on the links fit between the sizes.
        unsafe {
            start.mark_gap(size);
            if size >= MIN_BLOCK {
                self.bins.insert(start.node(), bin_of(size));
            } else {
                self.crumb_bytes.update(|bytes| bytes + size);
            }
        }
    }

    /// # Safety
    /// `gap` is a gap of `size` bytes.
    #[inline(always)]
    unsafe fn remove(&self, gap: Edge, size: usize) {
        if size >= MIN_BLOCK {
            // SAFETY: a gap of that size is listed.
            unsafe { self.bins.remove(gap.node()) }
        } else {
            self.crumb_bytes.update(|bytes| bytes - size);
        }
    }

    /// Asserts that each gap is intact, merged and in its bin, and returns the bytes in all gaps.
    pub(super) fn scan(&self, is_in_region: impl Fn(*mut u8, usize) -> bool) -> usize {
        let mut total = self.crumb_bytes.get();
        self.bins.scan(|bin, node| {
            let gap = Edge::of_node(node);
            assert!(is_in_region(gap.0, MIN_BLOCK), "a free list leads to {node:p}");
            // SAFETY: each read is of bytes that were first found to be in a region.
            let (size, is_intact) = unsafe {
                let size = gap.size();
                let is_sized = bin == bin_of(size) && is_in_region(gap.0, size);
                let is_tagged = || Self::size_below(gap.up(size).0) == size;
                (size, is_sized && gap.tag() == GAP_ABOVE && is_tagged())
            };
            assert!(is_intact, "the free block at {:p} was overwritten", gap.0);
            total += size;
        });
        total
    }
}
