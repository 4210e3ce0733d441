//! `GrowInPlace`: growth that never moves a block.

use core::alloc::Layout;
use core::ptr::NonNull;

use allocator_api2::alloc::Allocator;

/// An allocator that can try to grow a block with no risk of moving it.
///
/// `Allocator::grow` may move a block, so it is of no use for one that others point into.
///
/// ```
/// use std::alloc::Layout;
/// use tacit_alloc::{Allocator, BufferArena, GrowInPlace};
///
/// let (arena, layout) = (BufferArena::with_capacity(100), Layout::new::<u64>());
/// let block = arena.allocate(layout).unwrap().cast();
/// // SAFETY: the block is live and has this layout.
/// assert!(unsafe { arena.grow_in_place(block, layout, 100) });
/// ```
///
/// # Safety
/// After `true`, the block has the new size and its old contents, and the pointer that was
/// returned when it was allocated reaches all of it. After `false`, it is unchanged. Neither
/// touches the block's old bytes.
pub unsafe trait GrowInPlace: Allocator {
    /// Extends `block` to `new_size` bytes where it stands, or returns false.
    ///
    /// # Safety
    /// `block` is live, from this allocator, and has `layout`. `new_size` is no smaller.
    unsafe fn grow_in_place(&self, block: NonNull<u8>, layout: Layout, new_size: usize) -> bool;
}

// SAFETY: it forwards.
unsafe impl<A: GrowInPlace + ?Sized> GrowInPlace for &A {
    unsafe fn grow_in_place(&self, block: NonNull<u8>, layout: Layout, new_size: usize) -> bool {
        // SAFETY: the caller's contract.
        unsafe { A::grow_in_place(self, block, layout, new_size) }
    }
}

/// Implements [`GrowInPlace`] from `Blocks`, for an allocator whose blocks keep the provenance of
/// its base pointer: `([generics] Type)`.
macro_rules! derive_grow_in_place {
    ([$($generics:tt)*] $type:ty) => {
        // SAFETY: `resize_block` never moves a block, and a block's pointer reaches its neighbours.
        unsafe impl<$($generics)*> $crate::GrowInPlace for $type {
            unsafe fn grow_in_place(
                &self,
                block: core::ptr::NonNull<u8>,
                old: core::alloc::Layout,
                new_size: usize,
            ) -> bool {
                core::alloc::Layout::from_size_align(new_size, old.align()).is_ok_and(|new| {
                    // SAFETY: the caller's contract, and neither size is zero.
                    old.size() != 0 && unsafe { self.resize_block(block, old, new) }.is_some()
                })
            }
        }
    };
}
pub(crate) use derive_grow_in_place;
