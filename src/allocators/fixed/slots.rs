//! Equal slots: freed ones first, then fresh ones from the newest run.

use core::cell::Cell;
use core::ptr::NonNull;

use crate::allocators::common::{FreeStack, widen};
use crate::raw::cursor::padding;
use crate::raw::poison;

/// A run is cut as it is used, so its pages are not touched before they are needed.
pub(super) struct Slots {
    free: FreeStack,
    /// From one slot to the next: a multiple of a pointer's size and alignment.
    stride: usize,
    fresh: Cell<NonNull<u8>>,
    fresh_count: Cell<usize>,
    /// The slots in all runs: live, free and fresh.
    capacity: Cell<usize>,
}

// SAFETY: the slots belong to the allocator that holds this value, and move with it.
unsafe impl Send for Slots {}

impl Slots {
    pub(super) const fn new(stride: usize) -> Self {
        Self {
            free: FreeStack::new(),
            stride,
            fresh: Cell::new(NonNull::dangling()),
            fresh_count: Cell::new(0),
            capacity: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(super) const fn stride(&self) -> usize {
        self.stride
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity.get()
    }

    /// The slots that have been handed out, which is the most that were ever live together.
    pub(super) fn cut(&self) -> usize {
        self.capacity() - self.fresh_count.get()
    }

    #[inline(always)]
    pub(super) fn take(&self) -> Option<NonNull<u8>> {
        let slot = self.free.pop().or_else(|| {
            core::hint::cold_path();
            self.take_fresh()
        });
        slot.inspect(|&slot| poison::mark_live(slot, self.stride))
    }

    #[inline(always)]
    fn take_fresh(&self) -> Option<NonNull<u8>> {
        self.fresh_count.set(self.fresh_count.get().checked_sub(1)?);
        // SAFETY: a whole slot was left in the run.
        Some(self.fresh.replace(unsafe { self.fresh.get().add(self.stride) }))
    }

    /// # Safety
    /// `slot` came from `take` and is not used again.
    #[inline(always)]
    pub(super) unsafe fn put_back(&self, slot: NonNull<u8>) {
        poison::mark_dead(slot, self.stride);
        // SAFETY: every slot can hold a pointer.
        unsafe { self.free.push(widen(slot)) }
    }

    /// Adds the slots that fit in `run`, the first of them at `align`.
    ///
    /// # Safety
    /// The run is exposed, unused, and live for as long as its slots are. `align` suits a pointer.
    pub(super) unsafe fn add_run(&self, run: NonNull<[u8]>, align: usize) {
        // Some are left only if the backing allocated from here while it made this run.
        while let Some(slot) = self.take_fresh() {
            // SAFETY: the slot was just taken.
            unsafe { self.put_back(slot) };
        }
        let skipped = padding(run.addr().get(), align).min(run.len());
        let count = (run.len() - skipped).checked_div(self.stride).unwrap_or(0);
        // SAFETY: `skipped` is within the run.
        self.fresh.set(unsafe { run.cast().add(skipped) });
        self.fresh_count.set(count);
        self.capacity.set(self.capacity() + count);
    }

    /// The slots in use, found by walking the free ones.
    ///
    /// # Panics
    /// If the free list has a cycle, or a slot that `is_slot` refuses.
    pub(super) fn count_live(&self, is_slot: impl Fn(NonNull<u8>) -> bool) -> usize {
        self.cut() - self.free.checked_len(self.cut(), is_slot)
    }

    /// Whether a slot starts at `block` in a run that was added with `align`.
    pub(super) fn is_slot_of(&self, run: NonNull<[u8]>, align: usize, block: NonNull<u8>) -> bool {
        let offset = block.addr().get() - run.addr().get();
        offset % self.stride == padding(run.addr().get(), align)
            && self.stride <= run.len() - offset
    }
}
