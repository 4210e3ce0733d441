//! A lane: one bump cursor, and the choice of where it goes next.
//!
//! One thread at a time uses a lane. An arena has one, and another for each thread that is under a
//! capture of it.

use core::alloc::Layout;
use core::cell::{Cell, RefCell};
use core::ptr::NonNull;

use allocator_api2::alloc::AllocError;

use super::capacity::Capacity;
use super::chunk::{Class, Held};
use super::fallback::Fallback;
use super::node::{GRANULE, Origin, round_up};
use super::parked::Parked;
use super::pressure::{self, Total};
use super::statistics::{ArenaStats, Survivors};
use super::tenancy::Tenancy;
use super::{batch, payer, pool, thread_exit};
use crate::raw::poison;
use crate::raw::route::{Kind, Route};

/// No chunk is started for a larger request: it could leave a third of one unused.
const LARGEST_BLOCK: usize = 16 * 1024;
const LARGEST_ALIGN: usize = 256;

/// The fast path: takes the block from the route's room, if it has enough.
#[inline(always)]
pub(super) fn bump(route: &Route, layout: Layout) -> Option<NonNull<u8>> {
    let cursor = route.cursor.get();
    let padding = if layout.align() <= GRANULE {
        0
    } else {
        cursor.addr().wrapping_neg() & (layout.align() - 1)
    };
    // A layout's size and padding come to at most `isize::MAX + GRANULE`.
    let end = fitting_end(route, cursor, padding + round_up(layout.size()))?;
    route.cursor.set(end);
    route.allocations.set(route.allocations.get() + 1);
    if padding != 0 {
        // SAFETY: the cursor has just passed these granules, and nobody gets them.
        unsafe { batch::free(cursor.addr(), padding, Origin::Offcut) };
    }
    poison::mark_live(cursor.wrapping_add(padding), round_up(layout.size()));
    // SAFETY: a request is never empty, so the route has room and its cursor is not null.
    Some(unsafe { NonNull::new_unchecked(cursor.wrapping_add(padding)) })
}

/// The end of `size` bytes from `start`, if that is within the limit. `start` is not past it.
#[inline(always)]
fn fitting_end(route: &Route, start: *mut u8, size: usize) -> Option<*mut u8> {
    let end = start.wrapping_add(size);
    // A 64-bit process has the lower half of the addresses at most, so the sum cannot wrap.
    let fits = if usize::BITS >= 64 {
        end <= route.limit.get()
    } else {
        size <= route.limit.get().addr() - start.addr()
    };
    fits.then_some(end)
}

/// Moves the end of the route's last block, if `address` is that block and there is room.
/// Gives a pointer that covers the new size. The sizes are whole granules. `may_be_claimed` says
/// whether a block inside a chunk could be someone else's to resize.
#[inline(always)]
pub(super) fn resize_last(
    route: &Route,
    address: usize,
    old: usize,
    new: usize,
    may_be_claimed: impl FnOnce() -> bool,
) -> Option<*mut u8> {
    let cursor = route.cursor.get();
    if address.wrapping_add(old) != cursor.addr()
        || address < route.start.get().addr()
        || may_be_claimed()
        || cursor.is_null()
    {
        return None;
    }
    let block = cursor.with_addr(address);
    route.cursor.set(fitting_end(route, block, new)?);
    poison::mark_resized(block, old, new);
    Some(block)
}

#[derive(Debug)]
#[repr(C)]
pub(crate) struct Lane {
    route: Route,
    /// The route's count of allocations when the counts were last taken.
    allocations_taken: Cell<u64>,
    allocations_at_reset: Cell<u64>,
    spills: Cell<u64>,
    spilled_bytes: Cell<u64>,
    fallback: Fallback,
    /// Borrowed while the lane calls the heap for itself, which is how re-entry is noticed.
    chunks: RefCell<Chunks>,
}

// SAFETY: its pointers are into a chunk that it holds, and chunks belong to no thread.
unsafe impl Send for Lane {}

#[derive(Debug)]
struct Chunks {
    current: Option<Tenancy>,
    parked: Parked,
    capacity: Capacity,
}

impl Lane {
    pub(crate) const fn new() -> Self {
        Self {
            route: Route::new(Kind::Lane),
            allocations_taken: Cell::new(0),
            allocations_at_reset: Cell::new(0),
            spills: Cell::new(0),
            spilled_bytes: Cell::new(0),
            fallback: Fallback::new(),
            chunks: RefCell::new(Chunks {
                current: None,
                parked: Parked::new(),
                capacity: Capacity::new(0),
            }),
        }
    }

