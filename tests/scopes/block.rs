//! A block that checks its own bytes.

use std::alloc::{self, Layout};
use std::hint::black_box;
use std::ptr::NonNull;

use fastrand::Rng;

/// A block from the global allocator, filled with a pattern of its own.
pub struct Block {
    pub start: NonNull<u8>,
    pub layout: Layout,
    seed: u8,
}

// SAFETY: it owns its memory, like a `Box`.
unsafe impl Send for Block {}

fn random_size(random: &mut Rng) -> usize {
    match random.u32(..200) {
        0 => random.usize(1..100_000),
        1..10 => random.usize(1..4000),
        _ => random.usize(1..200),
    }
}

impl Block {
    pub fn new(random: &mut Rng) -> Self {
        let align = 1 << if random.u32(..8) == 0 { random.u32(..11) } else { random.u32(..4) };
        let layout = Layout::from_size_align(random_size(random), align).unwrap();
        let zeroed = random.u32(..8) == 0;
        // SAFETY: the size is not zero.
        let start =
            unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
        let mut block = Self { start: NonNull::new(black_box(start)).unwrap(), layout, seed: 0 };
        if zeroed {
            block.check(layout.size());
        }
        block.fill(random);
        block
    }

    fn fill(&mut self, random: &mut Rng) {
        assert!(self.start.addr().get().is_multiple_of(self.layout.align()));
        self.seed = random.u8(1..);
        // SAFETY: the block has that size.
        unsafe { self.start.write_bytes(self.seed, self.layout.size()) };
    }

    fn check(&self, len: usize) {
        // SAFETY: that much of the block is initialised.
        let bytes = unsafe { std::slice::from_raw_parts(self.start.as_ptr(), len) };
        assert!(bytes[0] == self.seed && bytes[1..] == bytes[..len - 1], "a live block changed");
    }

    pub fn resize(&mut self, random: &mut Rng) {
        let (old, size) = (self.layout, random_size(random));
        self.check(old.size());
        // SAFETY: the block has the old layout, and the new size is small and not zero.
        let start = unsafe { alloc::realloc(self.start.as_ptr(), old, size) };
        self.start = NonNull::new(black_box(start)).unwrap();
        self.layout = Layout::from_size_align(size, old.align()).unwrap();
        self.check(size.min(old.size()));
        self.fill(random);
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        self.check(self.layout.size());
        // SAFETY: the block has this layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) };
    }
}
