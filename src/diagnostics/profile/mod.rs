//! `Profile`: what each call stack has allocated.

mod dhat;
mod flame_graph;

use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::fmt;
use std::alloc::System;
use std::io;

pub use self::flame_graph::Metric;
use super::sites::{Figures, Sites};
use super::track::run_tracked;
use crate::Heap;
use crate::context::with_allocator;
use crate::raw::stack::{CallSite, Resolver};

/// Runs `f`, and gives its value with a profile. Needs the feature `profiles`.
///
/// It covers what [`track`](crate::track) covers.
///
/// # Panics
/// If `Implicit` is not the global allocator.
#[track_caller]
pub fn profile<R>(f: impl FnOnce() -> R) -> (R, Profile) {
    let (value, tracker) = run_tracked("`profile`", f);
    (value, tracker.profile())
}

/// What each call stack has allocated, from [`profile`] or [`Tracking::profile`](crate::Tracking::profile).
/// Needs the feature `profiles`.
///
/// A resize counts as the end of one block and the start of another, at the stack that first
/// allocated it. Frames in std and in this crate are left out.
///
/// ```
/// use tacit_alloc::Metric;
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let (_, profile) = tacit_alloc::profile(|| std::hint::black_box(vec![0_u8; 100]));
/// let (mut json, mut svg) = (Vec::new(), Vec::new()); // or files
/// profile.write_dhat(&mut json)?;
/// profile.write_flame_graph(Metric::AllocatedBytes, &mut svg)?;
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone)]
pub struct Profile {
    /// The return addresses of all sites, end to end.
    addresses: crate::Vec<usize, System>,
    /// Each site's number of addresses, and its figures.
    sites: crate::Vec<(usize, Figures), System>,
    time: u64,
    peak_time: u64,
}

/// Callers, innermost first, and what they allocated.
type Stacks = BTreeMap<Vec<CallSite>, Figures>;

impl Profile {
    /// Runs under a tracker's lock, so it stays away from the global allocator.
    pub(super) fn of(all: &Sites) -> Self {
        let (mut addresses, mut sites) = (crate::Vec::new_in(System), crate::Vec::new_in(System));
        for (frames, figures) in all.iter() {
            addresses.extend_from_slice(frames);
            sites.push((frames.len(), figures));
        }
        Self { addresses, sites, time: all.time, peak_time: all.peak_time }
    }

    /// Sites that differ only inside std become one.
    fn stacks(&self) -> Stacks {
        let (mut resolver, mut stacks) = (Resolver::default(), Stacks::new());
        let mut rest = &self.addresses[..];
        for &(depth, figures) in &self.sites {
            let addresses;
            (addresses, rest) = rest.split_at(depth);
            stacks.entry(resolver.callers(addresses)).or_default().merge(figures);
        }
        stacks
    }

    /// Writes JSON for Valgrind's DHAT viewer, `dh_view.html`. Time is counted in allocations.
    pub fn write_dhat(&self, mut out: impl io::Write) -> io::Result<()> {
        let json = with_allocator(Heap, || dhat::render(&self.stacks(), self.time, self.peak_time));
        out.write_all(json.as_bytes())
    }

    /// Writes an interactive SVG flame graph, in which a function's width is its share of `metric`.
    ///
    /// # Errors
    /// If `out` fails. If `metric` is zero for the whole profile, nothing is written and the error
    /// is of the kind `InvalidInput`.
    pub fn write_flame_graph(&self, metric: Metric, mut out: impl io::Write) -> io::Result<()> {
        let svg = with_allocator(Heap, || {
            let stacks = self.stacks();
            let stacks = stacks.iter().map(|(callers, figures)| {
                (callers.iter().rev().map(CallSite::function_name), metric.of(figures))
            });
            flame_graph::render(metric, stacks)
        })?;
        out.write_all(svg.as_bytes())
    }
}

impl fmt::Debug for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Profile").field("stacks", &self.sites.len()).finish_non_exhaustive()
    }
}