    fn with_chunks<R: Default>(&self, f: impl FnOnce(&mut Chunks, &Route) -> R) -> R {
        self.chunks
            .try_borrow_mut()
            .map(|mut chunks| f(&mut chunks, &self.route))
            .unwrap_or_default()
    }

    /// Makes the lane keep up to `bytes` of the chunks that it takes from now on.
    pub(crate) fn keep_up_to(&self, bytes: usize) {
        self.with_chunks(|chunks, route| {
            chunks.leave_current(route);
            chunks.capacity = Capacity::new(bytes);
            self.fallback.end();
        });
    }

    /// Gives the lane chunks for `bytes` to keep, with their pages resident.
    pub(crate) fn make_ready(&self, bytes: usize) -> Result<(), AllocError> {
        thread_exit::arm();
        self.keep_up_to(bytes);
        self.with_chunks(|chunks, _| chunks.capacity.fill()).then_some(()).ok_or(AllocError)
    }

    /// Serves a request that the cursor had no room for. `None` means that the heap must.
    #[inline(always)]
    pub(super) fn allocate(&self, layout: Layout) -> Option<NonNull<u8>> {
        if !self.fallback.takes(layout.size())
            && let Some(block) = self.allocate_from_chunks(layout)
        {
            return Some(block);
        }
        self.spills.set(self.spills.get() + 1);
        self.spilled_bytes.set(self.spilled_bytes.get().wrapping_add(layout.size() as u64));
        Total::Spilled.add(layout.size());
        None
    }

    #[inline(never)]
    fn allocate_from_chunks(&self, layout: Layout) -> Option<NonNull<u8>> {
        let size = round_up(layout.size()) + layout.align().saturating_sub(GRANULE);
        let has_room = layout.align() <= LARGEST_ALIGN
            && self.with_chunks(|chunks, route| chunks.make_room(route, &self.fallback, size));
        if has_room { bump(&self.route, layout) } else { None }
    }

    pub(crate) fn counts(&self) -> ArenaStats {
        ArenaStats {
            allocations: self.route.allocations.get() - self.allocations_taken.get(),
            spills: self.spills.get(),
            spilled_bytes: self.spilled_bytes.get(),
        }
    }

    /// Gives the counts and starts them again.
    pub(crate) fn take_counts(&self) -> ArenaStats {
        let counts = self.counts();
        self.allocations_taken.set(self.route.allocations.get());
        self.spills.set(0);
        self.spilled_bytes.set(0);
        counts
    }

    /// Takes back the count of the last spill, which the heap has refused.
    #[cold]
    pub(super) fn uncount_spill(&self, size: usize) {
        self.spills.set(self.spills.get().saturating_sub(1));
        self.spilled_bytes.set(self.spilled_bytes.get().saturating_sub(size as u64));
        Total::Spilled.subtract(size);
    }

    /// Whether the lane has handed out anything since its last reset.
    #[inline]
    pub(crate) fn is_used(&self) -> bool {
        self.route.allocations.get() != self.allocations_at_reset.get()
    }

    /// Takes the cursor's room away and charges for what it has passed, so that the next request
    /// looks again at who pays.
    pub(super) fn recall(&self) {
        self.with_chunks(|chunks, route| chunks.current.iter_mut().for_each(|it| it.recall(route)));
    }

    /// Lets statistics see how far the cursor has come.
    #[inline]
    pub(crate) fn publish_room(&self) {
        self.with_chunks(|chunks, route| {
            chunks.current.iter().for_each(|it| it.publish_room(route))
        });
    }

    /// Reclaims what is dead, and leaves the rest to live on as survivors.
    #[inline]
    pub(crate) fn reset(&self) {
        if self.is_used() {
            self.end_epoch(None);
        }
    }

    /// The same, at the price of counting them.
    pub(crate) fn reset_and_count(&self) -> Survivors {
        let mut survivors = Survivors::default();
        self.end_epoch(Some(&mut survivors));
        survivors
    }

    fn end_epoch(&self, survivors: Option<&mut Survivors>) {
        batch::flush();
        self.allocations_at_reset.set(self.route.allocations.get());
        self.with_chunks(|chunks, route| chunks.end_epoch(route, survivors));
        if payer::is_set() {
            self.recall();
        }
    }

    /// Gives up a chunk that is larger than an idle lane needs, if nothing in it is live.
    pub(crate) fn shed_vacant_chunk(&self) {
        self.with_chunks(|chunks, route| {
            let is_excess =
                |it: &Tenancy| !it.is_kept && it.class() != Class::Small && it.is_vacant(route);
            if chunks.current.as_ref().is_some_and(is_excess) {
                chunks.leave_current(route);
            }
        });
    }

