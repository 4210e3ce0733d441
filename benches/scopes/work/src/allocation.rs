//! Work that does little but allocate and free.

use crate::{Job, Setup, scoped};
use rustc_hash::FxHashMap;
use std::hint::black_box;

pub(crate) fn job(setup: &Setup) -> Option<Job> {
    let build: fn(usize) -> Job = match &*setup.workload {
        "boxes" => |count| scoped(move || boxes(count)),
        "blocks" => |count| with_sizes(count, 8..=263, blocks),
        "vectors" => |count| with_sizes(count, 1..=64, vectors),
        "maps" => |count| with_sizes(count, 1..=16, maps),
        "tree" => |depth| scoped(move || black_box(Tree::new(depth)).nodes()),
        "entry" => |times| {
            Box::new(move |region| {
                region.enter_and_leave(times);
                times
            })
        },
        _ => return None,
    };
    let [size] = setup.numbers();
    Some(build(size))
}

/// Draws the sizes beforehand, so that the generator is not timed.
fn with_sizes(
    count: usize,
    range: std::ops::RangeInclusive<usize>,
    work: fn(&[usize]) -> usize,
) -> Job {
    let mut random = fastrand::Rng::with_seed(1);
    let sizes = Vec::from_iter((0..count).map(|_| random.usize(range.clone())));
    scoped(move || work(&sizes))
}

/// Holds all of `values` at once, then drops them in order.
fn hold<T>(values: impl Iterator<Item = T>) -> usize {
    black_box(Vec::from_iter(values)).len()
}

pub(crate) fn boxes(count: usize) -> usize {
    hold((0..count as u64).map(|n| Box::new([n; 3])))
}

fn blocks(sizes: &[usize]) -> usize {
    hold(sizes.iter().map(|&size| {
        let mut block = Box::<[u8]>::new_uninit_slice(size);
        block[0].write(1);
        block
    }))
}

fn vectors(lengths: &[usize]) -> usize {
    hold(lengths.iter().map(|&length| {
        let mut vector = Vec::new();
        for n in 0..length as u32 {
            vector.push(n);
        }
        vector
    }))
}

fn maps(lengths: &[usize]) -> usize {
    hold(lengths.iter().map(|&length| {
        let mut map = FxHashMap::default();
        for n in 0..length as u32 {
            map.insert(n, n);
        }
        map
    }))
}

struct Tree(Option<(Box<Tree>, Box<Tree>)>);

impl Tree {
    fn new(depth: usize) -> Box<Self> {
        Box::new(Self(depth.checked_sub(1).map(|depth| (Self::new(depth), Self::new(depth)))))
    }

    fn nodes(&self) -> usize {
        1 + self.0.as_ref().map_or(0, |(left, right)| left.nodes() + right.nodes())
    }
}
