//! Ways to see and police allocations.

mod bad_free;
mod ledger;
mod live_block;
mod logging;
mod report;
mod sites;
mod track;
mod tracking;

pub use bad_free::{BadFree, Mistake};
pub use ledger::Totals;
pub use live_block::LiveBlock;
pub use logging::Logging;
pub use report::{Leak, Report};
pub use track::track;
pub use tracking::Tracking;
