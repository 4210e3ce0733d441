//! An implicit allocator context for Rust.
#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod allocators;
mod raw;

pub use allocator_api2::alloc::{AllocError, Allocator};
pub use allocator_api2::{self, boxed::Box, vec::Vec};
pub use allocators::*;
