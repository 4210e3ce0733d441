//! One block that has not been freed.

use alloc::string::{String, ToString};
use alloc::sync::Arc;
use alloc::vec::Vec;
use core::fmt;

use crate::raw::route::past_context;
use crate::raw::stack::{CallStack, Resolver};

/// A block that had not been freed when [`Tracking::live_blocks`](crate::Tracking::live_blocks)
/// was called.
///
/// ```
/// use tacit_alloc::{Box, Heap, Tracking};
///
/// let tracking = Tracking::new(Heap);
/// let number = Box::new_in(7_u32, &tracking);
/// let block = &tracking.live_blocks()[0];
/// assert_eq!((block.address, block.size, block.align), ((&raw const *number).addr(), 4, 4));
/// println!("{:#?}", block.call_stack());
/// ```
#[derive(Clone)]
pub struct LiveBlock {
    /// Where it starts.
    pub address: usize,
    /// Its size in bytes.
    pub size: usize,
    /// The alignment that was asked for.
    pub align: usize,
    /// Shared by the blocks of one site.
    pub(super) stack: Arc<CallStack>,
}

impl LiveBlock {
    /// The callers that first allocated it, innermost first, without those in std and
    /// this crate. Empty if stacks are not recorded.
    pub fn call_stack(&self) -> Vec<String> {
        past_context(|| {
            Resolver::default()
                .callers(self.stack.addresses())
                .iter()
                .map(ToString::to_string)
                .collect()
        })
    }
}

impl fmt::Debug for LiveBlock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes aligned to {} at {:#x}", self.size, self.align, self.address)
    }
}
