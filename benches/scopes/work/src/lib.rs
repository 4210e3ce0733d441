//! What every worker shares: the loop that serves the driver, and the workloads that compile
//! quickly.
//!
//! A worker is a binary with one global allocator. No workload is generic, so each allocator runs
//! the same code.

mod allocation;
mod hostile;
mod memory;
mod region;
mod threads;
mod worker;

pub use region::{Bare, NewRegion, Region, Task};
pub use worker::{Job, Setup, Suite, scoped, serve};

/// Single-threaded workloads that free all they allocate, which is what the floor can run.
pub const TRANSIENT: Suite = allocation::job;

/// All the workloads of this crate.
pub const ALL: Suite = |setup| {
    [allocation::job, threads::job, hostile::job, memory::job].iter().find_map(|job| job(setup))
};
