//! The macros, as their users see them. Expansions must raise no warnings.
#![cfg(feature = "std")]
#![deny(unused, clippy::all, clippy::pedantic)]

#[cfg(not(any(feature = "default-to-panic", feature = "default-to-nil")))]
mod main_attribute;
mod other_crates;
mod temp_guard;
mod with_allocator;

use tacit_alloc::Implicit;

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

/// Makes one allocation that the optimiser cannot remove.
fn allocate() {
    drop(std::hint::black_box(Box::new(0_u64)));
}
