//! Reads freed memory on purpose, in child processes, to see that a checker reports it.
//!
//! Run it built with AddressSanitizer, or under Valgrind with `--trace-children=yes`, as
//! `.ci/poison` does. With neither, it shows only that the feature links and does no harm.

use std::alloc::Layout;
use std::hint::black_box;
use std::process::Command;

use tacit_alloc::{
    Allocator, Arena, Buddy, BufferArena, DynamicArena, FreeList, Implicit, Pool, RollbackStack,
    Scratch, SharedArena, Slab, Stack, VirtualArena, temp_guard, with_allocator,
};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

type Value = [u64; 4];
const LAYOUT: Layout = Layout::new::<Value>();
const READING: &str = "reading the dead block now";

/// Gives the address of a dead block to `read`, while its allocator is still alive.
type Case = fn(read: fn(*const u64));

fn filled(allocator: &impl Allocator) -> std::ptr::NonNull<u8> {
    let block = allocator.allocate(LAYOUT).unwrap().cast();
    // SAFETY: the block is new, and has the layout of a value.
    unsafe { block.cast::<Value>().write([7; 4]) };
    block
}

fn after_free(allocator: impl Allocator, read: fn(*const u64)) {
    let [_before, block, _after] = [(); 3].map(|()| filled(&allocator));
    // SAFETY: the block is live.
    unsafe { allocator.deallocate(block, LAYOUT) };
    read(block.as_ptr().cast());
}

fn after_reset<A: Allocator>(mut allocator: A, reset: fn(&mut A), read: fn(*const u64)) {
    let block = filled(&allocator);
    reset(&mut allocator);
    read(block.as_ptr().cast());
}

macro_rules! cases {
    ($($name:literal: $make:expr;)*) => {
        &[
            ("arena scope", |read| {
                let arena = Arena::new();
                let [dead, _live] = with_allocator!(&arena, { [(); 2].map(|()| black_box(vec![7_u64; 4])) });
                assert_eq!(arena.stats().allocations, 2);
                let address = dead.as_ptr();
                drop(dead);
                read(address);
            }),
            ("temp guard", |read| read(temp_guard!(|temp| { temp.alloc([7_u64; 4]).as_ptr() }))),
            $(
                (concat!($name, " after a free"), |read| after_free($make, read)),
                (concat!($name, " after a reset"), |read| after_reset($make, |it| it.reset(), read)),
            )*
        ]
    };
}

const CASES: &[(&str, Case)] = cases! {
    "BufferArena": BufferArena::with_capacity(4096);
    "DynamicArena": DynamicArena::new();
    "SharedArena": SharedArena::new();
    "VirtualArena": VirtualArena::reserve(1 << 20).unwrap();
    "Pool": Pool::new(LAYOUT);
    "Slab": Slab::new();
    "FreeList": FreeList::new();
    "Buddy": Buddy::with_capacity(4096);
    "Stack": Stack::with_capacity(4096);
    "RollbackStack": RollbackStack::new();
    "Scratch": Scratch::with_capacity(4096);
};

fn read_dead(address: *const u64) {
    eprintln!("{READING}");
    // SAFETY: none. The allocator still has the memory, so without a checker the read is harmless.
    black_box(unsafe { address.read_volatile() });
}

fn main() {
    let arguments = Vec::<String>::from_iter(std::env::args());
    if let [_, flag, name] = &arguments[..]
        && flag == "--case"
    {
        return CASES.iter().find(|case| case.0 == name).unwrap().1(read_dead);
    }
    let expected = std::env::var("EXPECTED_REPORT").ok();
    for (name, _) in CASES {
        let child = Command::new(&arguments[0]).args(["--case", name]).output().unwrap();
        let stderr = String::from_utf8_lossy(&child.stderr);
        let (before, after) =
            stderr.split_once(READING).unwrap_or_else(|| panic!("{name}: {stderr}"));
        let is_right = match &expected {
            Some(report) => {
                !child.status.success() && after.contains(report) && after.contains("read_dead")
            }
            None => child.status.success(),
        };
        assert!(is_right && before.is_empty(), "{name}: {}\n{stderr}", child.status);
        println!("{name}: {}", expected.as_deref().unwrap_or("no checker"));
    }
}