    /// Readies the lane for a new owner. It keeps a small chunk, even one with survivors: going on
    /// from there packs the survivors of many short arenas together.
    pub(crate) fn recycle(&self) {
        self.with_chunks(|chunks, route| {
            if chunks.current.as_ref().is_some_and(|it| it.class() != Class::Small) {
                batch::flush();
                chunks.leave_current(route);
            }
            if !chunks.capacity.is_none() {
                chunks.capacity = Capacity::new(0);
            }
        });
        self.end_epoch(None);
        self.take_counts();
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        batch::flush();
        let chunks = self.chunks.get_mut();
        chunks.leave_current(&self.route);
        chunks.parked.orphan_all(|_| {});
    }
}

impl Chunks {
    /// Gives the cursor room for `size` bytes, unless the heap is the better place for them.
    #[inline]
    fn make_room(&mut self, route: &Route, fallback: &Fallback, size: usize) -> bool {
        let largest = if self.capacity.is_none() { LARGEST_BLOCK } else { Class::Full.capacity() };
        size <= largest
            && (self.current.as_mut().is_some_and(|it| it.lend_hole(route, size))
                || self.change_chunk(route, fallback, size))
    }

    #[inline(never)]
    fn change_chunk(&mut self, route: &Route, fallback: &Fallback, size: usize) -> bool {
        thread_exit::arm();
        batch::flush();
        let mut class = Class::holding(size);
        let mut must_sweep = pressure::is_high();
        if let Some(current) = &mut self.current
            && !current.chunk().has_our_payer()
        {
            if !current.rewind(route) {
                // Payers may take turns in one lane, and each should go back to its own chunk.
                must_sweep = true;
                self.leave_current(route);
            } else if current.class() >= class {
                return true;
            }
        }
        let is_first_chunk = self.current.is_none();
        if let Some(current) = &mut self.current {
            let held = current.class();
            // Among many lanes, one that frees as it goes should not come to hold a large chunk.
            let stay_small = held != Class::Full && pressure::is_crowded();
            if held >= class
                && (held == Class::Full || stay_small || must_sweep)
                && current.rewind(route)
            {
                return true;
            }
            if self.capacity.is_none()
                && current.is_worth_staying(size)
                && !current.is_vacant(route)
            {
                return false;
            }
            must_sweep |= stay_small;
            class = class.max(held.next());
            let outcome = current.outcome_of_sweep(route);
            self.leave_current(route);
            if self.capacity.is_none() && outcome.is_some_and(|outcome| fallback.follows(outcome)) {
                return false;
            }
        }
        if let Some(chunk) = self.capacity.take(size) {
            self.move_into(route, chunk, true, size)
        } else if must_sweep && let Some(chunk) = self.parked.claim_best(size) {
            self.move_into(route, chunk, false, size)
        } else if is_first_chunk && payer::is_set() && pressure::is_high() {
            // Payers cannot fill each other's holes, so many of them could pin any number of chunks.
            fallback.begin();
            false
        } else {
            let chunk = pool::take(class).or_else(|| self.parked.claim_best(size));
            chunk.is_some_and(|chunk| self.move_into(route, chunk, false, size))
        }
    }

    fn move_into(&mut self, route: &Route, chunk: Held, is_kept: bool, size: usize) -> bool {
        let state = chunk.state();
        if !is_kept {
            Total::Filling.add(state.capacity());
        }
        let current = self.current.insert(Tenancy::new(route, chunk, is_kept));
        if current.rewind(route) {
            return true;
        }
        current.sweep(route);
        current.lend_hole(route, size)
    }

    fn leave_current(&mut self, route: &Route) {
        let Some(current) = self.current.take() else { return };
        if current.is_kept {
            self.capacity.put_filled(current.end(route));
        } else {
            Total::Filling.subtract(current.chunk().state().capacity());
            // SAFETY: the cursor and the holes are gone with the tenancy.
            unsafe { self.parked.park(current.end(route)) };
        }
    }

    #[inline]
    fn end_epoch(&mut self, route: &Route, mut survivors: Option<&mut Survivors>) {
        if let Some(current) = &mut self.current
            && !current.rewind(route)
        {
            if let Some(survivors) = &mut survivors {
                **survivors += current.survivors(route);
            }
            current.disown_blocks(route);
        }
        if self.parked.is_empty() && self.capacity.is_none() {
            return;
        }
        let mut disown = |chunk: &mut Held| {
            if let Some(survivors) = &mut survivors {
                **survivors += chunk.survivors();
            }
            chunk.disown_blocks();
        };
        self.parked.orphan_all(&mut disown);
        self.capacity.reclaim(&mut disown);
    }
}
