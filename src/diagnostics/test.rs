//! What `#[tacit_alloc::test]` expands to.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::cell::{Cell, RefCell};
use core::cmp::Reverse;
use core::future::poll_fn;
use core::pin::pin;
use core::ptr::NonNull;

use super::Tracking;
use crate::context::with_allocator;
use crate::raw::route::{self, Route};
use crate::raw::stack::{CallStack, Resolver};
use crate::router::observers::{Counting, Listener, replace_listener, unseen};
use crate::router::{require_installed, set_in_test};
use crate::{Handle, Heap, runtime};

/// How many allocations came from each stack, and the sum of their sizes.
type Allocations = BTreeMap<CallStack, (usize, usize)>;

std::thread_local! {
    static HEARD: RefCell<Allocations> = const { RefCell::new(BTreeMap::new()) };
    /// The route of the running test's tracker. It is only compared.
    static TRACKER: Cell<Option<NonNull<Route>>> = const { Cell::new(None) };
}

/// Whether the context's allocator is a test's check for leaks.
pub(super) fn is_checking_leaks() -> bool {
    TRACKER.get() == Some(route::current())
}

fn hear(size: usize, stack: &CallStack) {
    let _ = HEARD.try_with(|heard| {
        if let Ok(mut heard) = heard.try_borrow_mut() {
            let (count, bytes) = heard.entry(*stack).or_default();
            (*count, *bytes) = (*count + 1, bytes.saturating_add(size));
        }
    });
}

/// Restores the listener that it holds.
pub(super) struct Listening(Option<Listener>);

impl Listening {
    pub(super) fn to(listener: Option<Listener>) -> Self {
        Self(replace_listener(listener))
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        replace_listener(self.0);
    }
}

/// Restores the tracker that it holds.
struct Tracked(Option<NonNull<Route>>);

impl Drop for Tracked {
    fn drop(&mut self) {
        TRACKER.set(self.0);
    }
}

/// The checks of one test.
#[derive(Debug)]
pub struct Test {
    tracker: Option<Handle<Tracking>>,
    max_allocations: Option<usize>,
}

impl Test {
    /// The checks that the attribute's options ask for.
    #[track_caller]
    pub fn new(no_leaks: bool, max_allocations: Option<usize>) -> Self {
        require_installed("`#[tacit_alloc::test]`");
        set_in_test(true);
        let _ = unseen(|| (std::thread::current(), HEARD.take()));
        Self { tracker: no_leaks.then(|| Handle::new(Tracking::new(Heap))), max_allocations }
    }

    /// Runs some of the test's own code.
    pub fn check<R>(&self, f: impl FnOnce() -> R) -> R {
        let counted = || {
            let _counting =
                self.max_allocations.map(|_| (Counting::start(), Listening::to(Some(hear))));
            super::opaque(f)
        };
        runtime::run(|| match &self.tracker {
            Some(tracker) => with_allocator(tracker, || {
                let _tracked = Tracked(TRACKER.replace(Some(route::current())));
                counted()
            }),
            None => counted(),
        })
    }

    /// Checks each poll of `future`, and nothing of the executor in between.
    pub async fn check_future<F: Future>(&self, future: F) -> F::Output {
        let mut future = pin!(future);
        poll_fn(|task| self.check(|| future.as_mut().poll(task))).await
    }

    /// Runs the whole test, executor included, and then judges it.
    #[track_caller]
    pub fn judge<R: Outcome>(&self, test: impl FnOnce() -> R) -> R {
        let outcome = test();
        if outcome.has_passed() {
            self.judge_allocations();
            if let Some(tracker) = &self.tracker {
                let report = unseen(|| tracker.with(Tracking::report));
                assert!(report.is_empty(), "{report}");
            }
        }
        outcome
    }

    #[track_caller]
    fn judge_allocations(&self) {
        let Some(most) = self.max_allocations else { return };
        let heard = HEARD.take();
        // Reading symbols is slow, and can only lower the count.
        if heard.values().map(|(count, _)| count).sum::<usize>() > most
            && let Some(report) = unseen(|| excess(&heard, most))
        {
            panic!("{report}");
        }
    }
}

impl Drop for Test {
    fn drop(&mut self) {
        set_in_test(false);
    }
}

/// Lists the allocations by call site, if those that are not std's own are more than `most`.
fn excess(heard: &Allocations, most: usize) -> Option<String> {
    let (mut resolver, mut sites) = (Resolver::default(), BTreeMap::<_, (usize, usize)>::new());
    for (stack, &(count, bytes)) in heard {
        if !resolver.is_kept_by_std(stack.addresses()) {
            let site = sites.entry(resolver.first_caller(stack).unwrap_or_default()).or_default();
            *site = (site.0 + count, site.1.saturating_add(bytes));
        }
    }
    let mut sites = Vec::from_iter(sites);
    sites.sort_by_key(|&(_, amount)| Reverse(amount));
    let total: usize = sites.iter().map(|(_, (count, _))| count).sum();
    let lines = sites.iter().map(|(site, (count, bytes))| {
        format!("\n\nallocations: {count}, bytes: {bytes}\n  --> {site}")
    });
    (total > most).then(|| {
        format!("too many allocations: {total}, with {most} allowed{}", String::from_iter(lines))
    })
}

/// What a test returns. One that has failed is not judged, as its error may own memory.
#[diagnostic::on_unimplemented(
    message = "a test with `#[tacit_alloc::test]` returns `()`, a `Result` or an `ExitCode`"
)]
pub trait Outcome {
    /// Whether the test has passed so far.
    fn has_passed(&self) -> bool;
}

impl Outcome for () {
    fn has_passed(&self) -> bool {
        true
    }
}

impl<T, E> Outcome for Result<T, E> {
    fn has_passed(&self) -> bool {
        self.is_ok()
    }
}

impl Outcome for std::process::ExitCode {
    fn has_passed(&self) -> bool {
        *self == Self::SUCCESS
    }
}
