//! Words violations like compiler errors, one for each call site.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::Write;

use crate::raw::stack::{CallSite, CallStack, Resolver};

/// The requests that came from one call stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Requests {
    /// How many stacks were seen before this one.
    pub(super) order: usize,
    /// The size of the first.
    pub(super) size: usize,
    pub(super) count: u64,
}

pub(super) type Violations = BTreeMap<CallStack, Requests>;

/// The report, unless std's own set-up of threads made all the requests.
pub(super) fn render(violations: &Violations) -> Option<String> {
    let mut in_order: Vec<_> = violations.iter().collect();
    in_order.sort_by_key(|(_, requests)| requests.order);
    let mut resolver = Resolver::default();
    let mut sites = BTreeMap::<CallSite, Requests>::new();
    for (stack, requests) in in_order {
        if let Some(site) = resolver.first_caller(stack) {
            sites.entry(site).and_modify(|it| it.count += requests.count).or_insert(*requests);
        }
    }
    let mut sites: Vec<_> = sites.into_iter().collect();
    sites.sort_by_key(|(_, requests)| requests.order);

    let mut report = String::new();
    for (site, Requests { size, count, .. }) in &sites {
        let _ =
            writeln!(report, "error: allocation of {size} bytes where the allocator is `Panic`");
        let _ = writeln!(report, "  --> {site}");
        if *count > 1 {
            let _ = writeln!(report, "   = note: the first of {count} allocations from here");
        }
        report.push('\n');
    }
    report.push_str(
        "help: choose an allocator for this code with `with_allocator!(&arena, { .. })`, \
         `with_allocator!(Temp, { .. })` or `with_allocator!(Heap, { .. })`, or allocate beforehand\n",
    );
    if cfg!(feature = "default-to-panic") {
        report
            .push_str("note: the feature `default-to-panic` makes `Panic` the default allocator\n");
    }
    if sites.iter().any(|(site, _)| !site.has_location()) {
        report.push_str(
            "note: for files and lines, set `debug = \"line-tables-only\"` in the build's profile\n",
        );
    }
    (!sites.is_empty()).then_some(report)
}
