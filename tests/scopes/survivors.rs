//! Blocks that outlive their scope, their arena or their thread.

use std::hint::black_box;
use std::sync::OnceLock;

use rayon::prelude::*;
use tacit_alloc::{Arena, Temp, context, with_allocator};
use tracing_subscriber::registry::{LookupSpan, Registry};

use crate::support::*;

#[test]
fn results_statics_pools_and_spans_outlive_a_reset() {
    static NAME: OnceLock<String> = OnceLock::new();
    let mut arena = Arena::new();
    let (result, pool, dispatch, span) = with_allocator!(&arena, {
        NAME.get_or_init(|| "made in a scope".repeat(3));
        let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
        let dispatch = tracing::Dispatch::new(Registry::default());
        let span = tracing::dispatcher::with_default(&dispatch, || tracing::info_span!("request"));
        (bytes(7, 4096), pool, dispatch, span)
    });
    assert!(!arena.reset().is_empty());
    overwrite(&arena);

    assert!(is_all(7, &result));
    assert_eq!(NAME.get(), Some(&"made in a scope".repeat(3)));
    assert_eq!(pool.install(|| (1..=1000_u32).into_par_iter().sum::<u32>()), 500_500);
    let registry = dispatch.downcast_ref::<Registry>().unwrap();
    assert_eq!(registry.span(&span.id().unwrap()).unwrap().name(), "request");
}

#[test]
fn a_panic_payload_outlives_a_reset() {
    let mut arena = Arena::new();
    let message = panic_message(|| with_allocator!(&arena, { panic!("code {}", black_box(42)) }));
    arena.reset();
    overwrite(&arena);
    assert_eq!(message, "code 42");
}

#[test]
fn blocks_outlive_their_arena_and_their_thread() {
    let made = on_new_thread(|| {
        [
            with_allocator!(&Arena::new(), { bytes(1, 100) }),
            with_allocator!(Temp, { bytes(1, 100) }),
        ]
    });
    overwrite(Arena::new());
    on_new_thread(|| overwrite(Temp));
    assert!(is_all(1, &made.concat()));
}

#[test]
fn each_survivor_is_counted_by_one_reset() {
    let mut arena = roomy_arena();
    let first = with_allocator!(&arena, { (bytes(1, 20), drop(word()), word()) });
    let survivors = arena.reset();
    assert_eq!((survivors.blocks, survivors.bytes), (2, 24 + 8));
    assert!(arena.reset().is_empty());

    // As many blocks are live as before, and yet one is a new survivor.
    let second = with_allocator!(&arena, { (drop(first.2), word()).1 });
    assert_eq!(arena.reset().blocks, 1);
    overwrite(&arena);
    assert_eq!((first.0, second), (bytes(1, 20), word()));
}

#[test]
fn a_free_from_any_scope_or_thread_reaches_the_owner() {
    let (mut arena, mut other) = (Arena::new(), Arena::new());
    let [a, b, c, d] = with_allocator!(&arena, { [word(), word(), word(), word()] });
    let from_heap = word();
    with_allocator!(&other, { drop((a, from_heap)) });
    with_allocator!(tacit_alloc::Nil, { drop(b) });
    on_new_thread(|| drop(c));
    drop(d);
    assert!(arena.reset().is_empty() && other.reset().is_empty());
    assert_eq!((requests(&arena), requests(&other)), (4, 0));
}

#[test]
fn a_heap_block_that_grows_in_a_scope_stays_on_the_heap() {
    let (mut arena, mut grown) = (roomy_arena(), bytes(3, 16));
    with_allocator!(&arena, { (16..64 * 1024).for_each(|_| black_box(&mut grown).push(3)) });
    assert!(arena.reset().is_empty());
    assert_eq!(requests(&arena), 0);
    overwrite(&arena);
    assert_eq!(grown, bytes(3, 64 * 1024));
}

#[test]
fn an_arena_block_grows_on_another_thread() {
    let mut arena = roomy_arena();
    let mut grown = with_allocator!(&arena, { bytes(3, 16) });
    on_new_thread(|| grown.resize(64 * 1024, 3));
    assert!(arena.reset().is_empty(), "it has moved to the heap");
    overwrite(&arena);
    assert_eq!(grown, bytes(3, 64 * 1024));
}

#[test]
fn an_arena_block_grows_in_place_or_moves_to_the_current_arena() {
    let (mut arena, mut other) = (roomy_arena(), roomy_arena());
    let mut grown = with_allocator!(&arena, { bytes(3, 16) });
    let start = grown.as_ptr();
    with_allocator!(&arena, { black_box(&mut grown).resize(1000, 3) });
    assert_eq!(grown.as_ptr(), start);
    with_allocator!(&other, { black_box(&mut grown).resize(5000, 3) });
    assert_eq!((arena.reset().blocks, other.reset().blocks), (0, 1));
    assert_eq!(grown, bytes(3, 5000));
}

#[test]
fn a_survivor_that_grows_after_a_reset_overlaps_nothing() {
    let mut arena = roomy_arena();
    let mut survivor = with_allocator!(&arena, { bytes(3, 16) });
    arena.reset();
    let next = with_allocator!(&arena, {
        black_box(&mut survivor).resize(200, 3);
        bytes(4, 200)
    });
    assert_eq!(arena.reset().blocks, 2);
    assert_eq!((survivor, next), (bytes(3, 200), bytes(4, 200)));
}

#[test]
fn outer_hands_a_result_over_without_a_survivor() {
    let (mut caller, mut arena) = (Arena::new(), Arena::new());
    let result = with_allocator!(&caller, { with_allocator!(&arena, { context::outer(word) }) });
    assert_eq!((arena.reset().blocks, caller.reset().blocks, result), (0, 1, word()));
}
