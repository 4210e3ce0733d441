//! Checks, counts, budgets, leak reports and profiles.
#![cfg(feature = "std")]

mod attribute;
mod budgets;
mod checks;
mod counts;
#[cfg(feature = "spans")]
mod spans;
mod survivors;
mod leaks;
mod logging;
#[cfg(feature = "profiles")]
mod profiles;
mod tracking;

#[global_allocator]
static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
