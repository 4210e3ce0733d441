//! An implicit allocator context for Rust.
#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

mod allocators;
#[cfg(feature = "std")]
mod macros;
mod raw;

pub use allocator_api2::alloc::{AllocError, Allocator};
pub use allocator_api2::{self, boxed::Box, vec::Vec};
pub use allocators::*;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use tacit_alloc_macros as __macros;
#[cfg(feature = "std")]
pub use tacit_alloc_macros::main;
