//! The survivors of a scope, by call site.

use super::track::Tracker;
use super::{Report, Tracking};
use crate::context::{self, with_allocator};
use crate::raw::route::{self, past_context};
use crate::router::require_installed;
use crate::router::witness::Interest;
use crate::{Handle, ScopeAllocator};

/// Runs `f` in a scope of `allocator`, and lists the blocks that are still live as it ends.
///
/// Those are the ones that an arena's reset would count, and any that spilled. The value's own
/// blocks are among them, unless `f` makes it under [`context::outer`].
///
/// This is for tests and for a hunt: it takes a call stack for each request, and from then on no
/// free in the process takes the fastest path.
///
/// ```
/// use tacit_alloc::{Arena, list_survivors};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let mut cache = Vec::with_capacity(8);
/// let ((), report) = list_survivors(&Arena::new(), || {
///     let words: Vec<String> = "a survivor".split(' ').map(String::from).collect();
///     cache.push(std::hint::black_box(words[1].clone()));
/// });
/// assert!(report.to_string().starts_with("8 bytes in 1 block survived"), "{report}");
/// ```
///
/// # Panics
/// If `Implicit` is not the global allocator.
#[track_caller]
pub fn list_survivors<R>(allocator: impl ScopeAllocator, f: impl FnOnce() -> R) -> (R, Report) {
    require_installed("a list of survivors");
    let (backing, route) = with_allocator(&allocator, || (context::allocator(), route::current()));
    let tracker = Handle::new(Tracking::new(backing));
    let scoped = || with_allocator(&tracker, || super::opaque(f));
    // `f` may also name the allocator itself, as `tformat!` does `Temp`. The heap is everybody's.
    let direct = Tracker::new(Interest::Route(route.addr().get()));
    let value = if route == route::HEAP.route() { scoped() } else { direct.run(scoped) };
    let mut blocks = direct.tracking.live_blocks();
    past_context(|| blocks.extend(tracker.with(Tracking::live_blocks)));
    (value, Report::of_survivors(blocks))
}

/// Runs `f` in a scope of `allocator`, and panics with [the list](list_survivors) if any block
/// outlives it.
///
/// ```
/// use tacit_alloc::{Arena, assert_no_survivors, context};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let first = assert_no_survivors(&Arena::new(), || {
///     let upper = "no survivors".to_uppercase();
///     context::outer(|| upper[..2].to_owned())
/// });
/// assert_eq!(first, "NO");
/// ```
#[track_caller]
pub fn assert_no_survivors<R>(allocator: impl ScopeAllocator, f: impl FnOnce() -> R) -> R {
    let (value, report) = list_survivors(allocator, f);
    assert!(report.is_empty(), "{report}");
    value
}
