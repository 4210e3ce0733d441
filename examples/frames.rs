//! A frame loop whose parallel work uses temp memory, which is reset after each frame.
//!
//! ```sh
//! cargo run --release --features rayon --example frames
//! ```
//!
//! Birds turn away from the heading of their neighbours. Each frame builds a grid and a list of
//! neighbours for each bird, in ordinary collections, and the table shows that none of it is left.

use std::collections::HashMap;

use rayon::prelude::*;
use tacit_alloc::rayon::ParallelIteratorExt;
use tacit_alloc::{Implicit, Temp, context, statistics, with_allocator};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

const BIRDS: usize = 5_000;
const FRAMES: u32 = 600;
/// The sky is a square of this many cells a side, and wraps around.
const CELLS: i32 = 64;

#[derive(Clone, Copy)]
struct Bird {
    x: f32,
    y: f32,
    heading: f32,
}

type Grid = HashMap<(i32, i32), Vec<Bird>>;

impl Bird {
    fn cell(&self, right: i32, down: i32) -> (i32, i32) {
        ((self.x as i32 + right).rem_euclid(CELLS), (self.y as i32 + down).rem_euclid(CELLS))
    }

    fn neighbours<'a>(&self, grid: &'a Grid) -> Vec<&'a Bird> {
        let cells = (-1..=1).flat_map(|right| (-1..=1).map(move |down| self.cell(right, down)));
        cells.filter_map(|cell| grid.get(&cell)).flatten().collect()
    }

    fn fly(&mut self, neighbours: &[&Bird]) {
        let trend: f32 = neighbours.iter().map(|other| (other.heading - self.heading).sin()).sum();
        self.heading -= 0.1 * trend / neighbours.len() as f32;
        self.x = (self.x + 0.2 * self.heading.cos()).rem_euclid(CELLS as f32);
        self.y = (self.y + 0.2 * self.heading.sin()).rem_euclid(CELLS as f32);
    }
}

/// Moves the flock, and says how many bytes of temp memory were live at the end of that.
fn step(flock: &mut [Bird]) -> usize {
    let mut grid = Grid::new();
    for bird in &*flock {
        grid.entry(bird.cell(0, 0)).or_default().push(*bird);
    }
    // The workers allocate from the caller's allocator, each with a cursor of its own.
    let neighbours: Vec<_> =
        flock.par_iter().map(|bird| bird.neighbours(&grid)).in_current_context().collect();
    flock.iter_mut().zip(&neighbours).for_each(|(bird, neighbours)| bird.fly(neighbours));
    statistics().live
}

fn main() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut up_to = |most: f32| random.f32() * most;
    let mut flock = Vec::from_iter((0..BIRDS).map(|_| Bird {
        x: up_to(CELLS as f32),
        y: up_to(CELLS as f32),
        heading: up_to(std::f32::consts::TAU),
    }));

    println!("frame  live in the frame  survivors  live after reset  footprint");
    for frame in 1..=FRAMES {
        let in_frame = with_allocator!(Temp, { step(&mut flock) });
        let survivors = context::reset_temp().blocks;
        assert_eq!(survivors, 0, "a frame left something behind");

        if frame == 1 || frame % 60 == 0 {
            let after = statistics();
            let [in_frame, live, footprint] = [in_frame, after.live, after.pinned + after.cached]
                .map(|bytes| bytes.div_ceil(1024));
            println!("{frame:5} {in_frame:14} KiB {survivors:10} {live:13} KiB {footprint:6} KiB");
        }
    }
}
