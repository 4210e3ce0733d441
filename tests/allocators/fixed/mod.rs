//! The allocators with slots of fixed sizes.

mod pool;
mod slab;
