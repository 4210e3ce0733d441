//! mimalloc and the floor as `Allocator`s, so that they run the same generic code as ours.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::ptr::NonNull;

use mimalloc::MiMalloc;
use tacit_alloc::{AllocError, Allocator};

pub struct Mimalloc;

#[inline(always)]
fn block(start: *mut u8, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
    Ok(NonNull::slice_from_raw_parts(NonNull::new(start).ok_or(AllocError)?, layout.size()))
}

// SAFETY: every call goes to mimalloc, which takes empty requests too.
unsafe impl Allocator for Mimalloc {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: mimalloc takes any layout.
        block(unsafe { MiMalloc.alloc(layout) }, layout)
    }

    #[inline(always)]
    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { MiMalloc.dealloc(start.as_ptr(), layout) }
    }

    #[inline(always)]
    unsafe fn grow(
        &self,
        start: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        if new.align() != old.align() {
            return Err(AllocError);
        }
        // SAFETY: the caller's contract, and the alignment stays.
        block(unsafe { MiMalloc.realloc(start.as_ptr(), old, new.size()) }, new)
    }
}

/// A bare stack pointer, with no tag and no test for room or order. No stack can do less.
pub struct Floor(Cell<*mut u8>);

impl Floor {
    /// # Safety
    /// Its blocks will be freed newest first, and will never take more than `bytes`. Only the
    /// newest will grow, and all will have alignments and sizes that need no padding.
    pub unsafe fn new(bytes: usize) -> Self {
        Self(Cell::new(Box::leak(Box::<[u64]>::new_uninit_slice(bytes / 8)).as_mut_ptr().cast()))
    }
}

// SAFETY: the promises made to `new` keep its blocks aligned, apart and in the buffer.
unsafe impl Allocator for Floor {
    #[inline(always)]
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the top is in the buffer, so it is not null.
        let start = unsafe { NonNull::new_unchecked(self.0.get()) };
        self.0.set(start.as_ptr().wrapping_add(layout.size()));
        Ok(NonNull::slice_from_raw_parts(start, layout.size()))
    }

    #[inline(always)]
    unsafe fn deallocate(&self, start: NonNull<u8>, _: Layout) {
        self.0.set(self.0.get().with_addr(start.addr().get()));
    }

    #[inline(always)]
    unsafe fn grow(
        &self,
        start: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the caller's contract. The block is the newest, so it comes back where it was.
        unsafe { self.deallocate(start, old) };
        self.allocate(new)
    }
}
