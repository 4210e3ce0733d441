//! The blocks that a `Scratch` got from its backup, linked so that a reset can find them.

use core::alloc::Layout;
use core::cell::Cell;
use core::ptr::NonNull;

use allocator_api2::alloc::Allocator;

use crate::allocators::common::prefix;

type Link = Option<NonNull<Header>>;

struct Header {
    older: Link,
    newer: Link,
    layout: Layout,
}

/// The list is whole whenever the backup is called, as that may call back or panic.
pub(super) struct Spills<B: Allocator> {
    newest: Cell<Link>,
    /// The sum of the blocks' sizes, with a header each.
    bytes: Cell<usize>,
    backup: B,
}

// SAFETY: only this value reaches the headers, and they go back through `B`.
unsafe impl<B: Allocator + Send> Send for Spills<B> {}

impl<B: Allocator> Spills<B> {
    pub(super) const fn new(backup: B) -> Self {
        Self { newest: Cell::new(None), bytes: Cell::new(0), backup }
    }

    #[inline(always)]
    pub(super) fn bytes(&self) -> usize {
        self.bytes.get()
    }

    /// # Safety
    /// `block` is live, has `layout` and room for a header, and is not on the list.
    unsafe fn link(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract, and every header on the list is live.
        unsafe {
            let header = prefix::header(block);
            let older = self.newest.replace(Some(header));
            header.write(Header { older, newer: None, layout });
            older.inspect(|older| (*older.as_ptr()).newer = Some(header));
        }
        self.bytes.update(|bytes| bytes + size_of::<Header>() + layout.size());
    }

    /// Returns the block's layout.
    ///
    /// # Safety
    /// `block` is on the list.
    unsafe fn unlink(&self, block: NonNull<u8>) -> Layout {
        // SAFETY: every header on the list is live.
        unsafe {
            let Header { older, newer, layout } = prefix::header(block).read();
            older.inspect(|older| (*older.as_ptr()).newer = newer);
            match newer {
                Some(newer) => (*newer.as_ptr()).older = older,
                None => self.newest.set(older),
            }
            self.bytes.update(|bytes| bytes - size_of::<Header>() - layout.size());
            layout
        }
    }

    pub(super) fn allocate(&self, layout: Layout, zeroed: bool) -> Option<NonNull<u8>> {
        let block = prefix::allocate::<Header>(&self.backup, layout, zeroed)?;
        // SAFETY: it was just made with room for a header.
        unsafe { self.link(block, layout) };
        Some(block)
    }

    /// # Safety
    /// `block` is live and from this list.
    pub(super) unsafe fn free(&self, block: NonNull<u8>) {
        // SAFETY: the caller's contract.
        unsafe { prefix::free::<Header>(&self.backup, block, self.unlink(block)) }
    }

    /// # Safety
    /// `block` is live and from this list.
    pub(super) unsafe fn resize(&self, block: NonNull<u8>, new: Layout) -> Option<NonNull<u8>> {
        // SAFETY: the caller's contract. Whichever block is live afterwards goes back on the list.
        unsafe {
            let old = self.unlink(block);
            let resized = prefix::resize::<Header>(&self.backup, block, old, new);
            self.link(resized.unwrap_or(block), if resized.is_some() { new } else { old });
            resized
        }
    }

    /// Frees every block.
    pub(super) fn clear(&mut self) {
        while let Some(header) = self.newest.get() {
            // SAFETY: a block follows its header, and `&mut self` ends every block.
            unsafe { self.free(header.add(1).cast()) }
        }
    }

    pub(super) fn scan(&self) {
        let (mut next, mut previous, mut bytes) = (self.newest.get(), None, 0);
        while let Some(header) = next {
            // SAFETY: every header on the list is live.
            let Header { older, newer, layout } = unsafe { header.read() };
            assert_eq!(newer, previous, "the links between spilled blocks disagree");
            bytes += size_of::<Header>() + layout.size();
            (next, previous) = (older, next);
        }
        assert_eq!(bytes, self.bytes(), "the spilled blocks do not add up");
    }
}

impl<B: Allocator> Drop for Spills<B> {
    fn drop(&mut self) {
        self.clear();
    }
}
