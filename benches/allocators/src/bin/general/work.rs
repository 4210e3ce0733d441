//! The workloads. Each writes to every block that it gets, and frees all of them in the end.

use std::alloc::Layout;
use std::hint::black_box;
use std::time::Instant;

use fastrand::Rng;
use harness::Contender;

use crate::subjects::{Block, Subject};

/// Too long for the branch predictor to learn.
const STEPS: usize = 1 << 16;

pub type Sizes = fn(&mut Rng) -> u32;

pub trait Work {
    /// The allocations in one iteration.
    fn operations(&self) -> usize;

    fn contender<'a>(&'a self, name: &str, subject: impl Subject + 'a) -> Contender<'a>;
}

#[inline(always)]
fn layout(size: u32) -> Layout {
    Layout::from_size_align(size as usize, 8).expect("a size is under 2 GiB")
}

#[inline(always)]
fn written(block: Option<Block>) -> Block {
    let block = block.expect("the heap is large enough");
    // SAFETY: no block is empty.
    unsafe { block.write_volatile(1) };
    block
}

/// Keeps some blocks live, and at each step replaces a random one with one of a random size.
pub struct Churn {
    first: Vec<u32>,
    steps: Vec<(u32, u32)>,
}

impl Churn {
    pub fn new(live: u32, sizes: Sizes) -> Self {
        let rng = &mut Rng::with_seed(1);
        let first = (0..live).map(|_| sizes(rng)).collect();
        let count = STEPS.max(2 * live as usize);
        Self { first, steps: (0..count).map(|_| (rng.u32(..live), sizes(rng))).collect() }
    }
}

struct Live<S: Subject>(S, Vec<(Block, u32)>);

impl<S: Subject> Drop for Live<S> {
    fn drop(&mut self) {
        // SAFETY: the blocks are live.
        self.1.iter().for_each(|&(block, size)| unsafe { self.0.free(block, layout(size)) });
    }
}

impl Work for Churn {
    fn operations(&self) -> usize {
        self.steps.len()
    }

    fn contender<'a>(&'a self, name: &str, mut subject: impl Subject + 'a) -> Contender<'a> {
        let blocks = self.first.iter().map(|&size| (written(subject.allocate(layout(size))), size));
        let blocks = blocks.collect();
        let mut live = Live(subject, blocks);
        Contender::new(name, move || {
            let Live(subject, blocks) = black_box(&mut live);
            let blocks = blocks.as_mut_slice();
            for &(index, size) in &self.steps {
                let slot = &mut blocks[index as usize];
                // SAFETY: the block is live.
                unsafe { subject.free(slot.0, layout(slot.1)) };
                // As in a program, unknown code runs between the calls, so they cannot be fused.
                black_box(());
                *slot = (written(subject.allocate(layout(size))), size);
            }
        })
    }
}

/// Allocates a number of blocks, then frees them all.
pub struct Batch {
    sizes: Vec<u32>,
    frees: Vec<u32>,
}

impl Batch {
    pub fn in_order(count: u32, sizes: Sizes) -> Self {
        let rng = &mut Rng::with_seed(2);
        Self { sizes: (0..count).map(|_| sizes(rng)).collect(), frees: (0..count).collect() }
    }

    pub fn shuffled(count: u32, sizes: Sizes) -> Self {
        let mut batch = Self::in_order(count, sizes);
        Rng::with_seed(3).shuffle(&mut batch.frees);
        batch
    }
}

impl Work for Batch {
    fn operations(&self) -> usize {
        self.sizes.len()
    }

    fn contender<'a>(&'a self, name: &str, mut subject: impl Subject + 'a) -> Contender<'a> {
        let mut blocks = vec![Block::dangling(); self.sizes.len()];
        Contender::new(name, move || {
            let (subject, blocks) = (black_box(&mut subject), blocks.as_mut_slice());
            let sizes = &self.sizes[..blocks.len()];
            for (block, &size) in blocks.iter_mut().zip(sizes) {
                *block = written(subject.allocate(layout(size)));
            }
            for &index in black_box(&self.frees) {
                // SAFETY: each block is freed once.
                unsafe { subject.free(blocks[index as usize], layout(sizes[index as usize])) };
            }
        })
    }
}

/// Builds a full binary tree of this depth, and frees it.
pub struct Tree(pub u32);

type Children = Option<[Block; 2]>;

fn build(subject: &mut impl Subject, depth: u32) -> Block {
    let children = depth.checked_sub(1).map(|depth| [build(subject, depth), build(subject, depth)]);
    let node = subject.allocate(Layout::new::<Children>()).expect("the heap is large enough");
    // SAFETY: the block is new and has that layout.
    unsafe { node.cast().write(children) };
    node
}

unsafe fn fell(subject: &mut impl Subject, node: Block) {
    // SAFETY: `build` made the node, which only its parent points to.
    unsafe {
        if let Some([left, right]) = node.cast::<Children>().read() {
            fell(subject, left);
            fell(subject, right);
        }
        subject.free(node, Layout::new::<Children>());
    }
}

impl Work for Tree {
    fn operations(&self) -> usize {
        (2 << self.0) - 1
    }

    fn contender<'a>(&'a self, name: &str, mut subject: impl Subject + 'a) -> Contender<'a> {
        Contender::new(name, move || {
            let root = black_box(build(&mut subject, self.0));
            // SAFETY: the tree was just built.
            unsafe { fell(&mut subject, root) }
        })
    }
}

/// Doubles each of 200 blocks from 32 bytes to this size, as a vector does, then frees them.
pub struct Growth(pub u32);

impl Work for Growth {
    fn operations(&self) -> usize {
        200 * (self.0 / 16).ilog2() as usize
    }

    fn contender<'a>(&'a self, name: &str, mut subject: impl Subject + 'a) -> Contender<'a> {
        Contender::self_timed(name, move |iterations| {
            let (subject, start) = (black_box(&mut subject), Instant::now());
            for _ in 0..iterations {
                let blocks = [(); 200].map(|()| {
                    let (mut block, mut size) = (written(subject.allocate(layout(32))), 32);
                    while size < self.0 {
                        // SAFETY: the block is live and has `size` bytes.
                        block = written(unsafe {
                            subject.resize(block, layout(size), layout(size * 2))
                        });
                        size *= 2;
                    }
                    block
                });
                // SAFETY: each block has reached the full size.
                blocks.into_iter().for_each(|block| unsafe { subject.free(block, layout(self.0)) });
            }
            start.elapsed()
        })
    }
}

/// The bytes in live blocks when a request first fails, in a random mix of five allocations to
/// three frees and two resizes. The blocks are left allocated.
pub fn live_at_first_failure(mut subject: impl Subject, sizes: Sizes, seed: u64) -> usize {
    let (rng, mut live) = (&mut Rng::with_seed(seed), Vec::<(Block, u32)>::new());
    loop {
        let (size, index) = (sizes(rng), rng.usize(..live.len().max(1)));
        let (block, old) = match rng.u8(..10) {
            step if step < 5 || live.is_empty() => (subject.allocate(layout(size)), 0),
            step => {
                let (block, old) = live.swap_remove(index);
                if step < 8 {
                    // SAFETY: the block was live.
                    unsafe { subject.free(block, layout(old)) };
                    continue;
                }
                // SAFETY: the block was live.
                (unsafe { subject.resize(block, layout(old), layout(size)) }, old)
            }
        };
        match block {
            Some(block) => live.push((block, size)),
            None => {
                return live.iter().map(|&(_, size)| size as usize).sum::<usize>() + old as usize;
            }
        }
    }
}
