//! `measure`: counts of what one call allocates.

use crate::router::observers::{Counting, Counts};
use crate::router::require_installed;

/// What some code allocated and freed, from [`measure`].
///
/// Sizes are those that the code asked for. A resize counts as one free and one allocation.
///
/// ```
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
/// let (kept, usage) = tacit_alloc::measure(|| std::hint::black_box(vec![0_u8; 100]));
/// assert_eq!((usage.allocations, usage.frees, usage.net_bytes), (1, 0, 100));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Requests that were served.
    pub allocations: u64,
    /// Blocks freed, whenever they were allocated.
    pub frees: u64,
    /// The sum of the allocations' sizes.
    pub bytes: u64,
    /// Bytes allocated less bytes freed.
    pub net_bytes: i64,
    /// The highest that `net_bytes` was.
    pub peak: u64,
}

impl Usage {
    pub(super) fn of(counts: Counts) -> Self {
        Self {
            allocations: counts.allocations,
            frees: counts.frees,
            bytes: counts.bytes,
            net_bytes: counts.live,
            peak: counts.peak.max(0) as u64,
        }
    }
}

/// Adds the usage of code that ran afterwards.
impl core::ops::AddAssign for Usage {
    fn add_assign(&mut self, later: Self) {
        self.peak = self.peak.max(later.peak.saturating_add_signed(self.net_bytes));
        self.allocations += later.allocations;
        self.frees += later.frees;
        self.bytes = self.bytes.saturating_add(later.bytes);
        self.net_bytes = self.net_bytes.saturating_add(later.net_bytes);
    }
}

/// Runs `f`, and gives its value with counts of what it allocated and freed on this thread.
///
/// It sees every call to the global allocator, whichever scope serves it, so an explicit arena
/// shows as the chunks that it takes. It leaves out other threads, which makes it exact in tests
/// that run in parallel, and this crate's own bookkeeping. Calls may nest.
///
/// The optimiser may remove an allocation whose block is not used, and that is then not counted.
///
/// ```
/// use std::hint::black_box;
/// use tacit_alloc::{Temp, measure, with_allocator};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let ((), usage) = measure(|| {
///     black_box(vec![0_u8; 100]);
///     with_allocator!(Temp, { black_box(vec![0_u8; 60]) });
/// });
/// assert_eq!((usage.allocations, usage.frees, usage.bytes, usage.peak), (2, 2, 160, 100));
/// ```
///
/// # Panics
/// If `Implicit` is not the global allocator.
#[track_caller]
pub fn measure<R>(f: impl FnOnce() -> R) -> (R, Usage) {
    require_installed("`measure`");
    let (value, counts) = Counting::run(|| super::opaque(f));
    (value, Usage::of(counts))
}
