//! The least that an allocator could do: bump a global pointer, and never free.

use scopes_work::{Region, Suite};
use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::{self, null_mut};

/// Address space for one iteration and the set-up. Only the pages in use become resident.
const CAPACITY: usize = 4 << 30;

/// Every size is rounded up to this, so the cursor is always aligned to it.
const GRAIN: usize = 8;

static mut CURSOR: *mut u8 = null_mut();
static mut END: *mut u8 = null_mut();

/// A global allocator for a process with one thread.
pub struct Floor(());

impl Floor {
    /// # Safety
    ///
    /// Only one thread of the process may ever allocate.
    pub const unsafe fn new() -> Self {
        Self(())
    }

    /// Serves the driver, and rewinds the cursor after each scope but the first. That one fills
    /// the workload's lazy statics.
    ///
    /// # Safety
    ///
    /// No block from a later scope of a job in `suite` may outlive that scope.
    pub unsafe fn serve(&self, suite: Suite) {
        scopes_work::serve(suite, || Box::new(Rewind { is_warm: false }));
    }

    /// Takes the memory at the first request, and refuses once that is used up.
    #[cold]
    fn reserve_and_alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: there is one thread, and the caller of `alloc` vouches for `layout`.
        unsafe {
            if !END.is_null() {
                return null_mut();
            }
            CURSOR = System.alloc(Layout::new::<[u64; CAPACITY / GRAIN]>());
            if CURSOR.is_null() {
                return null_mut();
            }
            END = CURSOR.add(CAPACITY);
            self.alloc(layout)
        }
    }
}

// SAFETY: blocks are aligned, lie below `END`, and are disjoint since the cursor passes each one.
// It moves back only as `Floor::serve` allows.
unsafe impl GlobalAlloc for Floor {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: there is one thread.
        unsafe {
            let mut block = CURSOR;
            if layout.align() > GRAIN {
                block = block.map_addr(|address| address.next_multiple_of(layout.align()));
            }
            let next = block.wrapping_add(rounded(layout.size()));
            if next > END {
                return self.reserve_and_alloc(layout);
            }
            CURSOR = next;
            block
        }
    }

    #[inline]
    unsafe fn dealloc(&self, _: *mut u8, _: Layout) {}

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: there is one thread. The caller vouches for the block and the new layout, and a
        // new block does not overlap the old.
        unsafe {
            let next = CURSOR.with_addr(block.addr() + rounded(size));
            if block.wrapping_add(rounded(layout.size())) == CURSOR && next <= END {
                CURSOR = next;
                return next.with_addr(block.addr());
            }
            if size <= layout.size() {
                return block;
            }
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size());
            }
            moved
        }
    }
}

#[inline]
fn rounded(size: usize) -> usize {
    (size + GRAIN - 1) & !(GRAIN - 1)
}

struct Rewind {
    is_warm: bool,
}

impl Region for Rewind {
    fn run(&mut self, work: &mut dyn FnMut()) {
        // SAFETY: there is one thread.
        let mark = unsafe { CURSOR };
        work();
        if std::mem::replace(&mut self.is_warm, true) {
            // SAFETY: the caller of `Floor::serve` promised that the blocks since `mark` are dead.
            unsafe { CURSOR = mark };
        }
    }
}
