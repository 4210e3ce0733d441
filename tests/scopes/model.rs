//! Random mixes of every operation, with every byte and every count of survivors checked.

use fastrand::Rng;
use tacit_alloc::{Arena, Heap, Temp, context, temp_guard, with_allocator};

pub use crate::block::Block;

/// A live block, and the arena whose next reset must count it.
struct Live {
    block: Block,
    counted_by: Option<usize>,
}

struct Model {
    random: Rng,
    live: Vec<Live>,
    most_live: usize,
    steps_left: usize,
}

impl Model {
    /// Runs `f`, and says whether the arena `current` served a block in it.
    fn serving<R>(
        arenas: &[Arena],
        current: Option<usize>,
        f: impl FnOnce() -> R,
    ) -> (R, Option<usize>) {
        let served = || current.map(|index| arenas[index].stats().allocations);
        let before = served();
        let result = f();
        (result, current.filter(|_| served() != before))
    }

    fn step(&mut self, arenas: &[Arena], current: Option<usize>, depth: usize) {
        let random = &mut self.random;
        // Young blocks die most, and a few live long.
        let back = if random.bool() { random.usize(..4) } else { random.usize(..self.most_live) };
        let index = self.live.len().checked_sub(1 + back);
        match (random.u32(..100), index) {
            (0..3, _) if depth < 40 => self.nest(arenas, current, depth + 1),
            (3..15, Some(index)) => {
                let live = &mut self.live[index];
                let start = live.block.start;
                let ((), server) = Self::serving(arenas, current, || live.block.resize(random));
                if live.block.start != start {
                    live.counted_by = server;
                }
            }
            (15..50, Some(index)) => drop(self.live.swap_remove(index)),
            _ => {
                if self.live.len() == self.most_live {
                    self.live.swap_remove(random.usize(..self.most_live));
                }
                let (block, counted_by) = Self::serving(arenas, current, || Block::new(random));
                self.live.push(Live { block, counted_by });
            }
        }
    }

    fn steps(&mut self, arenas: &[Arena], current: Option<usize>, depth: usize) {
        let most = if depth == 1 { 2000 } else { 50 };
        for _ in 0..self.random.usize(..most) {
            let Some(left) = self.steps_left.checked_sub(1) else { return };
            self.steps_left = left;
            self.step(arenas, current, depth);
        }
    }

    fn nest(&mut self, arenas: &[Arena], current: Option<usize>, depth: usize) {
        match self.random.u32(..9) {
            0 => with_allocator!(Heap, { self.steps(arenas, None, depth) }),
            1 => with_allocator!(Temp, { self.steps(arenas, None, depth) }),
            2 => with_allocator!(&Arena::new(), { self.steps(arenas, None, depth) }),
            3 => temp_guard!(|temp| {
                let text = temp.alloc_str("lent by the guard");
                self.steps(arenas, current, depth);
                assert_eq!(text, "lent by the guard");
            }),
            4 => with_allocator!(Temp, {
                context::reset_temp();
                context::outer(|| self.steps(arenas, current, depth));
            }),
            _ => {
                let index = self.random.usize(..arenas.len());
                with_allocator!(&arenas[index], { self.steps(arenas, Some(index), depth) });
            }
        }
    }

    fn reset(&mut self, arena: &mut Arena, index: usize) {
        let (mut blocks, mut bytes) = (0, 0);
        for live in self.live.iter_mut().filter(|live| live.counted_by == Some(index)) {
            live.counted_by = None;
            blocks += 1;
            bytes += live.block.layout.size().next_multiple_of(8);
        }
        let survivors = arena.reset();
        assert_eq!((survivors.blocks, survivors.bytes), (blocks, bytes));
    }
}

fn run(seed: u64, most_live: usize, steps: usize) {
    let live = Vec::with_capacity(most_live);
    let mut model = Model { random: Rng::with_seed(seed), live, most_live, steps_left: steps };
    let mut arenas = [Arena::new(), Arena::new(), Arena::with_capacity(200_000)];
    while model.steps_left > 0 {
        model.nest(&arenas, None, 1);
        let index = model.random.usize(..arenas.len());
        match model.random.u32(..20) {
            0..4 => model.reset(&mut arenas[index], index),
            4 => {
                model.reset(&mut arenas[index], index);
                arenas[index] = Arena::new();
            }
            _ => {}
        }
    }
}

#[test]
fn few_live_blocks_keep_their_bytes_and_are_counted() {
    for seed in 0..20 {
        run(seed, 50, 20_000);
    }
}

/// Enough survivors that chunks are swept and adopted.
#[test]
fn many_live_blocks_keep_their_bytes_and_are_counted() {
    run(100, 30_000, 1_000_000);
}
