//! A user's allocator with its type erased.

use core::alloc::Layout;
use core::any::Any;
use core::ptr::NonNull;

use crate::Allocator;
use crate::allocators::common::{grow_or_shrink, request};
use crate::router::node::GRANULE;

/// Every block is aligned to a granule at least, since that is the unit of a claim.
pub(super) trait Backend: Any + Send {
    fn serve(&self, layout: Layout, zeroed: bool) -> Option<NonNull<u8>>;

    /// # Safety
    /// `block` is live, from this backend, and has `layout`.
    unsafe fn free(&self, block: NonNull<u8>, layout: Layout);

    /// # Safety
    /// `block` is live, from this backend, and has the layout `old`.
    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<u8>>;
}

#[inline]
fn aligned(layout: Layout) -> Option<Layout> {
    layout.align_to(GRANULE).ok()
}

impl<A: Send + 'static> Backend for A
where
    for<'a> &'a A: Allocator,
{
    fn serve(&self, layout: Layout, zeroed: bool) -> Option<NonNull<u8>> {
        request(&self, aligned(layout)?, zeroed)
    }

    unsafe fn free(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract, with the layout that `serve` made without error.
        unsafe { Allocator::deallocate(&self, block, aligned(layout).unwrap_unchecked()) };
    }

    unsafe fn resize(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Option<NonNull<u8>> {
        let (old, new) = (aligned(old)?, aligned(new)?);
        // SAFETY: as in `free`.
        unsafe { grow_or_shrink(&self, block, old, new) }.ok().map(NonNull::cast)
    }
}
