//! The workloads, written once over the steps that each contender provides.
//!
//! A contender may collect between any two steps. The time includes dropping all that is left.

use std::hint::black_box;

use fastrand::Rng;

/// Writes in one step of [`Work::Updates`].
pub const BATCH: usize = 100;
const WRITES: usize = 5_000_000;
const RING_NODES: u64 = 5_000_000;
const STRINGS: usize = 5_000_000;
/// Strings that are alive at a time.
pub const WINDOW: usize = 1000;

#[derive(Clone, Copy)]
pub enum Work {
    /// The Benchmarks Game's binary trees.
    Trees { depth: u32 },
    /// Long-lived records, each pointing to a count. A write replaces a random record's count.
    Updates { records: usize },
    /// Cycles that are built, walked once and dropped.
    Rings { len: u64 },
    /// Objects with a destructor: each owns a `String`, and replaces the oldest of a window.
    Strings,
}

pub const WORKLOADS: [(&str, Work); 9] = [
    ("trees, depth 10", Work::Trees { depth: 10 }),
    ("trees, depth 15", Work::Trees { depth: 15 }),
    ("trees, depth 18", Work::Trees { depth: 18 }),
    ("updates, 1,000 old records", Work::Updates { records: 1000 }),
    ("updates, 50,000 old records", Work::Updates { records: 50_000 }),
    ("updates, 1M old records", Work::Updates { records: 1_000_000 }),
    ("rings of 4", Work::Rings { len: 4 }),
    ("rings of 1,000", Work::Rings { len: 1000 }),
    ("owned strings", Work::Strings),
];

/// The depth of each short-lived tree.
pub fn tree_depths(max: u32) -> impl Iterator<Item = u32> {
    let all_of = move |depth: u32| std::iter::repeat_n(depth, 1_usize << (max - depth + 4));
    (4..=max).step_by(2).flat_map(all_of)
}

/// One way to manage memory.
pub trait Memory {
    /// Builds and drops a tree one deeper than `kept`, keeps one of that depth while it builds and
    /// drops one of each of `depths`, and gives the count of all their nodes.
    fn trees(kept: u32, depths: impl Iterator<Item = u32>) -> u64;

    /// Adds one to the record at each index of each batch, and gives the sum of the new counts.
    fn updates(records: usize, batches: impl Iterator<Item = [usize; BATCH]>) -> u64;

    /// Builds a ring of the values below each length, and gives the sum of all the values.
    fn rings(lengths: impl Iterator<Item = u64>) -> Option<u64>;

    /// Stores `text` at each index of each batch, and gives the bytes of the strings replaced.
    fn strings(text: &str, batches: impl Iterator<Item = [usize; BATCH]>) -> u64;

    fn run(work: Work) -> Option<u64> {
        Some(match work {
            Work::Trees { depth } => Self::trees(depth, tree_depths(depth)),
            Work::Updates { records } => {
                let mut rng = Rng::with_seed(1);
                let batch = |_| std::array::from_fn(|_| rng.usize(..records));
                Self::updates(records, (0..WRITES / BATCH).map(batch))
            }
            Work::Rings { len } => Self::rings((0..RING_NODES / len).map(|_| black_box(len)))?,
            Work::Strings => {
                let batch = |batch| std::array::from_fn(|index| (batch * BATCH + index) % WINDOW);
                Self::strings(black_box("twenty bytes of text"), (0..STRINGS / BATCH).map(batch))
            }
        })
    }
}
