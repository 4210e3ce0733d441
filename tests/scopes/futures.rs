//! Futures with allocators.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use tacit_alloc::{Arena, FutureExt, Nil, Panic, Temp, context, with_allocator};

use crate::support::*;

pub fn poll<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

/// Is pending once.
pub fn pause() -> impl Future<Output = ()> {
    let mut is_first = true;
    std::future::poll_fn(move |task| {
        task.waker().wake_by_ref();
        if std::mem::take(&mut is_first) { Poll::Pending } else { Poll::Ready(()) }
    })
}

struct AllocatesOnDrop;

impl Drop for AllocatesOnDrop {
    fn drop(&mut self) {
        word();
    }
}

/// Makes one block in each of its four polls, and one when it ends or is dropped.
fn four_steps() -> impl Future<Output = [Box<u64>; 4]> + Send {
    let last = AllocatesOnDrop;
    async move {
        let _last = last;
        [word(), (pause().await, word()).1, (pause().await, word()).1, (pause().await, word()).1]
    }
}

#[test]
fn the_scope_is_left_between_polls() {
    let mut future =
        pin!(async { (is_refused(), pause().await, is_refused()) }.with_allocator(Nil));
    assert!(poll(future.as_mut()).is_pending() && !is_refused());
    assert_eq!(poll(future), Poll::Ready((true, (), true)));
}

#[test]
fn a_task_may_move_at_every_await_and_be_cancelled_at_any() {
    for polls in 0..=4 {
        let arena = Arena::new();
        let monitor = arena.monitor();
        let mut task = Box::pin(four_steps().with_allocator(arena));
        let outcome = (0..polls).fold(Poll::Pending, |_, _| on_new_thread(|| poll(task.as_mut())));
        on_new_thread(|| drop(task));
        overwrite(Arena::new());
        assert_eq!(monitor.stats().allocations, polls + 1);
        assert_eq!(outcome.is_ready(), polls == 4);
        assert!(outcome.is_pending() || outcome == Poll::Ready([(); 4].map(|()| word())));
    }
}

#[test]
fn a_cancelled_task_leaves_nothing_live() {
    for polls in 0..4 {
        let mut arena = Arena::new();
        let mut task = Box::pin(four_steps().with_allocator(&mut arena));
        (0..polls).for_each(|_| assert!(on_new_thread(|| poll(task.as_mut())).is_pending()));
        drop(task);
        assert!(arena.reset().is_empty());
    }
}

#[test]
fn futures_nest_and_outer_reaches_the_enclosing_one() {
    let (a, b) = (Arena::new(), Arena::new());
    let inner = async { (four_steps().await, context::outer(word)) }.with_allocator(&b);
    let mut task = pin!(async { (inner.await, word()) }.with_allocator(&a));
    while poll(task.as_mut()).is_pending() {}
    assert_eq!((requests(&a), requests(&b)), (2, 5));
}

#[test]
fn a_future_carries_the_context_that_it_was_made_in() {
    let arena = Arena::new();
    let read =
        async { (four_steps().await, context::with_value(|it: Option<&char>| it.copied())).1 };
    let capture = || with_allocator!(&arena, { read.in_current_context() });
    let mut task = pin!(context::provide_shared(Arc::new('a'), capture));
    let outcomes =
        [(); 4].map(|()| on_new_thread(|| with_allocator!(Nil, { poll(task.as_mut()) })));
    assert_eq!((outcomes[3], requests(&arena)), (Poll::Ready(Some('a')), 5));
}

#[test]
fn under_temp_a_task_uses_each_thread_in_turn() {
    let mut task = pin!(four_steps().with_allocator(Temp));
    let mut step = || on_new_thread(|| (poll(task.as_mut()), context::reset_temp().blocks));
    let steps = [(); 4].map(|()| step());
    assert!(steps.iter().all(|(_, survivors)| *survivors == 1));
    assert_eq!(steps[3].0, Poll::Ready([(); 4].map(|()| word())));
}

#[test]
fn a_poll_that_panics_or_violates_restores_the_context() {
    let failing = pin!(async { panic!("in a poll") }.with_allocator(Nil));
    assert_eq!(panic_message(|| poll::<_>(failing).map(|()| ())), "in a poll");
    let mut violating = pin!(async { (pause().await, bytes(1, 99)) }.with_allocator(Panic));
    assert!(poll(violating.as_mut()).is_pending());
    assert!(panic_message(|| poll(violating)).contains("99 bytes"));
    assert!(!is_refused());
}

#[test]
fn ten_thousand_tasks_keep_their_own_blocks_and_figures() {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(3).build().unwrap();
    let gate = Arc::new(tokio::sync::Barrier::new(10_000));
    let spawn = |index: usize| {
        let (gate, arena) = (Arc::clone(&gate), Arena::new());
        let monitor = arena.monitor();
        let task = async move {
            let before = Box::new(index);
            gate.wait().await;
            let words = four_steps().await;
            (before, words)
        };
        (runtime.spawn(task.with_allocator(arena)), monitor)
    };
    let tasks: Vec<_> = (0..10_000).map(spawn).collect();
    for (index, (task, monitor)) in tasks.into_iter().enumerate() {
        let (before, words) = runtime.block_on(task).unwrap();
        assert_eq!((*before, words), (index, [(); 4].map(|()| word())));
        // The runtime may allocate in a poll too.
        assert!((6..12).contains(&monitor.stats().allocations));
    }
}
