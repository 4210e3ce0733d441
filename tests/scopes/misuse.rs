//! Guards that are forgotten or end out of order, which safe code can bring about with an await
//! that the macros cannot see.

use std::pin::Pin;

use fastrand::Rng;
use tacit_alloc::__private::{Scope, TempGuard};
use tacit_alloc::{Arena, Heap, Nil, Temp, context, temp_guard, tformat, with_allocator};

use crate::block::Block;
use crate::futures::{pause, poll};
use crate::support::*;

macro_rules! hidden_await {
    () => {
        pause().await
    };
}

type Task<'a> = Pin<Box<dyn Future<Output = ()> + 'a>>;

/// Runs a task up to its first await.
fn suspended<'a>(task: impl Future<Output = ()> + 'a) -> Task<'a> {
    let mut task = with_allocator!(Heap, { Box::pin(task) });
    assert!(poll(task.as_mut()).is_pending());
    task
}

fn suspended_in(arena: &Arena) -> Task<'_> {
    suspended(async move { with_allocator!(arena, { hidden_await!() }) })
}

#[test]
fn a_forgotten_future_keeps_its_scope_usable_after_the_arena_is_gone() {
    let made = on_new_thread(|| {
        let mut arena = Arena::new();
        std::mem::forget(suspended_in(&arena));
        let before = word();
        assert_eq!(arena.reset().blocks, 1, "the scope is still entered");
        drop(arena);
        let after = bytes(1, 100);
        overwrite(Arena::new());
        (before, after)
    });
    overwrite(Arena::new());
    assert_eq!(made, (word(), bytes(1, 100)));
}

#[test]
fn an_arena_may_move_to_another_thread_while_a_forgotten_scope_uses_it() {
    let churn = |seed| {
        let mut random = Rng::with_seed(seed);
        let mut blocks = [(); 16].map(|()| None);
        (0..20_000).for_each(|_| blocks[random.usize(..16)] = Some(Block::new(&mut random)));
    };
    on_new_thread(|| {
        let mut arena = Arena::new();
        std::mem::forget(suspended_in(&arena));
        let elsewhere = std::thread::spawn(move || {
            arena.reset();
            with_allocator!(&arena, { churn(1) });
            arena.reset()
        });
        churn(2);
        assert!(elsewhere.join().unwrap().is_empty());
    });
}

#[test]
fn scopes_end_in_any_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let arenas = [(); 3].map(|()| Arena::new());
        let mut tasks = arenas.each_ref().map(|arena| Some(suspended_in(arena)));
        for index in order {
            tasks[index] = None;
            let mut expected = arenas.each_ref().map(requests);
            if let Some(innermost) = tasks.iter().rposition(Option::is_some) {
                expected[innermost] += 1;
            }
            word();
            assert_eq!(arenas.each_ref().map(requests), expected);
        }
    }
}

#[test]
fn a_scope_may_end_inside_one_that_began_later() {
    let arena = Arena::new();
    let task = suspended_in(&arena);
    with_allocator!(Nil, {
        context::outer(|| drop(task));
        drop(arena);
        assert!(is_refused() && !context::outer(is_refused));
    });
    assert!(!is_refused());
}

#[test]
fn interleaved_guards_each_keep_what_they_lent() {
    let guarded = |text: &'static str| {
        suspended(async move {
            temp_guard!(|temp| {
                let (lent, formatted) = (temp.alloc_str(text), tformat!("{text}"));
                hidden_await!();
                assert_eq!((&*lent, &*formatted), (text, text));
            });
        })
    };
    let (mut first, mut second) = (guarded("first"), guarded("second"));
    assert!(poll(first.as_mut()).is_ready());
    // This one is at the depth that the second has.
    let mut third = guarded("third!");
    temp_guard!(|temp| (temp.alloc_str("overwritten").len(), overwrite(Temp)));
    assert!(poll(second.as_mut()).is_ready() && poll(third.as_mut()).is_ready());
}

#[test]
fn what_a_forgotten_guard_lent_outlives_its_thread() {
    let lent: &'static str = on_new_thread(|| {
        let guard = Pin::static_mut(Box::leak(Box::new(TempGuard::new())));
        let lent = guard.enter().alloc_str("lent");
        tacit_alloc::runtime::Builder::new().allocator(Heap).run(|| overwrite(Temp));
        lent
    });
    on_new_thread(|| temp_guard!(|temp| temp.alloc_str("over").len()));
    assert_eq!(lent, "lent");
}

#[test]
fn a_guard_may_be_entered_twice_or_never() {
    let arena = Arena::new();
    with_allocator!(&arena, {
        drop((Scope::new(&Nil), TempGuard::new()));
        let mut scope = std::pin::pin!(Scope::new(&Nil));
        scope.as_mut().enter();
        scope.as_mut().enter();
        assert!(is_refused());
        scope.set(Scope::new(&Heap));
        word();
    });
    assert_eq!(requests(&arena), 1);
}

#[test]
fn any_order_of_entering_leaving_and_dropping_keeps_every_block() {
    let mut random = Rng::with_seed(7);
    let mut guards: [Option<Task<'_>>; 8] = Default::default();
    let mut blocks = [(); 64].map(|()| None);
    for _ in 0..20_000 {
        blocks[random.usize(..64)] = Some(Block::new(&mut random));
        let kind = random.u8(..6);
        let guard = (kind < 5).then(|| {
            suspended(async move {
                match kind {
                    0 => with_allocator!(&Arena::new(), { hidden_await!() }),
                    1 => with_allocator!(Temp, { hidden_await!() }),
                    2 => with_allocator!(context::allocator(), { hidden_await!() }),
                    3 => with_allocator!(context::temp(), { hidden_await!() }),
                    _ => temp_guard!({ hidden_await!() }),
                }
            })
        });
        guards[random.usize(..8)] = guard;
        if random.u8(..50) == 0 {
            context::reset_temp();
        }
    }
}
