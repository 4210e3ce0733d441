//! Work that leaves an arena's memory partly alive.
//!
//! The containers are made outside the scopes, and what they hold inside.

use crate::{Job, Region, Setup};
use fastrand::Rng;
use std::collections::VecDeque;
use std::hint::black_box;

type Block = Box<[u8]>;

/// Takes the number of scopes, the steps in each, and one parameter of its own.
type Work = fn(&mut Scopes, usize) -> usize;

pub(crate) fn job(setup: &Setup) -> Option<Job> {
    let work: Work = match &*setup.workload {
        "survivors" => survivors,
        "strings" => strings,
        "lru" => lru,
        "replace" => replace,
        "growing" => growing,
        _ => return None,
    };
    let [count, steps, parameter] = setup.numbers();
    Some(Box::new(move |region| work(&mut Scopes { region, count, steps }, parameter)))
}

struct Scopes<'a> {
    region: &'a mut dyn Region,
    count: usize,
    steps: usize,
}

impl Scopes<'_> {
    /// Calls `step` for each step of each scope. Its second argument holds blocks until the scope
    /// is about to end.
    fn run(&mut self, mut step: impl FnMut(&mut Rng, &mut Vec<Block>)) {
        let mut random = Rng::with_seed(1);
        let mut temporaries = Vec::with_capacity(self.steps.min(1000));
        for _ in 0..self.count {
            self.region.run(&mut || {
                (0..self.steps).for_each(|_| step(&mut random, &mut temporaries));
                black_box(&mut temporaries).clear();
            });
        }
    }
}

/// A block that is written in full, so that it is resident.
fn filled(size: usize) -> Block {
    vec![size as u8 | 1; size].into()
}

fn small(random: &mut Rng) -> Block {
    filled(random.usize(16..=256))
}

fn checksum<'a>(blocks: impl IntoIterator<Item = &'a Block>) -> usize {
    blocks.into_iter().map(|block| block.len() + usize::from(block[0])).sum()
}

/// Keeps a share of the blocks to the end.
fn survivors(scopes: &mut Scopes, per_thousand: usize) -> usize {
    let mut kept = Vec::with_capacity(scopes.count * scopes.steps * per_thousand / 900);
    scopes.run(|random, temporaries| {
        let survives = random.usize(..1000) < per_thousand;
        if survives { &mut kept } else { temporaries }.push(small(random));
    });
    checksum(&kept)
}

/// Each scope leaves one short string among its temporaries.
fn strings(scopes: &mut Scopes, length: usize) -> usize {
    let mut kept = Vec::with_capacity(scopes.count);
    let middle = scopes.steps / 2;
    scopes.run(|random, temporaries| {
        if temporaries.len() == middle {
            kept.push("x".repeat(length));
        }
        temporaries.push(small(random));
    });
    black_box(&kept).iter().map(String::len).sum()
}

/// A cache that evicts its least recently used entry, where some keys are far hotter than others.
fn lru(scopes: &mut Scopes, capacity: usize) -> usize {
    let keys = 8 * capacity;
    let mut entries: Vec<Option<Block>> = vec![None; keys];
    // Every use is queued, and an entry goes when its last use reaches the front.
    let mut uses = VecDeque::with_capacity(4 * capacity);
    let mut queued = vec![0_u32; keys];
    let mut live = 0;
    scopes.run(|random, temporaries| {
        temporaries.push(small(random));
        let key = (random.f64().powi(3) * keys as f64) as usize;
        live += usize::from(entries[key].is_none());
        entries[key].get_or_insert_with(|| small(random));
        uses.push_back(key);
        queued[key] += 1;
        while live > capacity {
            let oldest = uses.pop_front().expect("each entry has a use");
            queued[oldest] -= 1;
            if queued[oldest] == 0 {
                entries[oldest] = None;
                live -= 1;
            }
        }
    });
    checksum(entries.iter().flatten())
}

/// Replaces random members of a large live set.
fn replace(scopes: &mut Scopes, live: usize) -> usize {
    replace_with(scopes, live, small)
}

/// The same while the sizes rise from 16 bytes to 2 KiB, so that old holes are too small.
fn growing(scopes: &mut Scopes, live: usize) -> usize {
    let (steps, mut step) = (scopes.count * scopes.steps, 0);
    replace_with(scopes, live, |random| {
        step += 1;
        filled(16 + 2016 * step / steps + random.usize(..16))
    })
}

fn replace_with(scopes: &mut Scopes, live: usize, mut new: impl FnMut(&mut Rng) -> Block) -> usize {
    let mut slots = vec![None; live];
    scopes.run(|random, _| slots[random.usize(..live)] = Some(new(random)));
    checksum(slots.iter().flatten())
}
