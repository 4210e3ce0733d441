//! Entering and leaving scopes, and the context's allocator as a value.

use tacit_alloc::{Arena, Heap, Nil, context, with_allocator};

use crate::support::*;

#[test]
fn every_way_out_restores_the_enclosing_allocator() {
    fn leave_by(way: u8) -> Option<()> {
        for _ in 0..1 {
            with_allocator!(Nil, {
                match way {
                    0 => return None,
                    1 => std::hint::black_box(None)?,
                    2 => break,
                    3 => continue,
                    4 => panic!("by unwinding"),
                    _ => assert!(is_refused()),
                }
            });
        }
        Some(())
    }
    let arena = Arena::new();
    with_allocator!(&arena, {
        for way in 0..6 {
            assert_eq!(std::panic::catch_unwind(|| leave_by(way)).is_err(), way == 4);
            let before = requests(&arena);
            word();
            assert_eq!(requests(&arena), before + 1);
        }
    });
}

#[test]
fn the_innermost_scope_serves_at_any_depth() {
    fn descend(arenas: &[Arena]) {
        let [arena, deeper @ ..] = arenas else { return };
        context::with_allocator(arena, || (word(), descend(deeper), word()));
    }
    let arenas: Vec<_> = (0..300).map(|_| Arena::new()).collect();
    descend(&arenas);
    assert!(arenas.iter().all(|arena| requests(arena) == 2));
}

#[test]
fn heap_bypasses_the_context_as_a_scope_and_as_an_allocator() {
    let arena = Arena::new();
    with_allocator!(&arena, {
        with_allocator!(Heap, { word() });
        std::hint::black_box(tacit_alloc::Vec::new_in(Heap)).extend(0..1000);
    });
    assert_eq!(requests(&arena), 0);
}

#[test]
fn outer_goes_one_scope_further_out_each_time() {
    let [a, b, c] = [(); 3].map(|()| Arena::new());
    let counts = || [&a, &b, &c].map(requests);
    with_allocator!(&a, {
        with_allocator!(&b, {
            context::outer(word);
            assert_eq!(counts(), [1, 0, 0]);
            context::outer(|| context::outer(|| context::outer(word)));
            assert_eq!(counts(), [1, 0, 0]);
            context::outer(|| with_allocator!(&c, { (word(), context::outer(word)) }));
            assert_eq!(counts(), [2, 0, 1]);
            word();
        });
    });
    assert_eq!(counts(), [2, 1, 1]);
}

#[test]
fn the_allocator_value_stays_bound_in_other_scopes_and_threads() {
    let (mut arena, other) = (Arena::new(), Arena::new());
    let allocator = with_allocator!(&arena, { context::allocator() });
    let make = || std::hint::black_box(tacit_alloc::Box::new_in(1_u64, allocator.clone()));
    let made = [
        make(),
        with_allocator!(&arena, { make() }),
        with_allocator!(&other, { make() }),
        with_allocator!(Nil, { make() }),
        on_new_thread(make),
    ];
    assert_eq!((requests(&arena), requests(&other), arena.reset().blocks), (5, 0, 5));
    overwrite(&arena);
    assert!(made.iter().all(|number| **number == 1));
}

#[test]
fn the_allocator_value_outlives_its_arena() {
    let mut numbers =
        with_allocator!(&Arena::new(), { tacit_alloc::Vec::new_in(context::allocator()) });
    for number in 0..100_000 {
        numbers.push(number);
    }
    overwrite(Arena::new());
    numbers.truncate(10);
    numbers.shrink_to_fit();
    assert!(numbers.into_iter().eq(0..10));
}

#[test]
fn the_allocator_value_of_nil_refuses_and_with_no_scope_is_the_heap() {
    let nil = with_allocator!(Nil, { context::allocator() });
    assert!(tacit_alloc::Box::try_new_in(1, &nil).is_err());
    assert!(with_allocator!(nil, { is_refused() }));
    let heap = context::allocator();
    assert!(with_allocator!(Nil, { tacit_alloc::Box::try_new_in(1, heap) }).is_ok());
}
