//! Free blocks, linked through their own first words.

use core::cell::Cell;
use core::iter;
use core::ptr::NonNull;

use crate::raw::poison;

type Link = Option<NonNull<u8>>;

/// Last in, first out. The owner keeps the blocks' memory alive for as long as they are listed.
pub(crate) struct FreeStack(Cell<Link>);

impl FreeStack {
    pub(crate) const fn new() -> Self {
        Self(Cell::new(None))
    }

    /// # Safety
    /// `block` has room and alignment for a pointer, and nothing else uses it until it is popped.
    #[inline(always)]
    pub(crate) unsafe fn push(&self, block: NonNull<u8>) {
        // SAFETY: the caller's contract.
        unsafe { poison::write(block.cast::<Link>().as_ptr(), self.0.replace(Some(block))) }
    }

    #[inline(always)]
    pub(crate) fn top(&self) -> Link {
        self.0.get()
    }

    #[inline(always)]
    pub(crate) fn pop(&self) -> Link {
        let block = self.top()?;
        // SAFETY: `push` wrote the link.
        self.0.set(unsafe { poison::read(block.cast::<Link>().as_ptr()) });
        Some(block)
    }

    /// The number of blocks. A link is followed only once `is_valid` has accepted its block.
    ///
    /// # Panics
    /// If `is_valid` refuses a block, or there are more than `most`, as in a cycle.
    pub(crate) fn checked_len(&self, most: usize, is_valid: impl Fn(NonNull<u8>) -> bool) -> usize {
        let checked = |link: Link| {
            link.inspect(|&block| assert!(is_valid(block), "a free list leads to {block:p}"))
        };
        // SAFETY: as in `pop`.
        let next =
            |block: &NonNull<u8>| checked(unsafe { poison::read(block.cast::<Link>().as_ptr()) });
        let len = iter::successors(checked(self.top()), next).take(most.saturating_add(1)).count();
        assert!(len <= most, "a free list holds more than its {most} blocks");
        len
    }
}
