//! What a collector has done so far.

use core::time::Duration;

/// A collector's counters. Sizes are in bytes, and include each object's header.
///
/// ```
/// let mut collector = tacit_alloc::gc::Collector::new();
/// collector.mutate(|m| drop(m.alloc([0_u8; 1000])));
/// collector.collect_minor();
/// let stats = collector.stats();
/// assert!(stats.allocated >= 1000 && stats.survived == 0 && stats.minor.count == 1);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The collections of the nursery alone.
    pub minor: Pauses,
    /// The collections of both generations.
    pub full: Pauses,
    /// All that was ever allocated.
    pub allocated: u64,
    /// What collections condemned and found alive. An object counts each time that it survives.
    pub survived: u64,
    /// What went from the nursery to the tenured generation.
    pub promoted: u64,
    /// What objects take now, including dead ones not yet collected. The limit applies to this.
    pub used: usize,
    /// What the spaces and large objects hold from the heap. Part of it is never touched.
    pub reserved: usize,
}

/// The collections of one kind, and how long they took, destructors included.
///
/// On WebAssembly without an OS there is no clock, and the times are zero.
///
/// ```
/// let mut collector = tacit_alloc::gc::Collector::new();
/// collector.collect_full();
/// let full = collector.stats().full;
/// assert!(full.count == 1 && full.last == full.total);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pauses {
    /// How many there were.
    pub count: u64,
    /// The time of them all.
    pub total: Duration,
    /// The time of the longest.
    pub longest: Duration,
    /// The time of the latest.
    pub last: Duration,
}

impl Pauses {
    pub(super) fn record(&mut self, pause: Duration) {
        self.count += 1;
        self.total += pause;
        self.longest = self.longest.max(pause);
        self.last = pause;
    }
}
