//! The part of an arena that other threads can reach: its counts, and seats for them to use.

use alloc::boxed::Box;
use alloc::sync::Arc;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Relaxed;

use super::seat::{Entry, Seat, Seats};
use crate::raw::lock::Mutex;
use crate::raw::route::past_context;
use crate::{ArenaStats, Survivors};

#[derive(Default)]
pub(super) struct Shared {
    allocations: AtomicU64,
    spills: AtomicU64,
    spilled_bytes: AtomicU64,
    idle: Mutex<Seats>,
}

impl Shared {
    pub(super) fn new() -> Arc<Self> {
        past_context(Arc::default)
    }

    pub(super) fn add(&self, stats: ArenaStats) {
        if stats.allocations != 0 {
            self.allocations.fetch_add(stats.allocations, Relaxed);
        }
        if stats.spills != 0 {
            self.spills.fetch_add(stats.spills, Relaxed);
            self.spilled_bytes.fetch_add(stats.spilled_bytes, Relaxed);
        }
    }

    pub(super) fn stats(&self) -> ArenaStats {
        ArenaStats {
            allocations: self.allocations.load(Relaxed),
            spills: self.spills.load(Relaxed),
            spilled_bytes: self.spilled_bytes.load(Relaxed),
        }
    }

    /// A cursor of this thread's own.
    pub(super) fn lend(self: &Arc<Self>) -> Entry {
        let idle = self.idle.lock().pop();
        Entry::lent(idle.unwrap_or_else(Seat::obtain), self)
    }

    pub(super) fn take_back(&self, seat: Box<Seat>) {
        self.idle.lock().push(seat);
    }

    /// Resets the seats that no thread is using.
    pub(super) fn reset(&self) -> Survivors {
        let mut idle = core::mem::take(&mut *self.idle.lock());
        let mut survivors = Survivors::default();
        while let Some(seat) = idle.pop() {
            survivors += seat.lane.reset_and_count();
            self.take_back(seat);
        }
        survivors
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        while let Some(seat) = self.idle.get_mut().pop() {
            seat.retire();
        }
    }
}

impl core::fmt::Debug for Shared {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.stats().fmt(f)
    }
}

impl Seat {
    /// Resets this seat and the idle ones of the same arena.
    pub(super) fn reset_and_count(&self) -> Survivors {
        let mut survivors = self.lane.reset_and_count();
        survivors += self.shared().map(|shared| shared.reset()).unwrap_or_default();
        survivors
    }
}
