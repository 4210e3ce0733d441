//! The explicit allocators. They know nothing of contexts.

mod heap;
mod nil;

pub use crate::raw::lock::SpinLock;
pub use heap::Heap;
pub use nil::Nil;
