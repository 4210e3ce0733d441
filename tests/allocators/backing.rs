//! A backing that counts, refuses and misaligns on purpose.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashMap;
use std::ptr::NonNull;
use std::sync::{Arc, Mutex, MutexGuard};

use tacit_alloc::{AllocError, Allocator};

/// Hands out dirty blocks that are aligned as asked and never more, and checks every free.
///
/// Clones share their state, so a test keeps one and gives another to the allocator.
#[derive(Clone, Debug, Default)]
pub struct Backing(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    live: HashMap<usize, Layout>,
    bytes: usize,
    calls: usize,
    limit: Option<usize>,
    largest: Option<usize>,
    refuse_every: Option<usize>,
}

/// The allocation that holds a block of `layout` at an odd multiple of its alignment.
fn outer(layout: Layout) -> Option<Layout> {
    let size = layout.size().checked_add(layout.align())?;
    Layout::from_size_align(size, layout.align().checked_mul(2)?).ok()
}

impl Backing {
    pub fn new() -> Self {
        Self::default()
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    /// From now on, refuses to hold more than `bytes` in all.
    pub fn set_limit(&self, bytes: usize) {
        self.state().limit = Some(bytes);
    }

    /// From now on, refuses any block larger than `bytes`.
    pub fn set_largest(&self, bytes: usize) {
        self.state().largest = Some(bytes);
    }

    /// From now on, refuses every `nth` request.
    pub fn refuse_every(&self, nth: usize) {
        self.state().refuse_every = Some(nth);
    }

    /// Requests so far, refused ones included.
    pub fn calls(&self) -> usize {
        self.state().calls
    }

    pub fn live_blocks(&self) -> usize {
        self.state().live.len()
    }

    pub fn live_bytes(&self) -> usize {
        self.state().bytes
    }
}

// SAFETY: each block lies in an allocation of its own from the system.
unsafe impl Allocator for Backing {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        let mut state = self.state();
        state.calls += 1;
        if layout.size() > state.largest.unwrap_or(1 << 30)
            || state.limit.is_some_and(|limit| state.bytes + layout.size() > limit)
            || state.refuse_every.is_some_and(|nth| state.calls.is_multiple_of(nth))
        {
            return Err(AllocError);
        }
        let outer = outer(layout).ok_or(AllocError)?;
        // SAFETY: `outer` is not empty, and holds the block one alignment in.
        let block = unsafe {
            let block = NonNull::new(System.alloc(outer)).ok_or(AllocError)?.add(layout.align());
            block.write_bytes(0xDD, layout.size());
            block
        };
        state.live.insert(block.as_ptr().expose_provenance(), layout);
        state.bytes += layout.size();
        Ok(NonNull::slice_from_raw_parts(block, layout.size()))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        let mut state = self.state();
        assert_eq!(state.live.remove(&block.addr().get()), Some(layout), "a bad free");
        state.bytes -= layout.size();
        let start = std::ptr::with_exposed_provenance_mut(block.addr().get() - layout.align());
        // SAFETY: the block was live with this layout, so this is its allocation.
        unsafe {
            block.write_bytes(0xFD, layout.size());
            System.dealloc(start, outer(layout).unwrap());
        }
    }
}
