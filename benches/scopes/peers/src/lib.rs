//! The regions of the peers that have scopes.

mod floor;

pub use floor::Floor;

use allocation_hints::heaps::{Heap, bump};
use scopes_work::Region;

/// A bump heap of rallocator's, which reclaims its chunks as their blocks are freed.
pub struct BumpHeap(Heap);

impl BumpHeap {
    /// A [`NewRegion`](scopes_work::NewRegion).
    pub fn boxed() -> Box<dyn Region> {
        // Let it keep its chunks between iterations, as the other contenders do.
        Box::new(Self(Heap::bump(bump::Options::new().with_max_retained_chunks(1 << 14))))
    }
}

impl Region for BumpHeap {
    fn run(&mut self, work: &mut dyn FnMut()) {
        allocation_hints::with_hint(&self.0, work);
    }
}
