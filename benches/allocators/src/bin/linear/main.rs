//! The stacks, `Scratch` and the wrappers beside mimalloc, per allocation and its free.

mod peer;
mod work;

use harness::{Options, Table};
use peer::{Floor, Mimalloc};
use tacit_alloc::{
    Compat, DoubleStack, Fallback, Heap, Locked, RollbackStack, Sanitized, Scratch, SmallStack,
    Stack,
};
use work::{Batch, Fixed, Growth, Mixed, OneAtATime, Queue, Recursion, Work};

const CAPACITY: usize = 32 << 20;

fn stacks(table: &mut Table, row: &str, work: impl Work, floor: Option<Floor>) {
    if table.selects(row) {
        let double = Box::leak(Box::new(DoubleStack::with_capacity(CAPACITY)));
        let contenders = [
            work.contender("mimalloc", Mimalloc),
            work.contender("Stack", Stack::with_capacity(CAPACITY)),
            work.contender("SmallStack", SmallStack::with_capacity(CAPACITY)),
            work.contender("HighEnd", double.split().1),
            work.contender("RollbackStack", RollbackStack::new()),
        ];
        let floor = floor.map(|floor| work.contender("floor", floor));
        table.time_per(row, work.operations(), contenders.into_iter().chain(floor));
    }
}

fn nested(table: &mut Table, row: &str, work: impl Work) {
    // SAFETY: each nested pattern frees newest first, fits, and needs no padding.
    stacks(table, row, work, Some(unsafe { Floor::new(CAPACITY) }));
}

fn unordered(table: &mut Table, row: &str, work: impl Work) {
    stacks(table, row, work, None);
}

fn ring(table: &mut Table, row: &str, capacity: usize, work: impl Work) {
    if table.selects(row) {
        let scratch = &*Box::leak(Box::new(Scratch::with_capacity(capacity)));
        let contenders = [work.contender("mimalloc", Mimalloc), work.contender("Scratch", scratch)];
        table.time_per(row, work.operations(), contenders);
        assert_eq!(scratch.spills(), 0, "the ring is too small for `{row}`");
    }
}

fn wrappers(table: &mut Table, row: &str, work: impl Work) {
    if table.selects(row) {
        let stack = || Stack::with_capacity(CAPACITY);
        let contenders = [
            work.contender("mimalloc", Mimalloc),
            work.contender("Stack", stack()),
            work.contender("Fallback", Fallback::new(stack(), Heap)),
            work.contender("Compat", Compat::new(stack())),
            work.contender("Locked", Locked::new(stack())),
            work.contender("Sanitized", Sanitized::new(stack())),
        ];
        table.time_per(row, work.operations(), contenders);
    }
}

fn main() {
    let options = Options::from_env();
    let (small, wide) = (|| Mixed::<8>::up_to(256), || Mixed::<8>::up_to(4096));

    let table = &mut Table::times("Nested", &options);
    nested(table, "one box at a time", OneAtATime);
    nested(table, "recursion with a box and a vector", Recursion(12));
    nested(table, "16 deep, 8-256 B", Batch::newest_first(16, small()));
    nested(table, "1,000 deep, 24 B", Batch::newest_first(1000, Fixed::<24>));
    nested(table, "1,000 deep, 8-256 B", Batch::newest_first(1000, small()));
    nested(table, "1,000 deep, 8-4,096 B", Batch::newest_first(1000, wide()));
    nested(table, "1,000 strings of 1-32 B", Batch::newest_first(1000, Mixed::<1>::up_to(32)));
    nested(table, "100,000 deep, 8-256 B", Batch::newest_first(100_000, small()));
    nested(table, "vector of 30 pushes", Growth(30));
    print!("{table}");

    let table = &mut Table::times("Out of order", &options);
    unordered(table, "1,000 oldest first, 24 B", Batch::oldest_first(1000, Fixed::<24>));
    unordered(table, "1,000 shuffled, 8-256 B", Batch::shuffled(1000, small()));
    unordered(table, "100,000 shuffled, 8-256 B", Batch::shuffled(100_000, small()));
    print!("{table}");

    let table = &mut Table::times("Ring", &options);
    ring(table, "one box at a time", 16 << 10, OneAtATime);
    ring(table, "queue of 16, 8-256 B", 16 << 10, Queue::new(16, small()));
    ring(table, "queue of 1,000, 24 B", 64 << 10, Queue::new(1000, Fixed::<24>));
    ring(table, "queue of 1,000, 8-256 B", 256 << 10, Queue::new(1000, small()));
    ring(table, "queue of 1,000, 8-4,096 B", 4 << 20, Queue::new(1000, wide()));
    ring(table, "queue of 100,000, 8-256 B", 16 << 20, Queue::new(100_000, small()));
    ring(table, "vector of 30 pushes", 16 << 10, Growth(30));
    print!("{table}");

    let table = &mut Table::times("Wrappers around a Stack", &options);
    wrappers(table, "1,000 deep, 8-256 B", Batch::newest_first(1000, small()));
    wrappers(table, "vector of 30 pushes", Growth(30));
    print!("{table}");
}
