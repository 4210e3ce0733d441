//! `Collector`: the owner of a heap, and the only way in.

use core::fmt;
use std::time::Instant;

use tracing::field::Empty;

use super::collection::Outcome;
use super::copier::Copier;
use super::generations::Generations;
use super::schedule::Schedule;
use super::{Mutator, OutOfMemory, Stats, or_panic};
use crate::raw::route::past_context;

const HAS_CLOCK: bool = !cfg!(all(target_family = "wasm", target_os = "unknown"));

/// The settings of a [`Collector`].
///
/// ```
/// let collector = tacit_alloc::gc::Builder::new().nursery_size(4 << 20).limit(1 << 30).build();
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Builder {
    pub(super) nursery_size: usize,
    pub(super) limit: usize,
    pub(super) stress: bool,
}

impl Builder {
    /// The default settings.
    pub const fn new() -> Self {
        Self { nursery_size: 512 << 10, limit: usize::MAX, stress: false }
    }

    /// Makes a minor collection due after every `bytes` allocated; by default, 512 KiB. A larger
    /// nursery gives objects more time to die, and makes pauses longer.
    pub const fn nursery_size(mut self, bytes: usize) -> Self {
        self.nursery_size = bytes;
        self
    }

    /// Refuses an allocation that would take [`Stats::used`] past `bytes`. Collections come more
    /// often as the limit nears. The room that they copy into is not counted.
    pub const fn limit(mut self, bytes: usize) -> Self {
        self.limit = bytes;
        self
    }

    /// Collects before every call of `mutate`, then overwrites and frees the memory that objects
    /// left. Use it to test a hand-written [`Trace`](super::Trace), best under a sanitizer.
    pub const fn stress(mut self, on: bool) -> Self {
        self.stress = on;
        self
    }

    /// An empty collector with these settings.
    pub fn build(self) -> Collector {
        let mut heap = Generations::new(self);
        let schedule = Schedule::new(&mut heap);
        let (copier, totals) = (Copier::new(), Stats::default());
        Collector { heap, copier, schedule, totals, is_poisoned: false }
    }
}

impl Default for Builder {
    fn default() -> Self {
        Self::new()
    }
}

/// A heap of collected objects, for one thread. Dropping it drops them all.
///
/// Its memory comes from [`Heap`](crate::Heap), so it works in any allocator scope.
///
/// ```
/// let mut collector = tacit_alloc::gc::Collector::new();
/// for round in 0..100_000_u64 {
///     assert_eq!(collector.mutate(|m| *m.alloc(round)), round);
/// }
/// assert!(collector.stats().minor.count > 0 && collector.stats().used < 1 << 20);
/// ```
///
/// # Panics
/// A destructor's panic is passed on once the collection is complete, and the collector is as good
/// as before. A panic in a hand-written `trace` poisons it: `mutate` and the `collect` methods then
/// panic, and dropping it still runs every destructor.
pub struct Collector {
    heap: Generations,
    copier: Copier,
    schedule: Schedule,
    /// As of the last collection.
    totals: Stats,
    is_poisoned: bool,
}

impl Collector {
    /// An empty collector with the default [settings](Builder).
    pub fn new() -> Self {
        Builder::new().build()
    }

    /// Collects if a collection is due, then runs `f` with access to the heap.
    ///
    /// The lifetime `'gc` is new in each call, so no pointer can leave `f`, or enter another heap.
    #[inline]
    #[track_caller]
    pub fn mutate<R>(&mut self, f: impl for<'gc> FnOnce(Mutator<'gc>) -> R) -> R {
        if self.heap.is_due() || self.heap.settings.stress {
            self.collect_as_scheduled();
        }
        // SAFETY: `f` works for any brand, so it can neither match it nor keep what has it. A
        // poisoned heap is always due, so it does not get here.
        f(unsafe { Mutator::new(&self.heap) })
    }

    /// Collects the nursery, in time that depends on its survivors and the old cells written.
    ///
    /// # Panics
    /// If the heap refuses the room to copy into.
    #[track_caller]
    pub fn collect_minor(&mut self) {
        or_panic(self.try_collect_minor());
    }

    /// Like [`collect_minor`](Self::collect_minor), but a refusal is an error and changes nothing.
    #[track_caller]
    pub fn try_collect_minor(&mut self) -> Result<(), OutOfMemory> {
        self.collect(false)?;
        // If requests come often, the nursery never fills to bring a full collection on.
        if self.schedule.wants_full(&self.heap) {
            self.heap.budget.set(0);
        }
        Ok(())
    }

    /// Frees every dead object, and compacts the rest into the tenured generation.
    ///
    /// # Panics
    /// If the heap refuses the room to copy into.
    #[track_caller]
    pub fn collect_full(&mut self) {
        or_panic(self.try_collect_full());
    }

    /// Like [`collect_full`](Self::collect_full), but a refusal is an error and changes nothing.
    #[track_caller]
    pub fn try_collect_full(&mut self) -> Result<(), OutOfMemory> {
        self.collect(true)
    }

    /// The counters so far.
    pub fn stats(&self) -> Stats {
        let used = self.heap.used();
        let allocated = self.totals.allocated + (used - self.schedule.kept) as u64;
        Stats { allocated, used, reserved: self.heap.reserved(), ..self.totals }
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn collect_as_scheduled(&mut self) {
        // With no room to copy into, the program goes on until an allocation gets the error.
        if !self.schedule.wants_full(&self.heap) || self.collect(true).is_err() {
            _ = self.collect(false);
        }
    }

    #[track_caller]
    fn collect(&mut self, full: bool) -> Result<(), OutOfMemory> {
        assert!(!self.is_poisoned, "the collector is poisoned: a `trace` panicked in a collection");
        let span = CollectionSpan::enter(full);
        let start = HAS_CLOCK.then(Instant::now);
        self.heap.reserve_to_spaces(full)?;
        self.totals = self.stats();
        self.schedule.kept = self.totals.used;

        self.is_poisoned = true;
        self.heap.budget.set(0);
        // SAFETY: the to-spaces are reserved. Unwinding leaves the collector poisoned, and due.
        let outcome = unsafe { self.heap.collect(&mut self.copier, full) };
        self.is_poisoned = false;
        self.schedule.plan(&mut self.heap, full, outcome.owned);

        self.totals.survived += outcome.survived as u64;
        self.totals.promoted += outcome.promoted as u64;
        let pauses = if full { &mut self.totals.full } else { &mut self.totals.minor };
        pauses.record(start.map(|start| start.elapsed()).unwrap_or_default());
        span.close(&outcome, self.schedule.kept);
        outcome.destructors.resume_panic();
        Ok(())
    }
}

impl Default for Collector {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Collector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Collector").field(&self.stats()).finish()
    }
}

/// A `tracing` span whose subscriber allocates from the heap, whatever the context says.
struct CollectionSpan(Option<tracing::span::EnteredSpan>);

impl CollectionSpan {
    fn enter(full: bool) -> Self {
        let kind = if full { "full" } else { "minor" };
        past_context(|| {
            let span = tracing::debug_span!(
                target: "tacit_alloc::gc",
                "collection",
                kind,
                survived = Empty,
                promoted = Empty,
                used = Empty,
            );
            Self(Some(span.entered()))
        })
    }

    fn close(self, outcome: &Outcome, used: usize) {
        if let Some(span) = &self.0 {
            past_context(|| {
                span.record("survived", outcome.survived).record("promoted", outcome.promoted);
                span.record("used", used);
            });
        }
    }
}

impl Drop for CollectionSpan {
    fn drop(&mut self) {
        past_context(|| self.0 = None);
    }
}
