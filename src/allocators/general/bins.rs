//! Doubly linked lists of free blocks, under a two-level bitmap of the lists that are not empty.
//!
//! Whether a block is first or last in its list is as good as random, so nothing here branches on it.

use core::cell::Cell;
use core::hint::select_unpredictable;
use core::iter;
use core::ptr::{self, NonNull};

use crate::raw::poison;

const BITS: usize = usize::BITS as usize;

/// The links inside a free block.
#[repr(C)]
pub(super) struct Node {
    next: *mut Node,
    /// For the first node, `bin * 2 + 1`: a pointer to the head would break when the bins move.
    previous: *mut Node,
}

/// `WORDS * usize::BITS` bins. `WORDS` is a power of two, at most `usize::BITS`.
///
/// The owner keeps the nodes' memory alive for as long as they are listed.
pub(super) struct Bins<const WORDS: usize> {
    /// A bit for each word of `occupied` that is not zero. A search clears those that are stale.
    summary: Cell<usize>,
    /// A bit for each bin that is not empty.
    occupied: [Cell<usize>; WORDS],
    heads: [[Cell<*mut Node>; BITS]; WORDS],
}

// SAFETY: the nodes belong to the allocator that holds this value, and move with it.
unsafe impl<const WORDS: usize> Send for Bins<WORDS> {}

fn first_mark(bin: usize) -> *mut Node {
    ptr::without_provenance_mut(bin * 2 + 1)
}

/// # Safety
/// `node` is writable.
#[inline(always)]
unsafe fn set_previous(node: *mut Node, previous: *mut Node) {
    // SAFETY: the caller's contract.
    unsafe { poison::write(&raw mut (*node).previous, previous) }
}

impl<const WORDS: usize> Bins<WORDS> {
    pub(super) const COUNT: usize = WORDS * BITS;

    pub(super) const fn new() -> Self {
        Self {
            summary: Cell::new(0),
            occupied: [const { Cell::new(0) }; WORDS],
            heads: [const { [const { Cell::new(ptr::null_mut()) }; BITS] }; WORDS],
        }
    }

    #[inline(always)]
    fn head(&self, bin: usize) -> &Cell<*mut Node> {
        &self.heads.as_flattened()[bin % Self::COUNT]
    }

    /// # Safety
    /// `node` is writable and aligned, and nothing else uses it until it is removed.
    /// `bin` is below `COUNT`.
    #[inline(always)]
    pub(super) unsafe fn insert(&self, node: NonNull<Node>, bin: usize) {
        let node = node.as_ptr();
        let next = self.head(bin).replace(node);
        // SAFETY: both nodes are listed. With no next one, the second write undoes the first.
        unsafe {
            set_previous(select_unpredictable(next.is_null(), node, next), node);
            poison::write(node, Node { next, previous: first_mark(bin) });
        }
        self.occupied[bin / BITS % WORDS].update(|bits| bits | 1 << (bin % BITS));
        if WORDS > 1 {
            self.summary.update(|bits| bits | 1 << (bin / BITS % WORDS));
        }
    }

    /// # Safety
    /// `node` is listed.
    #[inline(always)]
    pub(super) unsafe fn remove(&self, node: NonNull<Node>) {
        let node = node.as_ptr();
        // SAFETY: the caller's contract.
        let Node { next, previous } = unsafe { poison::read(node) };
        let is_first = previous.addr() & 1 == 1;
        // For any other node this is an arbitrary bin, which is left as it is.
        let bin = previous.addr() / 2;
        // SAFETY: the neighbours are listed, and `next` is a node's first field.
        unsafe {
            let link = select_unpredictable(is_first, self.head(bin).as_ptr(), previous.cast());
            poison::write(link, next);
            set_previous(select_unpredictable(next.is_null(), node, next), previous);
        }
        self.clear_bit_if(is_first & next.is_null(), bin);
    }

    /// Like `remove`, but the bitmap's update does not wait for the node to say its bin.
    ///
    /// # Safety
    /// `node` is the first of `bin`.
    #[inline(always)]
    pub(super) unsafe fn remove_first(&self, node: NonNull<Node>, bin: usize) {
        let node = node.as_ptr();
        // SAFETY: the node and the next one are listed.
        unsafe {
            let next = poison::read(&raw const (*node).next);
            set_previous(select_unpredictable(next.is_null(), node, next), first_mark(bin));
            self.head(bin).set(next);
            self.clear_bit_if(next.is_null(), bin);
        }
    }

    #[inline(always)]
    fn clear_bit_if(&self, is_empty: bool, bin: usize) {
        self.occupied[bin / BITS % WORDS]
            .update(|bits| bits ^ usize::from(is_empty) << (bin % BITS));
    }

    /// The lowest bin from `bin` on that is not empty, and its first node. `bin` is below `COUNT`.
    #[inline(always)]
    pub(super) fn first_from(&self, bin: usize) -> Option<(usize, NonNull<Node>)> {
        let mut word = bin / BITS % WORDS;
        let mut bits = self.occupied[word].get() & usize::MAX << (bin % BITS);
        while bits == 0 {
            let above = self.summary.get() & (usize::MAX - 1) << word;
            if WORDS == 1 || above == 0 {
                return None;
            }
            word = above.trailing_zeros() as usize % WORDS;
            bits = self.occupied[word].get();
            if bits == 0 {
                self.summary.update(|summary| summary ^ 1 << word);
            }
        }
        let bin = word * BITS + bits.trailing_zeros() as usize;
        // SAFETY: a bin whose bit is set has a node.
        Some((bin, unsafe { NonNull::new_unchecked(self.head(bin).get()) }))
    }

    /// The nodes of one bin. A node is read only when the one after it is asked for.
    ///
    /// # Safety
    /// The bins do not change while the iterator is advanced.
    pub(super) unsafe fn nodes(&self, bin: usize) -> impl Iterator<Item = NonNull<Node>> {
        let mut link = self.head(bin).as_ptr();
        iter::from_fn(move || {
            // SAFETY: the link is the head, or the first field of a listed node.
            NonNull::new(unsafe { poison::read(link) }).inspect(|node| link = node.as_ptr().cast())
        })
    }

    /// Asserts that the links and bitmaps agree. `check` sees each node before it is read.
    pub(super) fn scan(&self, mut check: impl FnMut(usize, NonNull<Node>)) {
        for (word, (heads, bits)) in self.heads.iter().zip(&self.occupied).enumerate() {
            let mut bits = bits.get();
            let is_marked = self.summary.get() >> word & 1 == 1;
            assert!(is_marked || WORDS == 1 || bits == 0, "the bins' summary is wrong");
            let mut filled = 0;
            for head in heads {
                filled = filled >> 1 | (!head.get().is_null() as usize) << (BITS - 1);
            }
            assert_eq!(bits, filled, "the bins' bitmap is wrong");
            while bits != 0 {
                self.scan_bin(word * BITS + bits.trailing_zeros() as usize, &mut check);
                bits &= bits - 1;
            }
        }
    }

    fn scan_bin(&self, bin: usize, check: &mut impl FnMut(usize, NonNull<Node>)) {
        let mut previous = first_mark(bin);
        // SAFETY: no `check` changes the bins.
        for node in unsafe { self.nodes(bin) } {
            check(bin, node);
            // SAFETY: the node is listed.
            let is_linked = unsafe { poison::read(node.as_ptr()) }.previous == previous;
            assert!(is_linked, "the free block at {node:p} was overwritten");
            previous = node.as_ptr();
        }
    }
}
