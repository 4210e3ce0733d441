//! `Implicit`, and the chunks behind arena scopes. `docs/architecture.md` gives the whole picture.
//!
//! Everything here can run inside the global allocator: nothing unwinds, and no `tracing` event is
//! emitted.

mod batch;
mod bitset;
mod capacity;
mod chunk;
pub(crate) mod cover;
mod fallback;
mod granules;
mod handle;
mod holes;
mod implicit;
mod lane;
mod node;
mod observed;
pub(crate) mod observers;
mod owners;
mod parked;
pub(crate) mod payer;
mod policy;
mod pool;
mod pressure;
mod recorder;
mod region;
mod report;
mod retention;
mod state;
mod statistics;
mod tenancy;
mod thread_exit;
mod violations;
mod watch;
pub(crate) mod witness;

// `state` and `bitset` take their atomics from here, so that a test can give them loom's instead.
use core::sync::atomic::{AtomicIsize, AtomicU32, AtomicU64, AtomicUsize};

pub(crate) use batch::flush;
pub(crate) use handle::{
    HandleRef, Served, drop_retired_allocators, try_free as try_free_in_handle,
    try_resize as try_resize_in_handle,
};
pub use implicit::Implicit;
pub(crate) use implicit::{is_installed, is_under_panic, require_installed};
pub(crate) use lane::Lane;
pub use policy::Policy;
pub use recorder::Recorder;
pub use report::Violation;
pub use statistics::{ArenaStats, Statistics, Survivors, statistics};
pub(crate) use violations::{ViolationLog, abort_with_violation, set_in_test};
