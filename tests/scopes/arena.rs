//! `Arena`: what it serves, what it spills, and its figures.

use std::alloc::{self, Layout};
use std::hint::black_box;

use tacit_alloc::{Arena, with_allocator};

use crate::support::*;

#[test]
fn unmodified_crates_allocate_from_it() {
    let parse = || {
        let json: serde_json::Value = serde_json::from_str(r#"{"a": [1, "two", {}]}"#).unwrap();
        (json, syn::parse_file(include_str!("support.rs")).unwrap())
    };
    let mut arena = Arena::new();
    let parsed = with_allocator!(&arena, { parse() });
    assert!(arena.stats().allocations > 1000 && arena.reset().blocks > 100);
    overwrite(&arena);
    assert!(parsed == parse());
}

#[test]
fn blocks_have_no_header_and_a_scope_resumes_the_cursor() {
    let (a, b) = (roomy_arena(), roomy_arena());
    let words = with_allocator!(&a, {
        let first = word();
        let second = with_allocator!(&b, { (word(), with_allocator!(&a, { word() })).1 });
        [first, second, word()]
    });
    let last = with_allocator!(&a, { word() });
    let addresses = words.iter().chain([&last]).map(|word| (&raw const **word).addr());
    assert!(addresses.clone().zip(addresses.skip(1)).all(|(this, next)| next == this + 8));
}

#[test]
fn a_reset_with_nothing_live_starts_again() {
    let mut arena = roomy_arena();
    let first = with_allocator!(&arena, { std::ptr::from_ref(&*word()).addr() });
    arena.reset();
    assert_eq!(with_allocator!(&arena, { std::ptr::from_ref(&*word()).addr() }), first);
}

#[test]
fn zeroed_blocks_are_zero_in_reused_memory() {
    let mut arena = roomy_arena();
    overwrite(&arena);
    arena.reset();
    assert!(with_allocator!(&arena, { (1..2000).all(|len| is_all(0, &bytes(0, len))) }));
}

#[test]
fn large_and_over_aligned_requests_spill_and_are_counted() {
    let mut arena = Arena::new();
    let aligned = Layout::from_size_align(64, 1 << 20).unwrap();
    let large = with_allocator!(&arena, { bytes(1, 1 << 20) });
    // SAFETY: the size is not zero.
    let block = with_allocator!(&arena, { unsafe { alloc::alloc(aligned) } });
    assert!(!black_box(block).is_null() && block.addr().is_multiple_of(1 << 20));
    let stats = arena.stats();
    assert_eq!((stats.allocations, stats.spills, stats.spilled_bytes), (0, 2, (1 << 20) + 64));
    assert!(arena.reset().is_empty() && is_all(1, &large));
    // SAFETY: the block has that layout.
    unsafe { alloc::dealloc(block, aligned) };
}

#[test]
fn the_largest_requests_are_errors_that_lose_nothing() {
    #[repr(align(4096))]
    struct Page(#[expect(dead_code)] u8);
    let mut arena = roomy_arena();
    let kept = with_allocator!(&arena, {
        let mut last = bytes(1, 16);
        assert!(black_box(&mut last).try_reserve_exact(isize::MAX as usize - 16).is_err());
        assert!(black_box(&mut Vec::<u8>::new()).try_reserve(isize::MAX as usize).is_err());
        assert!(
            black_box(&mut Vec::<Page>::new()).try_reserve(isize::MAX as usize / 4096).is_err()
        );
        (last, word())
    });
    assert_eq!((arena.reset().blocks, kept), (2, (bytes(1, 16), word())));
}

#[test]
fn an_impossible_capacity_is_an_error() {
    for bytes in [usize::MAX, isize::MAX as usize] {
        assert!(Arena::try_with_capacity(bytes).is_err());
    }
    assert!(panic_message(|| Arena::with_capacity(usize::MAX)).contains(&usize::MAX.to_string()));
}

#[test]
fn it_goes_on_past_its_capacity() {
    for capacity in [0, 1, 100_000] {
        let mut arena = Arena::with_capacity(capacity);
        let words: Vec<_> = with_allocator!(&arena, { (0..100_000).map(|_| word()).collect() });
        assert_eq!(arena.reset().blocks, words.len());
    }
}

#[test]
fn explicit_blocks_have_a_cursor_of_their_own() {
    let mut arena = Arena::new();
    let kept = with_allocator!(&arena, {
        let (text, mut list) = (arena.alloc_str("explicit"), tacit_alloc::Vec::new_in(&arena));
        list.extend(0..1000);
        let kept = word();
        assert_eq!((&*text, list[999]), ("explicit", 999));
        kept
    });
    assert_eq!((requests(&arena), arena.reset().blocks), (1, 1));
    assert_eq!(((*arena).stats().used, kept), (0, word()));
}

#[test]
fn it_moves_between_threads() {
    let mut arena = Arena::new();
    let here = with_allocator!(&arena, { word() });
    let (there, mut arena) =
        on_new_thread(move || (with_allocator!(&mut arena, { word() }), arena));
    assert_eq!((arena.reset().blocks, here), (2, there));
}

#[test]
fn it_may_live_in_a_block_that_it_served() {
    let arena = Arena::new();
    let mut home = with_allocator!(&arena, { black_box(Box::new(None)) });
    let arena = home.insert(arena);
    arena.reset();
    overwrite(&*arena);
    assert!(requests(arena) > 4096);
}

#[test]
fn a_new_arena_inherits_no_figures_or_survivors() {
    let kept = with_allocator!(&Arena::new(), { (word(), bytes(1, 1 << 20)) });
    let mut arena = Arena::new();
    with_allocator!(&arena, {});
    assert_eq!((arena.stats(), arena.reset()), Default::default());
    assert_eq!(kept.0, word());
}
