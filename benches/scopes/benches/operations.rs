//! The cost of each of our own operations.

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use std::hint::black_box;
use std::time::{Duration, Instant};
use tacit_alloc::{Allocator, Arena, Heap, Implicit, Temp, context};
use tacit_alloc::{temp_guard, tformat, with_allocator};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

/// Operations in one scope, where the scope's own cost should not show.
const BATCH: u64 = 1000;

fn new_box() -> Box<[u64; 3]> {
    black_box(Box::new([0; 3]))
}

fn repeat<R>(mut operation: impl FnMut() -> R) {
    (0..BATCH).for_each(|_| drop(black_box(operation())));
}

fn entry(criterion: &mut Criterion) {
    let arena = Arena::new();
    with_allocator!(&arena, { new_box() });
    let mut group = criterion.benchmark_group("entry");
    group.bench_function("arena", |b| b.iter(|| with_allocator!(&arena, { black_box(()) })));
    group.bench_function("heap", |b| b.iter(|| with_allocator!(Heap, { black_box(()) })));
    group.bench_function("temp", |b| b.iter(|| with_allocator!(Temp, { black_box(()) })));
    group.bench_function("guard", |b| b.iter(|| temp_guard!({ black_box(()) })));
    group.bench_function("guard that lends one value", |b| {
        b.iter(|| temp_guard!(|temp| *black_box(temp.alloc(1_u64))));
    });
}

fn allocate_and_free(criterion: &mut Criterion) {
    let arena = Arena::new();
    let mut group = criterion.benchmark_group("allocate and free");
    group.throughput(Throughput::Elements(BATCH));
    group.bench_function("no scope", |b| b.iter(|| repeat(new_box)));
    group.bench_function("heap", |b| b.iter(|| with_allocator!(Heap, { repeat(new_box) })));
    group.bench_function("arena", |b| b.iter(|| with_allocator!(&arena, { repeat(new_box) })));
    group.bench_function("temp", |b| b.iter(|| with_allocator!(Temp, { repeat(new_box) })));
}

fn vectors(criterion: &mut Criterion) {
    fn grow<A: Allocator>(allocator: A) -> tacit_alloc::Vec<u32, A> {
        let mut vector = tacit_alloc::Vec::new_in(allocator);
        (0..black_box(20)).for_each(|n| vector.push(n));
        vector
    }
    let arena = Arena::new();
    let mut group = criterion.benchmark_group("vector of 20");
    group.throughput(Throughput::Elements(BATCH));
    group.bench_function("Heap", |b| b.iter(|| repeat(|| grow(Heap))));
    group.bench_function("context::allocator", |b| {
        b.iter(|| with_allocator!(&arena, { repeat(|| grow(context::allocator())) }));
    });
    group.bench_function("context::temp", |b| {
        b.iter(|| temp_guard!({ repeat(|| grow(context::temp())) }));
    });
    group.bench_function("lent temp", |b| b.iter(|| temp_guard!(|temp| repeat(|| grow(temp)))));
}

fn formatting(criterion: &mut Criterion) {
    let (name, id) = black_box(("order", 123_456));
    let mut group = criterion.benchmark_group("formatting");
    group.bench_function("format!", |b| b.iter(|| format!("/shop/{name}/{id}/items")));
    group.bench_function("tformat!", |b| b.iter(|| tformat!("/shop/{name}/{id}/items")));
}

fn lifecycle(criterion: &mut Criterion) {
    let mut arena = Arena::new();
    let mut group = criterion.benchmark_group("arena");
    group.bench_function("new, drop", |b| b.iter(Arena::new));
    group.bench_function("new, one box, drop", |b| {
        b.iter(|| with_allocator!(&Arena::new(), { drop(new_box()) }));
    });
    group.bench_function("one box, reset", |b| {
        b.iter(|| {
            with_allocator!(&arena, { drop(new_box()) });
            arena.reset()
        });
    });
    group.bench_function("reset alone, after 1 MB", |b| {
        b.iter_custom(|iterations| {
            let mut fill_and_reset = || {
                with_allocator!(&arena, { drop(black_box(vec![Box::new([0_u8; 1000]); 1000])) });
                let start = Instant::now();
                black_box(arena.reset());
                start.elapsed()
            };
            (0..iterations).map(|_| fill_and_reset()).sum()
        });
    });
}

criterion_group! {
    name = operations;
    config = Criterion::default()
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = entry, allocate_and_free, vectors, formatting, lifecycle
}
criterion_main!(operations);
