//! Threads that trade blocks, arenas and captures, with every byte checked. `.ci/sanitizers` runs
//! this under ThreadSanitizer.

use std::sync::Mutex;

use fastrand::Rng;
use tacit_alloc::context::{self, Context};
use tacit_alloc::{Arena, Heap, Temp, temp_guard, with_allocator};

use crate::block::Block;

const THREADS: u64 = 4;
/// Each round has new threads, so what the last ones left is orphaned.
const ROUNDS: u64 = 8;
const SCOPES: usize = 150;

/// Places where threads swap things. There are many, so that their locks order little.
struct Shelf<T>(Vec<Mutex<Option<T>>>);

impl<T> Shelf<T> {
    fn new(len: usize) -> Self {
        Self((0..len).map(|_| Mutex::new(None)).collect())
    }

    fn swap(&self, random: &mut Rng, new: Option<T>) -> Option<T> {
        std::mem::replace(&mut self.0[random.usize(..self.0.len())].lock().unwrap(), new)
    }
}

struct Market {
    passing: Shelf<Block>,
    /// Enough long-lived blocks, thinly spread, that their chunks have to be swept.
    lasting: Shelf<Block>,
    arenas: Shelf<Arena>,
    captures: Shelf<Context>,
}

impl Market {
    fn work(&self, random: &mut Rng) {
        let mut own = [(); 32].map(|()| None);
        for _ in 0..random.usize(..400) {
            let block = Block::new(random);
            let mut other = match random.u8(..20) {
                0 => self.lasting.swap(random, Some(block)),
                1..5 => self.passing.swap(random, Some(block)),
                _ => own[random.usize(..32)].replace(block),
            };
            if let Some(other) = other.as_mut().filter(|_| random.u8(..8) == 0) {
                other.resize(random);
            }
        }
    }

    fn scope(&self, random: &mut Rng) {
        match random.u8(..7) {
            0 => with_allocator!(&Arena::new(), { self.work(random) }),
            1 => with_allocator!(Heap, { self.work(random) }),
            2 => temp_guard!({ with_allocator!(Temp, { self.work(random) }) }),
            3 => with_allocator!(Temp, {
                self.captures.swap(random, Some(context::capture()));
                self.work(random);
                context::reset_temp();
            }),
            4 => match self.captures.swap(random, None) {
                Some(captured) => {
                    self.captures.swap(random, Some(captured.clone()));
                    captured.enter(|| self.work(random));
                }
                None => self.work(random),
            },
            _ => self.borrow_arena(random),
        }
    }

    fn borrow_arena(&self, random: &mut Rng) {
        let found = self.arenas.swap(random, None);
        let mut arena = found.unwrap_or_else(|| Arena::with_capacity(random.usize(..2) * 100_000));
        with_allocator!(&arena, {
            self.captures.swap(random, Some(context::capture()));
            self.work(random);
        });
        if random.bool() {
            arena.reset();
        }
        self.arenas.swap(random, Some(arena));
    }
}

#[test]
fn blocks_keep_their_bytes_among_threads_that_come_and_go() {
    let market = Market {
        passing: Shelf::new(256),
        lasting: Shelf::new(30_000),
        arenas: Shelf::new(6),
        captures: Shelf::new(4),
    };
    for round in 0..ROUNDS {
        std::thread::scope(|threads| {
            for thread in 0..THREADS {
                let (market, mut random) = (&market, Rng::with_seed(round * THREADS + thread));
                threads.spawn(move || (0..SCOPES).for_each(|_| market.scope(&mut random)));
            }
        });
    }
}
