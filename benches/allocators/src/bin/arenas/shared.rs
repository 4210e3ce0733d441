//! `SharedArena` beside blink-alloc, on one thread and on two.

use std::alloc::Layout;
use std::hint::{black_box, spin_loop};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use blink_alloc::{Blink, SyncBlinkAlloc};
use harness::{Contender, Options, Table};
use tacit_alloc::{Allocator, SharedArena};

/// Allocations by each thread between resets: enough that the threads overlap almost throughout.
const COUNT: usize = 200_000;

/// Times `work` on every thread at once, from a common start to the last one's end.
fn contender<'a, A: Sync + 'a>(
    name: &str,
    threads: usize,
    (mut arena, reset): (A, fn(&mut A)),
    work: impl Fn(&A) + Sync + 'a,
) -> Contender<'a> {
    Contender::self_timed(name, move |iterations| {
        let mut iteration = || {
            let ready = AtomicUsize::new(0);
            let run = || {
                ready.fetch_add(1, Ordering::Relaxed);
                while ready.load(Ordering::Relaxed) < threads {
                    spin_loop();
                }
                let start = Instant::now();
                work(&arena);
                (start, Instant::now())
            };
            let (start, end) = std::thread::scope(|scope| {
                let others = Vec::from_iter((1..threads).map(|_| scope.spawn(run)));
                let mine = run();
                let others = others.into_iter().map(|other| other.join().unwrap());
                others.fold(mine, |all, one| (all.0.min(one.0), all.1.max(one.1)))
            });
            let resetting = Instant::now();
            reset(&mut arena);
            end - start + resetting.elapsed()
        };
        (0..iterations).map(|_| iteration()).sum()
    })
}

/// Allocates each layout in turn, and writes to each block.
#[inline(always)]
fn fill<E: std::fmt::Debug>(
    layout: impl Fn(usize) -> Layout,
    allocate: impl Fn(Layout) -> Result<std::ptr::NonNull<[u8]>, E>,
) {
    for index in 0..COUNT {
        let block = allocate(layout(index)).unwrap().cast::<u8>();
        // SAFETY: no layout is empty.
        unsafe { block.write(1) };
        black_box(block);
    }
}

fn ours() -> (SharedArena, fn(&mut SharedArena)) {
    (SharedArena::new(), SharedArena::reset)
}

fn blink() -> (SyncBlinkAlloc, fn(&mut SyncBlinkAlloc)) {
    (SyncBlinkAlloc::new(), SyncBlinkAlloc::reset)
}

#[inline(always)]
fn put<'a>(alloc: impl Fn([usize; 3]) -> &'a mut [usize; 3]) {
    (0..COUNT).for_each(|n| _ = black_box(alloc([n; 3])));
}

fn typed_row(table: &mut Table, name: &str, threads: usize) {
    table.time_per(
        name,
        COUNT,
        [
            contender("local()", threads, ours(), |arena| {
                let local = arena.local();
                put(|value| local.alloc(value));
            }),
            contender("Shared", threads, ours(), |arena| put(|value| arena.alloc(value))),
            contender("blink", threads, blink(), |arena| {
                let typed = Blink::new_in(arena);
                put(|value| typed.put_no_drop(value));
            }),
            contender("blink-local", threads, blink(), |arena| {
                let local = arena.local();
                let typed = Blink::new_in(&local);
                put(|value| typed.put_no_drop(value));
            }),
        ],
    );
}

fn layout_row(
    table: &mut Table,
    name: &str,
    threads: usize,
    layout: impl Fn(usize) -> Layout + Sync + Copy,
) {
    table.time_per(
        name,
        COUNT,
        [
            contender("local()", threads, ours(), |arena| {
                let local = arena.local();
                fill(layout, |layout| local.allocate(layout));
            }),
            contender("Shared", threads, ours(), |arena| {
                fill(layout, |layout| arena.allocate(layout))
            }),
            contender("blink", threads, blink(), |arena| {
                fill(layout, |layout| arena.allocate(layout))
            }),
            contender("blink-local", threads, blink(), |arena| {
                let local = arena.local();
                fill(layout, |layout| local.allocate(layout));
            }),
        ],
    );
}

pub fn threads(options: &Options) -> Table {
    let mut table = Table::times("Shared", options);
    let mut rng = fastrand::Rng::with_seed(3);
    let layouts =
        &[(); 1024].map(|()| Layout::from_size_align(rng.usize(1..64), 1 << rng.u32(..5)).unwrap());
    for (threads, label) in [(1, "one thread"), (2, "two threads")] {
        typed_row(&mut table, &format!("{label}, `alloc` of 24 bytes"), threads);
        layout_row(&mut table, &format!("{label}, random layouts"), threads, |n| layouts[n % 1024]);
    }
    table
}
