//! What the rayon adapters cover.

use std::panic::catch_unwind;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};

use rayon::prelude::*;
use tacit_alloc::rayon::{ParallelIteratorExt, install, join, scope, spawn};
use tacit_alloc::{Arena, Panic, Temp, context, with_allocator};

use crate::{mark, marks, pool};

/// Counts the closures that ran, each of which must be in the context.
#[derive(Default)]
struct Probe(AtomicU64);

impl Probe {
    fn pass<T>(&self, item: T) -> T {
        assert!(context::with_value(|value: Option<&u8>| value == Some(&7)));
        self.0.fetch_add(1, Relaxed);
        mark();
        item
    }
}

#[track_caller]
fn assert_covered(work: impl FnOnce(&Probe) + Send) {
    let (pool, arena, probe) = (pool(3), Arena::new(), Probe::default());
    let monitor = arena.monitor();
    context::provide_shared(Arc::new(7_u8), || {
        with_allocator!(&arena, { install(&pool, || work(&probe)) });
    });
    assert_ne!(marks(&monitor), 0);
    assert_eq!(marks(&monitor), probe.0.into_inner());
    let leftovers = pool.broadcast(|_| context::with_value(|value: Option<&u8>| value.copied()));
    assert_eq!(leftovers, [None; 3]);
}

fn numbers() -> impl IndexedParallelIterator<Item = usize> {
    (0..100).into_par_iter().with_max_len(7)
}

#[test]
fn last_in_a_chain_it_covers_every_closure() {
    assert_covered(|probe| {
        let sum = (numbers().map(|n| probe.pass(n)).zip(numbers()).filter(|_| probe.pass(true)))
            .map_init(|| probe.pass(()), |(), (a, b)| probe.pass(a + b))
            .flat_map_iter(|n| probe.pass([n, 1]))
            .fold(|| probe.pass(0), |sum, n| probe.pass(sum + n))
            .in_current_context()
            .reduce(|| probe.pass(0), |a, b| probe.pass(a + b));
        assert_eq!(sum, 10_000);
    });
}

#[test]
fn first_in_a_chain_it_covers_every_closure() {
    assert_covered(|probe| {
        let even = numbers().in_current_context().map(|n| probe.pass(n));
        let even = even.filter(|n| probe.pass(n % 2 == 0));
        assert_eq!(even.reduce(|| probe.pass(0), |a, b| probe.pass(a + b)), 2450);
    });
}

#[test]
fn it_stays_indexed() {
    assert_covered(|probe| {
        let inside = || numbers().map(|n| probe.pass(n)).in_current_context();
        assert_eq!((inside().len(), inside().opt_len()), (100, Some(100)));
        let mut pairs = Vec::new();
        inside().rev().enumerate().map(|pair| probe.pass(pair)).collect_into_vec(&mut pairs);
        assert!(pairs.into_iter().eq((0..100).rev().enumerate()));
        assert!(inside().zip(inside()).all(|(a, b)| probe.pass(a == b)));
        assert_eq!(inside().step_by(10).map(|n| probe.pass(n)).sum::<usize>(), 450);
        assert_eq!(inside().take(3).map(|n| probe.pass(n)).collect::<Vec<_>>(), [0, 1, 2]);
    });
}

#[test]
fn it_covers_a_bridged_iterator() {
    assert_covered(|probe| {
        let bridged = (0..100).map(|n| probe.pass(n)).par_bridge();
        assert_eq!(bridged.in_current_context().map(|n| probe.pass(n)).sum::<u32>(), 4950);
    });
}

#[test]
fn flat_map_is_covered_with_an_adapter_inside_and_out() {
    assert_covered(|probe| {
        let inner = |n| (0..probe.pass(n % 4)).into_par_iter().in_current_context();
        let all = numbers().in_current_context().flat_map(inner).map(|n| probe.pass(n));
        assert_eq!(all.count(), 150);
    });
}

#[test]
fn a_search_still_stops_early() {
    let endless = (0..u64::MAX).into_par_iter().in_current_context();
    assert_eq!(endless.find_first(|&n| n == 10), Some(10));
}

#[test]
fn joins_and_scoped_jobs_inherit_at_any_depth() {
    fn leaves(depth: u32, probe: &Probe) -> u32 {
        let Some(depth) = probe.pass(depth).checked_sub(1) else { return 1 };
        let (left, right) = join(|| leaves(depth, probe), || leaves(depth, probe));
        left + right
    }
    assert_covered(|probe| assert_eq!(leaves(6, probe), 64));
    assert_covered(|probe| {
        scope(|jobs| {
            (0..probe.pass(9))
                .for_each(|_| jobs.spawn(|jobs| probe.pass(jobs).spawn(|_| probe.pass(()))));
        });
    });
}

#[test]
fn a_spawned_job_keeps_the_arena_after_it_is_dropped() {
    let (pool, (sender, receiver)) = (pool(1), mpsc::channel());
    let monitor = pool.install(|| {
        let arena = Arena::new();
        with_allocator!(&arena, { spawn(move || sender.send((mark(), vec![1; 9])).unwrap()) });
        arena.monitor()
    });
    assert_eq!(receiver.recv().unwrap().1, [1; 9]);
    // The only worker takes this up once the job has left its scope.
    assert_eq!(pool.install(|| marks(&monitor)), 1);
}

#[test]
fn a_replaced_temp_allocator_is_inherited() {
    let arena = Arena::new();
    let on_temp = |_| with_allocator!(Temp, { mark() });
    context::with_temp(&arena, || numbers().in_current_context().for_each(on_temp));
    assert_eq!(marks(&arena.monitor()), 100);
}

#[test]
fn values_nest_inside_a_piece() {
    let seen = || context::with_value(|value: Option<&u8>| value.copied());
    context::provide_shared(Arc::new(7_u8), || {
        numbers().in_current_context().for_each(|_| {
            assert_eq!(context::provide(&8_u8, seen), Some(8));
            assert_eq!(context::provide(&"other", seen), Some(7));
            assert_eq!(context::provide_shared(Arc::new(9_u8), || join(seen, seen)).1, Some(9));
            assert_eq!(seen(), Some(7));
        });
    });
}

#[test]
fn a_panic_leaves_every_worker_outside_the_arena() {
    let (pool, arena) = (std::panic::AssertUnwindSafe(pool(2)), Arena::new());
    let fail = || numbers().in_current_context().for_each(|n| assert_ne!(n, 50));
    assert!(catch_unwind(|| with_allocator!(&arena, { install(&pool, fail) })).is_err());
    let before = arena.stats();
    // A worker that was left in the arena would not publish its counts, but would capture it.
    let contexts = pool.broadcast(|_| context::capture());
    contexts.iter().for_each(|context| context.enter(mark));
    assert_eq!(arena.stats(), before);
}

#[test]
fn a_panic_scope_judges_the_closures_and_not_rayon() {
    let pool = pool(2);
    let sum = |each: fn(usize) -> usize| {
        let work = || numbers().map(each).in_current_context().sum::<usize>();
        catch_unwind(std::panic::AssertUnwindSafe(|| {
            with_allocator!(Panic, { install(&pool, work) })
        }))
    };
    assert_eq!(sum(|n| n).unwrap(), 4950);
    assert!(sum(|n| *std::hint::black_box(Box::new(n))).is_err());
}
