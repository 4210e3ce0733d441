//! What a job sees when a waiting worker steals it.
//!
//! The waits are forced. In a pool of two, one worker is held in the second half of the work until
//! a stranger's job has run, so only the other, which waits for that half, can run it.

use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Barrier};
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;
use rayon::ThreadPool;
use rayon::prelude::*;
use tacit_alloc::rayon::{ParallelIteratorExt, install, join, scope, without_context};
use tacit_alloc::{Arena, Temp, context, with_allocator};

use crate::{mark, marks, pool};

/// Which parts of the waiting job's context the stranger used.
#[derive(Debug, Default, PartialEq)]
struct Leaks {
    /// One for the allocator, and one for the scope around it, through `context::outer`.
    allocators: u64,
    temp: u64,
    value: bool,
}

/// The thread that ran the stranger, and whether it saw the value.
type Report = (ThreadId, bool);

struct Trap {
    pool: ThreadPool,
    both_started: Barrier,
    stranger: (Sender<Report>, Mutex<Receiver<Report>>),
    report: Mutex<Option<Report>>,
}

impl Trap {
    /// To be called as both halves of the work.
    fn half(&self, index: usize) {
        self.both_started.wait();
        if index == 1 {
            self.send_stranger();
        }
    }

    fn send_stranger(&self) {
        let sender = self.stranger.0.clone();
        self.pool.spawn(move || {
            mark();
            context::outer(mark);
            with_allocator!(Temp, { mark() });
            let has_value = context::with_value(|value: Option<&u8>| value.is_some());
            sender.send((thread::current().id(), has_value)).unwrap();
        });
        *self.report.lock() = self.stranger.1.lock().recv_timeout(Duration::from_secs(120)).ok();
    }
}

/// Runs `work` on a worker, inside scopes of every kind.
fn leaks(work: impl FnOnce(&Trap) + Send) -> Leaks {
    let (sender, receiver) = channel();
    let trap = Trap {
        pool: pool(2),
        both_started: Barrier::new(2),
        stranger: (sender, Mutex::new(receiver)),
        report: Mutex::new(None),
    };
    trap.pool.install(|| {
        let [outer, inner, temp] = [(); 3].map(|()| Arena::new());
        let in_scopes = || with_allocator!(&outer, { with_allocator!(&inner, { work(&trap) }) });
        context::provide_shared(Arc::new(7_u8), || context::with_temp(&temp, in_scopes));
        let (thief, value) = trap.report.lock().expect("the stranger ran");
        assert_eq!(thief, thread::current().id());
        let [outer, inner, temp] = [outer, inner, temp].map(|arena| {
            let monitor = arena.monitor();
            drop(arena);
            marks(&monitor)
        });
        Leaks { allocators: outer + inner, temp, value }
    })
}

fn halves() -> impl IndexedParallelIterator<Item = usize> {
    (0..2).into_par_iter()
}

/// Shows that the trap works.
#[test]
fn rayons_own_join_leaks_the_whole_context() {
    let leaks = leaks(|trap| _ = rayon::join(|| trap.half(0), || trap.half(1)));
    assert_eq!(leaks, Leaks { allocators: 2, temp: 1, value: true });
}

#[test]
fn without_context_hides_it_from_rayons_own_calls() {
    let work = |trap: &Trap| without_context(|| halves().for_each(|index| trap.half(index)));
    assert_eq!(leaks(work), Leaks::default());
}

#[test]
fn join_leaks_nothing() {
    assert_eq!(leaks(|trap| _ = join(|| trap.half(0), || trap.half(1))), Leaks::default());
}

#[test]
fn scope_leaks_nothing() {
    let work = |trap: &Trap| {
        scope(|jobs| {
            jobs.spawn(|_| trap.half(1));
            trap.half(0);
        });
    };
    assert_eq!(leaks(work), Leaks::default());
}

#[test]
fn installing_in_another_pool_leaks_nothing() {
    let other = pool(1);
    let work = |trap: &Trap| {
        let released = Barrier::new(2);
        without_context(|| {
            rayon::in_place_scope(|jobs| {
                // Keeps the second worker away from the stranger.
                jobs.spawn(|_| _ = (trap.both_started.wait(), released.wait()));
                trap.both_started.wait();
                let arena = Arena::new();
                with_allocator!(&arena, { install(&other, || trap.send_stranger()) });
                released.wait();
                assert_eq!(arena.stats().spills, 0);
            });
        });
    };
    assert_eq!(leaks(work), Leaks::default());
}

#[test]
fn an_iterator_leaks_nothing() {
    let work = |trap: &Trap| halves().in_current_context().for_each(|index| trap.half(index));
    assert_eq!(leaks(work), Leaks::default());
}

#[test]
fn an_iterator_that_is_pulled_by_index_leaks_nothing() {
    let work = |trap: &Trap| {
        halves().in_current_context().enumerate().for_each(|(index, _)| trap.half(index));
    };
    assert_eq!(leaks(work), Leaks::default());
}

#[test]
fn nested_iterators_leak_nothing() {
    let one = || rayon::iter::once(());
    let after = |trap: &Trap| {
        one().flat_map(|()| halves()).in_current_context().for_each(|index| trap.half(index));
    };
    assert_eq!(leaks(after), Leaks::default());
    let inside_and_out = |trap: &Trap| {
        let all = one().in_current_context().flat_map(|()| halves().in_current_context());
        all.for_each(|index| trap.half(index));
    };
    assert_eq!(leaks(inside_and_out), Leaks::default());
}

#[test]
fn a_job_of_ours_sees_nothing_of_the_job_that_stole_it() {
    pool(1).install(|| {
        let (thief, own) = (Arena::new(), Arena::new());
        with_allocator!(&own, {
            tacit_alloc::rayon::spawn(|| {
                mark();
                context::outer(mark);
                with_allocator!(Temp, { mark() });
            });
        });
        context::with_temp(&thief, || with_allocator!(&thief, { rayon::yield_now() }));
        assert_eq!((own.stats().spills, thief.stats().spills), (1, 0));
    });
}
