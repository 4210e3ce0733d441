//! A queue of runs in a circular buffer, each with its tag below it.
//!
//! ```text
//! straight:  start      tail ====== runs ====== head          end
//! wrapped:   start === runs === head      tail === runs === turn    end
//! ```
//!
//! The *turn* is a dead tag of no extent. An empty ring has both cursors at the start; in any
//! other, the run at the tail is live.

use core::alloc::Layout;
use core::cell::Cell;
use core::hint::cold_path;
use core::ptr::NonNull;

use super::tag::{Tag, WordBelow};
use crate::raw::cursor::{is_aligned, padding};
use crate::raw::poison;

const TAG: usize = WordBelow::SIZE;

pub(super) struct Ring {
    head: Cell<NonNull<u8>>,
    tail: Cell<NonNull<u8>>,
    /// The head may advance this far. It lags when the tail moves, until a request finds it short.
    limit: Cell<NonNull<u8>>,
    /// The distance from the start to the turn, or zero while the ring is straight.
    lap: Cell<usize>,
    start: Cell<NonNull<u8>>,
    /// One tag short of the buffer's end, so that a turn always fits.
    end: Cell<NonNull<u8>>,
}

// SAFETY: its owner holds the buffer that it points to.
unsafe impl Send for Ring {}

#[inline(always)]
fn distance(from: NonNull<u8>, to: NonNull<u8>) -> usize {
    to.addr().get().wrapping_sub(from.addr().get())
}

impl Ring {
    /// A ring with no room.
    pub(super) const fn closed(at: NonNull<u8>) -> Self {
        let (head, tail, limit) = (Cell::new(at), Cell::new(at), Cell::new(at));
        Self { head, tail, limit, lap: Cell::new(0), start: Cell::new(at), end: Cell::new(at) }
    }

    /// Gives a closed ring the `len` bytes at which it was made, if they can hold a run.
    ///
    /// # Safety
    /// Those bytes outlive the ring, and nothing else uses them.
    pub(super) unsafe fn open(&self, len: usize) {
        let skipped = padding(self.start.get().addr().get(), TAG);
        if self.start == self.end && len >= skipped + 3 * TAG {
            // SAFETY: both are within the `len` bytes.
            unsafe {
                self.start.update(|start| start.add(skipped));
                self.end.set(self.start.get().add((len - skipped - TAG) & !(TAG - 1)));
            }
            self.clear();
        }
    }

    /// Forgets every run. No block may be used or freed afterwards.
    #[inline(always)]
    pub(super) fn clear(&self) {
        self.head.set(self.start.get());
        self.tail.set(self.start.get());
        self.limit.set(self.end.get());
        self.lap.set(0);
    }

    /// How far the head is ahead of the tail. Between wraps it rises and falls with the use.
    #[inline(always)]
    pub(super) fn lead(&self) -> isize {
        distance(self.tail.get(), self.head.get()).cast_signed()
    }

    #[inline]
    pub(super) fn used(&self) -> usize {
        self.lap.get().wrapping_add_signed(self.lead())
    }

    fn refresh_limit(&self) {
        self.limit.set(if self.lap.get() == 0 { self.end.get() } else { self.tail.get() });
    }

    /// The padding before a run for `layout` at `at`, if both end by `limit`.
    #[inline(always)]
    fn fit(at: NonNull<u8>, limit: NonNull<u8>, layout: Layout) -> Option<usize> {
        let block = at.addr().get().wrapping_add(TAG);
        let padding = if layout.align() > TAG { padding(block, layout.align()) } else { 0 };
        // A layout's size plus less than its alignment is at most `isize::MAX`.
        (padding + WordBelow::extent(layout.size()) <= distance(at, limit)).then_some(padding)
    }

    /// Allocates at the head, within the limit last worked out.
    #[inline(always)]
    pub(super) fn push(&self, layout: Layout) -> Option<NonNull<u8>> {
        let head = self.head.get();
        let padding = Self::fit(head, self.limit.get(), layout)?;
        // SAFETY: the padding and the run end by the limit, so their bytes are free.
        unsafe {
            let run = head.add(padding);
            if padding != 0 {
                WordBelow::write_dead(head, padding);
                if self.tail.get() == head {
                    self.tail.set(run);
                }
            }
            self.end_newest(run, WordBelow::extent(layout.size()));
            poison::mark_live(run.add(TAG), layout.size());
            Some(run.add(TAG))
        }
    }

    /// # Safety
    /// `run` is to be the newest, and its `extent` ends by the limit.
    #[inline(always)]
    unsafe fn end_newest(&self, run: NonNull<u8>, extent: usize) {
        // SAFETY: the caller's contract.
        unsafe {
            WordBelow::write_live(run, extent);
            self.head.set(run.add(extent));
        }
    }

