//! A stack of runs: the logic that all the stacks share.
//!
//! ```text
//! floor                                                    top          limit
//!   | block, tag | padding, tag | block, tag | ... , tag |    room    |
//! ```
//!
//! A run's tag is at its *outer* edge, the one nearer the top, so a lane whose tags lie below
//! their runs grows downward. Runs tile the lane from the floor to the top. A live tag lies
//! beyond the floor, and the tag at the top is always live: a pop takes the dead runs under it too.

use core::alloc::Layout;
use core::cell::Cell;
use core::hint::{cold_path, select_unpredictable};
use core::marker::PhantomData;
use core::ptr::NonNull;

use super::tag::Tag;
use crate::raw::cursor::{is_aligned, padding};
use crate::raw::poison;

/// A *limit* passed to a method is the address up to which the lane may grow. It is not behind the
/// top, and the memory between the two is the lane's to use, within the top's provenance.
pub(super) struct Lane<T> {
    top: Cell<NonNull<u8>>,
    floor: Cell<NonNull<u8>>,
    /// The inner edge of the run buried last. It may be stale, so it is checked against the tags.
    buried_from: Cell<usize>,
    tag: PhantomData<T>,
}

// SAFETY: its owner holds the memory that it points to.
unsafe impl<T> Send for Lane<T> {}

/// Room for a block, as found by [`Lane::fit`].
#[derive(Clone, Copy)]
struct Place {
    /// The run's edge nearer the floor.
    inner: NonNull<u8>,
    padding: usize,
    extent: usize,
}

impl<T: Tag> Lane<T> {
    /// A lane with no memory, whose limit has to be `at` until it is opened.
    pub(super) const fn closed(at: NonNull<u8>) -> Self {
        Self {
            top: Cell::new(at),
            floor: Cell::new(at),
            buried_from: Cell::new(0),
            tag: PhantomData,
        }
    }

    /// Starts an empty lane one tag out from `edge`.
    ///
    /// # Safety
    /// The lane holds no block. `edge` is aligned for a tag, and there is room for one.
    pub(super) unsafe fn open(&self, edge: NonNull<u8>) {
        // SAFETY: the caller's contract.
        unsafe {
            self.floor.set(Self::outward(edge, T::SIZE));
            T::write_live(self.floor.get(), 0);
        }
        self.top.set(self.floor.get());
    }

    /// Takes over the state of `other`, which is stale from then on.
    #[inline]
    pub(super) fn copy_from(&self, other: &Self) {
        self.top.set(other.top.get());
        self.floor.set(other.floor.get());
    }

    /// Forgets every run. No block may be used or freed afterwards.
    pub(super) fn clear(&self) {
        self.retreat(self.floor.get());
    }

    /// Moves the top towards the floor.
    #[inline(always)]
    fn retreat(&self, top: NonNull<u8>) {
        let old = self.top.replace(top);
        poison::mark_dead(old.min(top), old.addr().get().abs_diff(top.addr().get()));
    }

    #[inline(always)]
    pub(super) fn top(&self) -> usize {
        self.top.get().addr().get()
    }

    #[inline(always)]
    pub(super) fn floor(&self) -> usize {
        self.floor.get().addr().get()
    }

    #[inline(always)]
    pub(super) fn used(&self) -> usize {
        Self::distance(self.floor(), self.top())
    }

    /// Whether `block` lies between the floor and the top.
    #[inline(always)]
    pub(super) fn holds(&self, block: NonNull<u8>) -> bool {
        block.addr().get().wrapping_sub(if T::ABOVE { self.floor() } else { self.top() })
            < self.used()
    }

    #[inline(always)]
    fn distance(inner: usize, outer: usize) -> usize {
        if T::ABOVE { outer.wrapping_sub(inner) } else { inner.wrapping_sub(outer) }
    }

    /// # Safety
    /// The result is in the lane's memory.
    #[inline(always)]
    unsafe fn outward(edge: NonNull<u8>, bytes: usize) -> NonNull<u8> {
        // SAFETY: the caller's contract.
        unsafe { if T::ABOVE { edge.add(bytes) } else { edge.sub(bytes) } }
    }

    /// # Safety
    /// The result is in the lane's memory.
    #[inline(always)]
    unsafe fn inward(edge: NonNull<u8>, bytes: usize) -> NonNull<u8> {
        // SAFETY: the caller's contract.
        unsafe { if T::ABOVE { edge.sub(bytes) } else { edge.add(bytes) } }
    }

