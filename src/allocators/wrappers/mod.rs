//! Allocators that add one ability to another allocator.

mod compat;
mod fallback;
mod locked;
mod sanitized;

pub use compat::Compat;
pub use fallback::Fallback;
pub use locked::Locked;
pub use sanitized::{Damage, Sanitized, Side};

use crate::Capabilities;

/// The capabilities left to a wrapper that adds at least `overhead` bytes to each block.
fn less_overhead(inner: Capabilities, overhead: usize) -> Capabilities {
    let max_block_size = inner.max_block_size.map(|size| size.saturating_sub(overhead));
    Capabilities { max_block_size, ..inner }
}
