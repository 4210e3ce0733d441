//! When to collect, and how much.

use super::Builder;
use super::generations::Generations;
use super::object::LARGE;

/// The tenured generation may always grow to this many nurseries before a full collection.
const LEAST_NURSERIES: usize = 8;
/// Under stress, every collection of this many is full. The rest let objects age and be promoted.
const STRESS_PERIOD: u64 = 5;

/// The sizes that follow from the settings.
impl Builder {
    /// A nursery and what a call of `mutate` usually adds past it, and at least any small object.
    pub(super) fn eden_chunk(&self) -> usize {
        let nursery = if self.stress { 0 } else { self.nursery_size.min(4 << 20) };
        (nursery + nursery / 4).max(2 * LARGE)
    }

    pub(super) fn survivor_room(&self) -> usize {
        self.nursery_size.saturating_mul(2)
    }

    /// Enough to last until the next full collection, if all of `used` bytes survive. What is
    /// never reached costs no memory, but a huge nursery should not take all the address space.
    pub(super) fn tenured_chunk(&self, used: usize) -> usize {
        let enough = self.next_full_at(used).saturating_add(self.survivor_room());
        enough.min(used.saturating_mul(3).max(64 << 20))
    }

    /// The size at which a heap that a full collection left with `live` bytes gets the next.
    /// Doubling makes the copying of old objects a constant cost for each byte promoted.
    pub(super) fn next_full_at(&self, live: usize) -> usize {
        let growth = live.max(self.nursery_size.saturating_mul(LEAST_NURSERIES));
        live + growth.min((self.limit - live) / 2)
    }
}

/// How much eden is likely to hold. A burst counts once it has come twice, so a lone one is given
/// back in the pause that it caused, and bursts that recur keep their memory.
#[derive(Default)]
pub(super) struct Demand {
    once: usize,
    twice: usize,
}

impl Demand {
    /// Notes that eden held `used` bytes, and gives the bytes to expect.
    pub(super) fn after(&mut self, used: usize) -> usize {
        let faded = |bytes: usize| bytes - bytes / 64;
        self.twice = faded(self.twice).max(used.min(self.once));
        self.once = faded(self.once).max(used);
        self.twice
    }
}

pub(super) struct Schedule {
    /// A full collection is due when what has survived minor ones comes to this many bytes.
    full_at: usize,
    /// The bytes in use after the last collection.
    pub(super) kept: usize,
    /// The bytes in live objects' buffers at the last full collection.
    owned: usize,
    minors_since_full: u64,
}

impl Schedule {
    pub(super) fn new(heap: &mut Generations) -> Self {
        let mut schedule = Self { full_at: 0, kept: 0, owned: 0, minors_since_full: 0 };
        schedule.plan(heap, true, 0);
        schedule
    }

    /// Whether the collection that is due should be a full one.
    pub(super) fn wants_full(&self, heap: &Generations) -> bool {
        // Buffers may double too before they count.
        let excess = heap.charged.get().saturating_sub(self.owned);
        let by_size = self.kept.saturating_add(excess) >= self.full_at;
        // A burst that dwarfs the rest costs the same either way, and if it survives a minor
        // collection it is copied again by the full one that this makes due.
        let burst = heap.eden.used();
        let by_burst = burst >= self.full_at && burst / 8 >= self.kept;
        let by_stress = heap.settings.stress && self.minors_since_full + 1 >= STRESS_PERIOD;
        by_size || by_burst || by_stress || heap.starved.get()
    }

    /// Sets the thresholds after a collection. Near the limit, each is half of the room left.
    pub(super) fn plan(&mut self, heap: &mut Generations, after_full: bool, owned: usize) {
        let (nursery_size, allowance) = (heap.settings.nursery_size, heap.allowance());
        self.kept = heap.used();
        self.minors_since_full += 1;
        if after_full {
            self.full_at = heap.settings.next_full_at(self.kept);
            self.minors_since_full = 0;
            heap.charged.set(0);
            heap.starved.set(false);
            self.owned = owned;
        } else {
            heap.charged.update(|charged| charged.saturating_add(owned));
        }
        let budget = if heap.settings.stress { 1 } else { nursery_size.min(allowance / 2).max(1) };
        heap.budget.set(if heap.starved.get() { 0 } else { budget });
        heap.eden.allow(allowance);
    }
}