    /// `block`, with the lane's provenance.
    #[inline(always)]
    fn reach(&self, block: NonNull<u8>) -> NonNull<u8> {
        self.top.get().with_addr(block.addr())
    }

    /// The inner and outer edges of a block's run.
    ///
    /// # Safety
    /// `block` is live in this lane and has `size` bytes.
    #[inline(always)]
    unsafe fn edges(&self, block: NonNull<u8>, size: usize) -> (NonNull<u8>, NonNull<u8>) {
        // SAFETY: the run is in the lane's memory.
        unsafe {
            let lower = self.reach(block).sub(if T::ABOVE { 0 } else { T::SIZE });
            let upper = lower.add(T::extent(size));
            if T::ABOVE { (lower, upper) } else { (upper, lower) }
        }
    }

    /// Whether `block`, which is live and has `size` bytes, is this lane's newest.
    #[inline(always)]
    pub(super) fn is_top(&self, block: NonNull<u8>, size: usize) -> bool {
        let block = block.addr().get();
        self.top() == if T::ABOVE { block + T::extent(size) } else { block - T::SIZE }
    }

    /// # Safety
    /// `edge` is the floor or a run's outer edge, and `limit` is a limit.
    #[inline(always)]
    unsafe fn fit(edge: NonNull<u8>, layout: Layout, limit: usize) -> Option<Place> {
        let (at, extent) = (edge.addr().get(), T::extent(layout.size()));
        let padding = match (layout.align() > T::SIZE, T::ABOVE) {
            (false, _) => 0,
            (true, true) => padding(at, layout.align()),
            (true, false) => at.wrapping_sub(extent - T::SIZE) & (layout.align() - 1),
        };
        // A layout's size plus less than its alignment is at most `isize::MAX`.
        if padding + extent > Self::distance(at, limit) {
            return None;
        }
        // SAFETY: the padding ends before the limit.
        Some(Place { inner: unsafe { Self::outward(edge, padding) }, padding, extent })
    }

    /// Whether [`push`](Self::push) would succeed.
    ///
    /// # Safety
    /// `limit` is a limit.
    pub(super) unsafe fn has_room(&self, layout: Layout, limit: usize) -> bool {
        // SAFETY: the caller's contract.
        unsafe { Self::fit(self.top.get(), layout, limit) }.is_some()
    }

    #[inline(always)]
    fn block_at(place: Place) -> NonNull<u8> {
        // SAFETY: the whole run is in the lane's memory.
        unsafe { if T::ABOVE { place.inner } else { place.inner.sub(place.extent - T::SIZE) } }
    }

    /// Writes the tags of a new top block.
    ///
    /// # Safety
    /// `place` was fitted at an edge whose tag is live, and nothing beyond that edge is in use.
    #[inline(always)]
    unsafe fn occupy(&self, place: Place) -> NonNull<u8> {
        // SAFETY: the padding and the run are free. A one-byte tag of zero extent only repeats the
        // live tag under it, which is cheaper than a branch that is hard to predict.
        unsafe {
            if T::SIZE == 1 || place.padding != 0 {
                T::write_dead(place.inner, place.padding);
            }
            let outer = Self::outward(place.inner, place.extent);
            T::write_live(outer, place.extent);
            poison::mark_live(place.inner.min(outer), place.extent);
            self.top.set(outer);
        }
        Self::block_at(place)
    }

    /// # Safety
    /// `limit` is a limit, and the size is not zero.
    #[inline(always)]
    pub(super) unsafe fn push(&self, layout: Layout, limit: usize) -> Option<NonNull<u8>> {
        // SAFETY: the tag at the top is live.
        unsafe { Self::fit(self.top.get(), layout, limit).map(|place| self.occupy(place)) }
    }

    /// Where the top would be without `block`, the blocks after it and the dead runs under it.
    ///
    /// # Safety
    /// `block` is live in this lane and has `layout`.
    #[inline(always)]
    unsafe fn beneath(&self, block: NonNull<u8>, layout: Layout) -> NonNull<u8> {
        // SAFETY: runs tile the lane, and the live tag at the floor ends the walk.
        unsafe {
            let (mut edge, _) = self.edges(block, layout.size());
            edge = T::skip_usual_padding(edge, layout.align());
            while T::read(edge).dead {
                cold_path();
                edge = Self::inward(edge, T::read(edge).extent);
            }
            edge
        }
    }

    /// Frees `block` and every block after it.
    ///
    /// # Safety
    /// `block` is live in this lane and has `layout`. None of those blocks is used again.
    #[inline(always)]
    pub(super) unsafe fn pop(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        self.retreat(unsafe { self.beneath(block, layout) });
    }

