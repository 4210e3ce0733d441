//! Minor pauses with the default nursery, as the old data grows.

use std::time::Duration;

use fastrand::Rng;
use harness::{Options, Table};
use tacit_alloc::gc::{Collector, Gc, GcCell, GcVec, Mutator, Root, Trace};

const OLD_DATA: [(&str, usize); 3] =
    [("10 MB", 10_000_000), ("100 MB", 100_000_000), ("1 GB", 1_000_000_000)];
/// A node and its place in the table.
const RECORD_SIZE: usize = 40;

#[derive(Trace)]
struct Node<'gc> {
    value: usize,
    next: GcCell<'gc, Option<Gc<'gc, Node<'gc>>>>,
}

type Old<'gc> = GcVec<'gc, Gc<'gc, Node<'gc>>>;

/// Allocates up to a hundred nodes, and gives a list to keep for the next 1,000 steps.
type Step = for<'gc> fn(Mutator<'gc>, &Old<'gc>, &mut Rng) -> Option<Gc<'gc, Node<'gc>>>;

const STEPS: [(&str, Step); 4] = [
    ("2% survive", |m, _, _| {
        std::hint::black_box(list(m, 98));
        list(m, 2)
    }),
    ("all survive", |m, _, _| list(m, 100)),
    ("writes to old objects", |m, old, rng| {
        let old = old.borrow();
        (0..100).for_each(|_| old[rng.usize(..old.len())].next.set(m, list(m, 1)));
        None
    }),
    ("writes to an old vector", |m, old, rng| {
        let len = old.borrow().len();
        (0..100).for_each(|_| _ = old.replace(m, rng.usize(..len), list(m, 1).unwrap()));
        None
    }),
];

fn list(m: Mutator<'_>, len: usize) -> Option<Gc<'_, Node<'_>>> {
    (0..len).fold(None, |next, value| Some(m.alloc(Node { value, next: GcCell::new(next) })))
}

pub fn report(options: &Options) {
    let mut medians = Table::times("Minor pause, median", options);
    let mut tails = Table::times("Minor pause, 99th percentile", options);
    let mut worst = Table::times("Minor pause, longest", options);
    let mut fulls = Table::times("Full pause", options);
    for (column, bytes) in OLD_DATA {
        if !options.selects_row("Pauses", column) {
            continue;
        }
        let mut collector = Collector::new();
        let old: Root![Old<'_>] = collector.mutate(|m| {
            m.root(m.alloc((0..bytes / RECORD_SIZE).flat_map(|_| list(m, 1)).collect()))
        });
        collector.collect_full();
        fulls.record("all is live", column, collector.stats().full.last.as_secs_f64());
        for (row, step) in STEPS {
            let count = if options.quick { 200 } else { 1000 };
            let mut pauses = minor_pauses(&mut collector, &old, step, count);
            pauses.sort();
            medians.record(row, column, pauses[count / 2].as_secs_f64());
            tails.record(row, column, pauses[count * 99 / 100].as_secs_f64());
            worst.record(row, column, pauses[count - 1].as_secs_f64());
        }
    }
    print!("{medians}{tails}{worst}{fulls}");
}

fn minor_pauses(
    collector: &mut Collector,
    old: &Root![Old<'_>],
    step: Step,
    count: usize,
) -> Vec<Duration> {
    let mut kept = vec![None::<Root![Node<'_>]>; 1000];
    let (mut rng, mut pauses) = (Rng::with_seed(1), Vec::new());
    let mut seen = collector.stats().minor.count;
    for turn in (0..kept.len()).cycle() {
        kept[turn] = collector.mutate(|m| step(m, &old.get(m), &mut rng).map(|list| m.root(list)));
        let minor = collector.stats().minor;
        if minor.count > seen {
            seen = minor.count;
            pauses.push(minor.last);
        }
        if pauses.len() == count {
            break;
        }
    }
    pauses
}
