//! Checks, counts, budgets, leak reports and profiles.
#![cfg(feature = "std")]

mod attribute;
mod budgets;
mod checks;
mod counts;
mod leaks;
mod logging;
#[cfg(feature = "profiles")]
mod profiles;
#[cfg(feature = "spans")]
mod spans;
mod survivors;
mod tracking;

#[global_allocator]
static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