    /// Frees a block that others cover. Its memory returns when they have gone.
    ///
    /// It merges with a dead run under it, so that a pop has fewer to cross. When blocks go oldest
    /// first, as Rust drops them, `buried_from` keeps each free from waiting for the last one's tag.
    ///
    /// # Safety
    /// `block` is live in this lane, has `layout` and is not the top.
    #[inline(always)]
    pub(super) unsafe fn bury(&self, block: NonNull<u8>, layout: Layout) {
        poison::mark_dead(block, layout.size());
        // SAFETY: the caller gives the run up, and it merges only with runs whose tags say dead.
        unsafe {
            let (inner, outer) = self.edges(block, layout.size());
            let inner = T::skip_usual_padding(inner, layout.align());
            let (under, at) = (T::read(inner), inner.addr().get());
            let dead = select_unpredictable(under.dead, under.extent, 0);
            if dead != Self::distance(self.buried_from.get(), at) {
                self.buried_from.set(Self::inward(inner, dead).addr().get());
            }
            T::write_dead(outer, Self::distance(self.buried_from.get(), outer.addr().get()));
        }
    }

    /// Resizes a block in place. Any block can shrink; only the top of an upward lane can grow.
    ///
    /// # Safety
    /// `block` is live in this lane and has `old` bytes. `new` is the size of a layout, and not
    /// zero. `limit` is a limit.
    #[inline(always)]
    pub(super) unsafe fn resize(
        &self,
        block: NonNull<u8>,
        old: usize,
        new: usize,
        limit: usize,
    ) -> Option<NonNull<u8>> {
        let (was, extent) = (T::extent(old), T::extent(new));
        // SAFETY: every tag written lies in the block's run, or before the limit.
        unsafe {
            let (inner, outer) = self.edges(block, old);
            if T::ABOVE && outer == self.top.get() {
                if extent > Self::distance(inner.addr().get(), limit) {
                    return None;
                }
                T::write_live(inner.add(extent), extent);
                self.top.set(inner.add(extent));
            } else if extent > was {
                return None;
            } else if extent < was {
                // The block keeps its address, so the cut is at the upper end in either direction.
                let (live, dead) =
                    if T::ABOVE { (inner.add(extent), outer) } else { (outer, outer.add(extent)) };
                T::write_live(live, extent);
                T::write_dead(dead, was - extent);
            }
        }
        poison::mark_resized(block, old, new);
        Some(self.reach(block))
    }

    /// Moves the top block to where it would go if it were freed and allocated again as `new`.
    ///
    /// # Safety
    /// `block` is the top and has the layout `old`. `new` is not empty, and `limit` is a limit.
    pub(super) unsafe fn slide(
        &self,
        block: NonNull<u8>,
        old: Layout,
        new: Layout,
        limit: usize,
    ) -> Option<NonNull<u8>> {
        // SAFETY: only this block is in use beyond the edge. It is copied before the new tags,
        // which may fall inside it, are written.
        unsafe {
            let place = Self::fit(self.beneath(block, old), new, limit)?;
            poison::mark_live(Self::block_at(place), new.size());
            Self::block_at(place).copy_from(self.reach(block), old.size().min(new.size()));
            poison::mark_dead(block, old.size());
            Some(self.occupy(place))
        }
    }

    /// Walks the runs from the top, as far as their tags tell their extents.
    pub(super) fn scan(&self) {
        let mut edge = self.top.get();
        let mut left = self.used();
        while left != 0 {
            assert!(is_aligned(edge.addr().get(), T::SIZE), "a stack's top is misaligned");
            // SAFETY: the edge is within the lane, and was reached by extents checked below.
            let run = unsafe { T::read(edge) };
            assert!(!run.dead || edge != self.top.get(), "the tag at a stack's top is not live");
            if T::SIZE == 1 {
                break;
            }
            let fits = (1..=left).contains(&run.extent) && is_aligned(run.extent, T::SIZE);
            assert!(fits, "the tag at {edge:p} was overwritten");
            // SAFETY: the run ends at or before the floor.
            edge = unsafe { Self::inward(edge, run.extent) };
            left -= run.extent;
        }
        // SAFETY: a lane that has runs is open, so it has a tag at its floor.
        let floor_is_dead = self.used() != 0 && unsafe { T::read(self.floor.get()) }.dead;
        assert!(!floor_is_dead, "the tag at a stack's floor was overwritten");
    }
}
