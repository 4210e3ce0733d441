//! Patterns of allocation. Each writes to every block and frees all that it allocates.

use std::alloc::Layout;
use std::hint::black_box;
use std::ptr::NonNull;

use fastrand::Rng;
use harness::Contender;
use tacit_alloc::{Allocator, Box};

pub trait Work: Clone + 'static {
    /// The allocations, each with its free, in one run.
    fn operations(&self) -> usize;

    fn run(&mut self, allocator: &impl Allocator);

    /// The allocator is opaque to each run, so its state is in memory as it is in a program.
    fn contender(&self, name: &str, allocator: impl Allocator + 'static) -> Contender<'static> {
        let mut work = self.clone();
        // A `RollbackStack` takes two runs to learn what to keep, and every contender gets them.
        (0..2).for_each(|_| work.run(&allocator));
        Contender::new(name, move || work.run(black_box(&allocator)))
    }
}

/// The sizes of a pattern's blocks.
pub trait Sizes: Clone + 'static {
    const ALIGN: usize = 8;

    fn get(&self, index: usize) -> usize;

    #[inline(always)]
    fn layout(&self, index: usize) -> Layout {
        // SAFETY: the alignment is a power of two, and every size is small.
        unsafe { Layout::from_size_align_unchecked(self.get(index), Self::ALIGN) }
    }

    #[inline(always)]
    fn allocate(&self, index: usize, allocator: &impl Allocator) -> NonNull<u8> {
        let block = allocator.allocate(self.layout(index)).unwrap().cast::<u8>();
        // SAFETY: no block is empty.
        unsafe { block.write_volatile(1) };
        block
    }
}

/// Known to the compiler, as a `Box`'s is.
#[derive(Clone)]
pub struct Fixed<const SIZE: usize>;

impl<const SIZE: usize> Sizes for Fixed<SIZE> {
    #[inline(always)]
    fn get(&self, _: usize) -> usize {
        SIZE
    }
}

/// Known only at run time, as a `Vec`'s is, and a multiple of the alignment.
#[derive(Clone)]
pub struct Mixed<const ALIGN: usize>([u16; 1024]);

impl<const ALIGN: usize> Mixed<ALIGN> {
    pub fn up_to(largest: u16) -> Self {
        let mut rng = Rng::with_seed(1);
        Self(std::array::from_fn(|_| rng.u16(1..=largest).next_multiple_of(ALIGN as u16)))
    }
}

impl<const ALIGN: usize> Sizes for Mixed<ALIGN> {
    const ALIGN: usize = ALIGN;

    #[inline(always)]
    fn get(&self, index: usize) -> usize {
        self.0[index % 1024].into()
    }
}

/// Allocates a batch, then frees it in a given order.
#[derive(Clone)]
pub struct Batch<S> {
    sizes: S,
    blocks: Vec<NonNull<u8>>,
    order: Vec<u32>,
}

impl<S> Batch<S> {
    pub fn oldest_first(count: u32, sizes: S) -> Self {
        Self {
            sizes,
            blocks: vec![NonNull::dangling(); count as usize],
            order: (0..count).collect(),
        }
    }

    pub fn newest_first(count: u32, sizes: S) -> Self {
        let mut batch = Self::oldest_first(count, sizes);
        batch.order.reverse();
        batch
    }

    pub fn shuffled(count: u32, sizes: S) -> Self {
        let mut batch = Self::oldest_first(count, sizes);
        Rng::with_seed(2).shuffle(&mut batch.order);
        batch
    }
}

impl<S: Sizes> Work for Batch<S> {
    fn operations(&self) -> usize {
        self.blocks.len()
    }

    #[inline(never)]
    fn run(&mut self, allocator: &impl Allocator) {
        let blocks = &mut self.blocks[..];
        for (index, block) in blocks.iter_mut().enumerate() {
            *block = self.sizes.allocate(index, allocator);
        }
        for index in self.order.iter().map(|&index| index as usize) {
            // SAFETY: the order has each index once, and that block has this layout.
            unsafe { allocator.deallocate(*blocks.get_unchecked(index), self.sizes.layout(index)) }
        }
    }
}

/// Keeps a number of blocks live, and replaces the oldest again and again.
#[derive(Clone)]
pub struct Queue<S> {
    sizes: S,
    blocks: Vec<NonNull<u8>>,
}

impl<S> Queue<S> {
    pub fn new(live: usize, sizes: S) -> Self {
        Self { sizes, blocks: vec![NonNull::dangling(); live] }
    }
}

impl<S: Sizes> Work for Queue<S> {
    /// Enough to go round each ring several times.
    fn operations(&self) -> usize {
        self.blocks.len() * (20_000 / self.blocks.len()).max(20)
    }

    #[inline(never)]
    fn run(&mut self, allocator: &impl Allocator) {
        let (live, operations) = (self.blocks.len(), self.operations());
        let (sizes, blocks) = (&self.sizes, &mut self.blocks[..]);
        for (index, block) in blocks.iter_mut().enumerate() {
            *block = sizes.allocate(index, allocator);
        }
        for first in (live..operations).step_by(live) {
            for (block, index) in blocks.iter_mut().zip(first..) {
                // SAFETY: this slot was filled one round ago.
                unsafe { allocator.deallocate(*block, sizes.layout(index - live)) };
                *block = sizes.allocate(index, allocator);
            }
        }
        for (block, index) in blocks.iter().zip(operations - live..) {
            // SAFETY: this slot was filled in the last round.
            unsafe { allocator.deallocate(*block, sizes.layout(index)) };
        }
    }
}

/// A `Box` that is dropped before the next is made.
#[derive(Clone)]
pub struct OneAtATime;

impl Work for OneAtATime {
    fn operations(&self) -> usize {
        1000
    }

    #[inline(never)]
    fn run(&mut self, allocator: &impl Allocator) {
        for n in 0..1000_usize {
            black_box(&*Box::new_in([n; 3], allocator));
        }
    }
}

/// A binary recursion of this depth, in which each call holds a `Box` and a `Vec`.
#[derive(Clone)]
pub struct Recursion(pub usize);

impl Recursion {
    #[inline(never)]
    fn descend(depth: usize, allocator: &impl Allocator) {
        let node = Box::new_in([depth; 3], allocator);
        let buffer = tacit_alloc::Vec::<u32, _>::with_capacity_in(4 * depth, allocator);
        black_box((&*node, buffer.as_ptr()));
        if depth > 1 {
            Self::descend(depth - 1, allocator);
            Self::descend(depth - 1, allocator);
        }
    }
}

impl Work for Recursion {
    fn operations(&self) -> usize {
        2 * ((1 << self.0) - 1)
    }

    fn run(&mut self, allocator: &impl Allocator) {
        Self::descend(self.0, allocator);
    }
}

/// Vectors grown by `push` to this length, one at a time.
#[derive(Clone)]
pub struct Growth(pub u32);

impl Work for Growth {
    fn operations(&self) -> usize {
        100
    }

    #[inline(never)]
    fn run(&mut self, allocator: &impl Allocator) {
        for _ in 0..100 {
            let mut numbers = tacit_alloc::Vec::new_in(allocator);
            (0..self.0).for_each(|n| numbers.push(n));
            black_box(numbers.as_ptr());
        }
    }
}
