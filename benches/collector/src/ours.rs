//! The workloads on our collector, with its default settings.

use tacit_alloc::gc::{Collector, Gc, GcCell, Mutator, Root, Trace};

use crate::work::{BATCH, Memory, WINDOW};

#[derive(Trace)]
pub struct Tree<'gc>(Option<(Gc<'gc, Tree<'gc>>, Gc<'gc, Tree<'gc>>)>);

pub fn tree(m: Mutator<'_>, depth: u32) -> Gc<'_, Tree<'_>> {
    m.alloc(Tree((depth > 0).then(|| (tree(m, depth - 1), tree(m, depth - 1)))))
}

pub fn count(tree: &Tree) -> u64 {
    1 + tree.0.as_ref().map_or(0, |(left, right)| count(left) + count(right))
}

#[derive(Trace)]
struct Link<'gc>(u64, GcCell<'gc, Option<Gc<'gc, Link<'gc>>>>);

type Slot<'gc, T> = Gc<'gc, GcCell<'gc, Gc<'gc, T>>>;

pub struct Ours;

impl Memory for Ours {
    fn trees(kept: u32, depths: impl Iterator<Item = u32>) -> u64 {
        let mut collector = Collector::new();
        let mut sum = collector.mutate(|m| count(&tree(m, kept + 1)));
        let kept: Root![Tree<'_>] = collector.mutate(|m| m.root(tree(m, kept)));
        sum += depths.map(|depth| collector.mutate(|m| count(&tree(m, depth)))).sum::<u64>();
        sum + collector.mutate(|m| count(&kept.get(m)))
    }

    fn updates(records: usize, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let mut collector = Collector::new();
        let table: Root![[Slot<'_, u64>]] = collector
            .mutate(|m| m.root(m.alloc_slice_with(records, |_| m.alloc(GcCell::new(m.alloc(0))))));
        let mut sum = 0;
        for batch in batches {
            collector.mutate(|m| {
                let table = table.get(m);
                for index in batch {
                    let count = *table[index].get() + 1;
                    table[index].set(m, m.alloc(count));
                    sum += count;
                }
            });
        }
        sum
    }

    fn rings(lengths: impl Iterator<Item = u64>) -> Option<u64> {
        let mut collector = Collector::new();
        let ring = |m: Mutator, len| {
            let first = m.alloc(Link(0, GcCell::new(None)));
            let last = (1..len).fold(first, |next, n| m.alloc(Link(n, GcCell::new(Some(next)))));
            first.1.set(m, Some(last));
            (0..len).fold((0, first), |(sum, at), _| (sum + at.0, at.1.get().unwrap())).0
        };
        Some(lengths.map(|len| collector.mutate(|m| ring(m, len))).sum())
    }

    fn strings(text: &str, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let mut collector = Collector::new();
        let window: Root![[GcCell<'_, Gc<'_, String>>]] = collector
            .mutate(|m| m.root(m.alloc_slice_with(WINDOW, |_| m.alloc(String::new()).into())));
        let mut sum = 0;
        for batch in batches {
            collector.mutate(|m| {
                let window = window.get(m);
                for index in batch {
                    sum += window[index].replace(m, m.alloc(text.to_owned())).len() as u64;
                }
            });
        }
        sum
    }
}
