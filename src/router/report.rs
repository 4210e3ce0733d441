//! Words violations like compiler errors, one for each call site.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt::{self, Write};

use crate::raw::stack::{CallSite, CallStack, Location, Resolver};

const LONGEST_QUOTE: usize = 200;

/// The requests that came from one call stack.
#[derive(Clone, Copy, Debug)]
pub(super) struct Requests {
    /// How many stacks were seen before this one.
    pub(super) order: usize,
    /// The size of the first.
    pub(super) size: usize,
    pub(super) count: u64,
    /// Whether all came at a time when std may have been setting their thread up.
    pub(super) may_be_setup: bool,
}

pub(super) type Violations = BTreeMap<CallStack, Requests>;

/// The report, unless std's own set-up of threads made all the requests.
pub(super) fn render(violations: &Violations) -> Option<String> {
    let mut in_order: Vec<_> = violations.iter().collect();
    in_order.sort_by_key(|(_, requests)| requests.order);
    let mut resolver = Resolver::default();
    let mut sites = BTreeMap::<CallSite, Requests>::new();
    for (stack, requests) in in_order {
        if let Some(site) = resolver.first_caller(stack)
            && !(requests.may_be_setup && site.is_unknown())
        {
            sites.entry(site).and_modify(|it| it.count += requests.count).or_insert(*requests);
        }
    }
    let mut sites: Vec<_> = sites.into_iter().collect();
    sites.sort_by_key(|(_, requests)| requests.order);

    let mut report = String::new();
    for (site, requests) in &sites {
        let _ = write_error(&mut report, site, requests);
    }
    report.push_str(
        "help: allocate beforehand, or choose an allocator for this code with\n      \
         `with_allocator!(&arena, { .. })`, or with `Temp` or `Heap` in place of the arena\n",
    );
    if cfg!(feature = "default-to-panic") {
        report
            .push_str("note: the feature `default-to-panic` makes `Panic` the default allocator\n");
    }
    if sites.iter().any(|(site, _)| !site.has_location()) {
        report.push_str(
            "note: for files and lines, build with `debug = \"line-tables-only\"` and no `strip`\n",
        );
    }
    (!sites.is_empty()).then_some(report)
}

fn write_error(report: &mut String, site: &CallSite, requests: &Requests) -> fmt::Result {
    let Requests { size, count, .. } = *requests;
    let unit = if size == 1 { "byte" } else { "bytes" };
    writeln!(report, "error: allocation of {size} {unit} where the allocator is `Panic`")?;
    let quote = site.location.as_ref().and_then(|at| Some((at, source_line(at)?)));
    let margin = " ".repeat(quote.as_ref().map_or(2, |(at, _)| at.line.ilog10() as usize + 1));
    if let Some((at, text)) = quote {
        writeln!(report, "{margin}--> {at}\n{margin} |\n{} | {text}", at.line)?;
        let before = text.chars().take(at.column.map_or(0, |column| column as usize - 1));
        let indent: String = before.map(|it| if it == '\t' { it } else { ' ' }).collect();
        write!(report, "{margin} | {indent}^")?;
        site.function.iter().try_for_each(|function| write!(report, " in `{function}`"))?;
        writeln!(report)?;
    } else {
        writeln!(report, "{margin}--> {site}")?;
    }
    if count > 1 {
        writeln!(report, "{margin} = note: the first of {count} allocations from here")?;
    }
    writeln!(report)
}

/// The line's text, if the source is at hand and the line is fit to print.
fn source_line(location: &Location) -> Option<String> {
    let source = std::fs::read_to_string(&location.file).ok()?;
    let text = source.lines().nth(location.line as usize - 1)?;
    let is_plain = text.chars().all(|it| it == '\t' || !it.is_control());
    (is_plain && text.len() <= LONGEST_QUOTE).then(|| text.into())
}
