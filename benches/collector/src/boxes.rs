//! The workloads on `Box`, with as many objects as the collectors make.

use std::mem;

use crate::work::{BATCH, Memory, WINDOW};

struct Tree(Option<(Box<Tree>, Box<Tree>)>);

fn tree(depth: u32) -> Box<Tree> {
    Box::new(Tree((depth > 0).then(|| (tree(depth - 1), tree(depth - 1)))))
}

fn count(tree: &Tree) -> u64 {
    1 + tree.0.as_ref().map_or(0, |(left, right)| count(left) + count(right))
}

pub struct Boxes;

impl Memory for Boxes {
    fn trees(kept: u32, depths: impl Iterator<Item = u32>) -> u64 {
        let stretch = count(&tree(kept + 1));
        let kept = tree(kept);
        stretch + depths.map(|depth| count(&tree(depth))).sum::<u64>() + count(&kept)
    }

    fn updates(records: usize, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let mut table = Vec::from_iter((0..records).map(|_| Box::new(Box::new(0))));
        let mut sum = 0;
        for batch in batches {
            for index in batch {
                let count = **table[index] + 1;
                *table[index] = count.into();
                sum += count;
            }
        }
        sum
    }

    fn rings(_: impl Iterator<Item = u64>) -> Option<u64> {
        None
    }

    fn strings(text: &str, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let mut window = vec![Box::new(String::new()); WINDOW];
        let mut sum = 0;
        for batch in batches {
            for index in batch {
                sum += mem::replace(&mut window[index], Box::new(text.to_owned())).len() as u64;
            }
        }
        sum
    }
}
