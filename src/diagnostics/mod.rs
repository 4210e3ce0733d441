//! Ways to see and police allocations.

mod bad_free;
mod ledger;
mod live_block;
mod logging;
mod measure;
pub(crate) mod no_heap;
mod permit;
#[cfg(feature = "profiles")]
mod profile;
mod records;
mod report;
mod sites;
#[cfg(feature = "spans")]
mod spans;
mod survivors;
pub(crate) mod test;
mod track;
mod tracking;

pub use bad_free::{BadFree, Mistake};
pub use ledger::Totals;
pub use live_block::LiveBlock;
pub use logging::Logging;
pub use measure::{Usage, measure};
pub use no_heap::{no_heap, no_heap_with};
pub use permit::permit;
#[cfg(feature = "profiles")]
pub use profile::{Metric, Profile, profile};
pub use report::{Leak, Report};
#[cfg(feature = "spans")]
pub use spans::AllocationLayer;
pub use survivors::{assert_no_survivors, list_survivors};
pub use track::track;
pub use tracking::Tracking;

/// Calls `f` so that the optimiser can neither move its work past a check nor discard its value.
#[inline(always)]
fn opaque<R>(f: impl FnOnce() -> R) -> R {
    core::hint::black_box(core::hint::black_box(f)())
}