    /// Allocates in any room that there is, wrapping to the start if need be.
    pub(super) fn push_anywhere(&self, layout: Layout) -> Option<NonNull<u8>> {
        self.refresh_limit();
        let (start, head) = (self.start.get(), self.head.get());
        if self.lap.get() == 0 && Self::fit(head, self.end.get(), layout).is_none() {
            Self::fit(start, self.tail.get(), layout)?;
            // SAFETY: a tag fits at the end, and the head is not past it.
            unsafe { WordBelow::write_dead(head, 0) };
            self.lap.set(distance(start, head));
            self.head.set(start);
            self.refresh_limit();
        }
        self.push(layout)
    }

    /// The lower and upper edges of a block's run.
    ///
    /// # Safety
    /// `block` is live in this ring and has `size` bytes.
    #[inline(always)]
    unsafe fn edges(&self, block: NonNull<u8>, size: usize) -> (NonNull<u8>, NonNull<u8>) {
        // SAFETY: the run is in the buffer.
        unsafe {
            let run = self.start.get().with_addr(block.addr()).sub(TAG);
            (run, run.add(WordBelow::extent(size)))
        }
    }

    /// # Safety
    /// `block` is live in this ring and has `size` bytes.
    #[inline(always)]
    pub(super) unsafe fn free(&self, block: NonNull<u8>, size: usize) {
        poison::mark_dead(block, size.next_multiple_of(TAG));
        // SAFETY: the caller gives the run up. Unless it is the newest, a tag follows it.
        unsafe {
            let (run, next) = self.edges(block, size);
            if next == self.head.get() {
                if run == self.start.get() || run != self.tail.get() {
                    self.head.set(run);
                } else {
                    cold_path();
                    self.clear();
                }
            } else if run != self.tail.get() {
                cold_path();
                WordBelow::write_dead(run, WordBelow::extent(size));
            } else if WordBelow::read(next).dead {
                self.advance_tail(next);
            } else {
                self.tail.set(next);
            }
        }
    }

    /// Moves the tail to the first live run from `edge` on.
    ///
    /// # Safety
    /// A tag lies at `edge`, and no run before it is live.
    #[cold]
    unsafe fn advance_tail(&self, mut edge: NonNull<u8>) {
        while edge != self.head.get() || self.lap.get() != 0 {
            // SAFETY: runs tile the ring up to the head, and the turn leads to the start.
            unsafe {
                let run = WordBelow::read(edge);
                if !run.dead {
                    return self.tail.set(edge);
                } else if run.extent == 0 {
                    self.lap.set(0);
                    edge = self.start.get();
                } else {
                    edge = edge.add(run.extent);
                }
            }
        }
        self.clear();
    }

    /// Resizes a block in place. Any block can shrink; only the newest can grow.
    ///
    /// # Safety
    /// `block` is live in this ring and has `old` bytes. `new` is the size of a layout, and not zero.
    #[inline]
    pub(super) unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
    ) -> Option<NonNull<u8>> {
        let (was, extent) = (WordBelow::extent(old), WordBelow::extent(new));
        self.refresh_limit();
        // SAFETY: every tag written lies in the block's run, which grows only up to the limit.
        unsafe {
            let (run, next) = self.edges(block, old);
            if next == self.head.get() && extent <= distance(run, self.limit.get()) {
                self.end_newest(run, extent);
            } else if extent > was {
                return None;
            } else if extent < was {
                WordBelow::write_live(run, extent);
                WordBelow::write_dead(run.add(extent), was - extent);
            }
            poison::mark_resized(block, old, new);
            Some(run.add(TAG))
        }
    }

    pub(super) fn scan(&self) {
        let [start, head, tail, limit, end] =
            [&self.start, &self.head, &self.tail, &self.limit, &self.end].map(Cell::get);
        if self.lap.get() == 0 {
            assert!([start, tail, head, limit, end].is_sorted(), "a ring's edges are out of order");
            assert!(tail < head || head == start, "an empty ring is not at its start");
            Self::scan_runs(tail, distance(tail, head));
        } else {
            let turn = start.map_addr(|start| start.saturating_add(self.lap.get()));
            let edges = [start, head, limit, tail, turn, end];
            assert!(edges.is_sorted() && tail < turn, "a wrapped ring's edges are out of order");
            Self::scan_runs(tail, distance(tail, turn));
            Self::scan_runs(start, distance(start, head));
            // SAFETY: the turn was just seen to lie in the buffer.
            let turn = unsafe { WordBelow::read(turn) };
            assert!(turn.dead && turn.extent == 0, "the tag at a ring's turn was overwritten");
        }
        // SAFETY: a ring that is not empty has a run at its tail.
        let tail_is_dead = self.used() != 0 && unsafe { WordBelow::read(tail) }.dead;
        assert!(!tail_is_dead, "the run at a ring's tail is not live");
    }

    fn scan_runs(mut edge: NonNull<u8>, mut left: usize) {
        while left != 0 {
            // SAFETY: the edge is in the buffer, and was reached by extents checked here.
            let extent = unsafe { WordBelow::read(edge) }.extent;
            let fits = (1..=left).contains(&extent) && is_aligned(extent, TAG);
            assert!(fits, "the tag at {edge:p} was overwritten");
            // SAFETY: the run is within the `left` bytes.
            edge = unsafe { edge.add(extent) };
            left -= extent;
        }
    }
}
