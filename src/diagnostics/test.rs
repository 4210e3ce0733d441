//! What `#[tacit_alloc::test]` expands to.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use core::cell::RefCell;
use core::future::poll_fn;
use core::pin::pin;

use super::report::{Leak, Report, by_caller};
use super::track::Tracker;
use crate::raw::stack::CallStack;
use crate::router::observers::{Counting, Listener, replace_listener, unseen};
use crate::router::witness::Interest;
use crate::router::{require_installed, set_in_test};
use crate::runtime;

/// How many allocations came from each stack, and the sum of their sizes.
type Allocations = BTreeMap<CallStack, (usize, usize)>;

std::thread_local! {
    static HEARD: RefCell<Allocations> = const { RefCell::new(BTreeMap::new()) };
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

/// The checks of one test.
#[derive(Debug)]
pub struct Test {
    tracker: Option<Tracker>,
    max_allocations: Option<usize>,
}

impl Test {
    /// The checks that the attribute's options ask for.
    #[track_caller]
    pub fn new(no_leaks: bool, max_allocations: Option<usize>) -> Self {
        require_installed("`#[tacit_alloc::test]`");
        set_in_test(true);
        let _ = unseen(|| (std::thread::current(), HEARD.take()));
        Self { tracker: no_leaks.then(|| Tracker::new(Interest::OutsidePermit)), max_allocations }
    }

    /// Runs some of the test's own code.
    pub fn check<R>(&self, f: impl FnOnce() -> R) -> R {
        let counted = || {
            if self.max_allocations.is_none() {
                return super::opaque(f);
            }
            let _listening = Listening::to(Some(hear));
            Counting::run(|| super::opaque(f)).0
        };
        runtime::run(|| match &self.tracker {
            Some(tracker) => tracker.run(counted),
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
                let report = unseen(|| Report::of_leaks(tracker.tracking.live_blocks()));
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
    let sites =
        by_caller(heard.iter().map(|(stack, &(count, bytes))| (stack.addresses(), (bytes, count))));
    let total: usize = sites.iter().map(|site| site.blocks).sum();
    let lines = sites.iter().map(|Leak { caller, bytes, blocks, .. }| {
        format!("\n\nallocations: {blocks}, bytes: {bytes}\n  --> {caller}")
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
