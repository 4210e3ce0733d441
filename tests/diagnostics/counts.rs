//! `measure`.

use std::hint::black_box;
use std::panic::catch_unwind;

use tacit_alloc::{Arena, Budget, Handle, Heap, Nil, ScopeAllocator, Slab, Temp, Usage};
use tacit_alloc::{context, measure, temp_guard, with_allocator};

pub fn bytes(len: usize) -> Vec<u8> {
    black_box(vec![1; len])
}

fn figures(usage: Usage) -> (u64, u64, u64, i64, u64) {
    (usage.allocations, usage.frees, usage.bytes, usage.net_bytes, usage.peak)
}

#[repr(align(128))]
struct Aligned(#[expect(dead_code)] [u8; 128]);

/// Plain, zeroed, aligned, grown and large blocks, and enough of them to fill many chunks.
fn assert_exact_under(allocator: impl ScopeAllocator) {
    let mut kept = Vec::with_capacity(20_000);
    let (last, usage) = measure(|| {
        with_allocator!(allocator, {
            kept.extend((0..20_000).map(|_| bytes(50)));
            kept.clear();
            drop((black_box(vec![0_u8; 30]), black_box(Box::new(Aligned([0; 128]))), bytes(8)));
            drop(bytes(100_000));
            let mut last = bytes(10);
            last.reserve_exact(90);
            last
        })
    });
    assert_eq!(figures(usage), (20_006, 20_005, 1_100_276, 100, 1_000_000));
    assert_eq!(figures(measure(|| drop(last)).1), (0, 1, 0, -100, 0));
}

#[test]
fn counts_are_the_same_whichever_allocator_serves() {
    assert_exact_under(Heap);
    assert_exact_under(Temp);
    assert_exact_under(Arena::new());
    assert_exact_under(Arena::with_capacity(1 << 20));
    assert_exact_under(Handle::new(Slab::new()));
    assert_exact_under(Handle::new(bumpalo::Bump::new()));
    Budget::new(0).enter(|| {
        assert_exact_under(Heap);
        assert_exact_under(Arena::new());
    });
}

#[test]
fn a_free_is_seen_when_its_batch_was_already_open() {
    with_allocator!(&Arena::new(), {
        let (first, second) = (bytes(8), bytes(8));
        drop(first);
        assert_eq!(measure(|| drop(second)).1.frees, 1);
    });
}

#[test]
fn the_crates_own_bookkeeping_is_not_counted() {
    let on_a_new_thread = std::thread::spawn(|| {
        measure(|| {
            let arena = Arena::new();
            let captured = with_allocator!(&arena, { context::capture() });
            temp_guard!({ captured.enter(|| Budget::new(1).enter(|| drop(bytes(5)))) });
        })
    });
    assert_eq!(figures(on_a_new_thread.join().unwrap().1), (1, 1, 5, 0, 5));
}

#[test]
fn explicit_allocators_show_as_what_they_take_from_the_heap() {
    let direct = measure(|| drop(black_box(tacit_alloc::Vec::<u8, _>::with_capacity_in(70, Heap))));
    assert_eq!(figures(direct.1), (1, 1, 70, 0, 70));
    let arena = Arena::new();
    let (_, usage) = measure(|| (*arena.alloc(1_u8), *arena.alloc(2_u8)));
    assert_eq!((usage.allocations, usage.frees), (1, 0));
}

#[test]
fn a_refused_request_is_not_counted() {
    let (refused, usage) =
        measure(|| with_allocator!(Nil, { black_box(&mut Vec::<u8>::new()).try_reserve(9) }));
    assert!(refused.is_err());
    assert_eq!(usage, Usage::default());
}

#[test]
fn a_nested_measure_has_its_own_peak_and_adds_to_the_outer() {
    let (inner, outer) = measure(|| {
        drop(bytes(500));
        let _held = bytes(100);
        measure(|| drop(bytes(20))).1
    });
    assert_eq!((figures(inner), figures(outer)), ((1, 1, 20, 0, 20), (3, 3, 620, 0, 500)));
}

#[test]
fn counting_goes_on_after_a_nested_measure_has_unwound() {
    let (usage, _) = measure(|| {
        catch_unwind(|| measure(|| std::panic::resume_unwind(Box::new(())))).unwrap_err();
        measure(|| drop(bytes(3))).1
    });
    assert_eq!(figures(usage), (1, 1, 3, 0, 3));
}

#[test]
fn threads_that_run_together_count_only_their_own() {
    std::thread::scope(|threads| {
        for size in 1..=4 {
            threads.spawn(move || {
                let usage = measure(|| (0..20_000).for_each(|_| drop(bytes(size)))).1;
                assert_eq!((usage.allocations, usage.bytes), (20_000, 20_000 * size as u64));
            });
        }
    });
}
