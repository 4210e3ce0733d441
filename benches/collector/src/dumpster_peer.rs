//! The workloads on dumpster's single-threaded collector, with its default settings.

use std::cell::RefCell;
use std::mem;

use dumpster::Trace;
use dumpster::unsync::{Gc, collect};

use crate::work::{BATCH, Memory, WINDOW};

#[derive(Trace)]
struct Tree(Option<(Gc<Tree>, Gc<Tree>)>);

fn tree(depth: u32) -> Gc<Tree> {
    Gc::new(Tree((depth > 0).then(|| (tree(depth - 1), tree(depth - 1)))))
}

fn count(tree: &Tree) -> u64 {
    1 + tree.0.as_ref().map_or(0, |(left, right)| count(left) + count(right))
}

#[derive(Trace)]
struct Link(u64, RefCell<Option<Gc<Link>>>);

fn sum_from(link: &Link, len: u64) -> u64 {
    if len == 0 { 0 } else { link.0 + sum_from(link.1.borrow().as_ref().unwrap(), len - 1) }
}

pub struct Dumpster;

impl Memory for Dumpster {
    fn trees(kept: u32, depths: impl Iterator<Item = u32>) -> u64 {
        let stretch = count(&tree(kept + 1));
        let kept = tree(kept);
        stretch + depths.map(|depth| count(&tree(depth))).sum::<u64>() + count(&kept)
    }

    fn updates(records: usize, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let table = Vec::from_iter((0..records).map(|_| Gc::new(RefCell::new(Gc::new(0)))));
        let mut sum = 0;
        for batch in batches {
            for index in batch {
                let count = **table[index].borrow() + 1;
                table[index].replace(Gc::new(count));
                sum += count;
            }
        }
        sum
    }

    fn rings(lengths: impl Iterator<Item = u64>) -> Option<u64> {
        let link = |value, next| Gc::new(Link(value, RefCell::new(next)));
        let ring = |len| {
            let first = link(0, None);
            let last = (1..len).fold(first.clone(), |next, value| link(value, Some(next)));
            first.1.replace(Some(last));
            // Walking by reference, since dropping a pointer is what costs here.
            sum_from(&first, len)
        };
        let sum = lengths.map(ring).sum();
        collect();
        Some(sum)
    }

    fn strings(text: &str, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let mut window = Vec::from_iter((0..WINDOW).map(|_| Gc::new(String::new())));
        let mut sum = 0;
        for batch in batches {
            for index in batch {
                sum += mem::replace(&mut window[index], Gc::new(text.to_owned())).len() as u64;
            }
        }
        sum
    }
}
