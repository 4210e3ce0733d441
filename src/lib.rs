//! An implicit allocator context for Rust.
#![no_std]

extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

#[cfg(all(feature = "default-to-panic", feature = "default-to-nil"))]
compile_error!(
    "the features `default-to-panic` and `default-to-nil` each set the default allocator, so only \
     one can be on; `cargo tree -e features -i tacit-alloc` shows who enables them"
);

mod allocators;
#[cfg(feature = "std")]
pub mod context;
#[cfg(feature = "std")]
mod macros;
mod raw;
#[cfg(feature = "std")]
mod router;

pub use allocator_api2::alloc::{AllocError, Allocator};
pub use allocator_api2::{self, boxed::Box, vec::Vec};
pub use allocators::*;
#[cfg(feature = "std")]
pub use macros::main;
#[cfg(feature = "std")]
#[doc(hidden)]
pub use tacit_alloc_macros as __macros;
#[cfg(feature = "std")]
pub use {
    context::arena::{Arena, ArenaMonitor},
    context::future::{FutureExt, Scoped},
    context::panic::Panic,
    context::source::ScopeAllocator,
    context::temp::{Temp, TempArena},
    router::{ArenaStats, Implicit, Statistics, Survivors, statistics},
};

/// The default context, for `main` and for tests.
#[cfg(feature = "std")]
pub mod runtime {
    pub use crate::context::runtime::{Builder, run};
}

/// Threads that inherit the context of the code that starts them.
#[cfg(feature = "std")]
pub mod thread {
    pub use crate::context::thread::{Scope, scope, spawn, spawn_with};
}

/// What the macros expand to.
#[cfg(feature = "std")]
#[doc(hidden)]
pub mod __private {
    pub use crate::context::scope::Scope;
    pub use crate::context::temp::{TempGuard, tformat};
}
