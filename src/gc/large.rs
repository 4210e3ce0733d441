//! Large objects. Each has an allocation of its own, and is marked and swept instead of copied.

use core::alloc::Layout;
use core::ptr::NonNull;

use super::List;
use super::object::{MARKED, Object, Shape, WORD};
use super::space::Backing;
use crate::{Allocator, Heap};

struct Block {
    object: Object,
    start: NonNull<u8>,
    layout: Layout,
}

pub(super) struct LargeObjects {
    /// The old objects, then the young.
    blocks: List<Block>,
    first_young: usize,
    pub(super) used: usize,
    backing: Backing,
}

impl LargeObjects {
    pub(super) const fn new(backing: Backing) -> Self {
        Self { blocks: List::new_in(Heap), first_young: 0, used: 0, backing }
    }

    /// Takes a block for a young object, which the caller creates in it before the next sweep.
    pub(super) fn allocate(&mut self, shape: Shape) -> Option<NonNull<u8>> {
        let layout = Layout::from_size_align(shape.size(), WORD).ok()?;
        self.blocks.try_reserve(1).ok()?;
        let start = self.backing.allocate(layout).ok()?.cast();
        // SAFETY: the block was made for the shape.
        let object = unsafe { shape.place(start) };
        self.blocks.push(Block { object, start, layout });
        self.used += layout.size();
        Some(start)
    }

    /// Frees the young objects that are not marked, or all such. Those left are old.
    ///
    /// # Safety
    /// Nothing refers to those that it frees.
    pub(super) unsafe fn sweep(&mut self, full: bool) {
        let mut index = if full { 0 } else { self.first_young };
        while let Some(block) = self.blocks.get(index) {
            if block.object.has(MARKED) {
                block.object.lower(MARKED);
                index += 1;
            } else {
                let block = self.blocks.swap_remove(index);
                self.used -= block.layout.size();
                // SAFETY: the block came from the backing, and the caller's contract.
                unsafe { self.backing.deallocate(block.start, block.layout) };
            }
        }
        self.first_young = index;
    }
}

impl Drop for LargeObjects {
    fn drop(&mut self) {
        for block in &self.blocks {
            // SAFETY: the block came from the backing, and objects end with their collector.
            unsafe { self.backing.deallocate(block.start, block.layout) };
        }
    }
}
