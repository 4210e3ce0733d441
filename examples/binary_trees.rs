//! The Benchmarks Game's binary trees, on the collector.
//!
//! `cargo run --release --features gc --example binary_trees -- 18`
#![forbid(unsafe_code)]

use std::process::ExitCode;

use tacit_alloc::gc::{Collector, Gc, Mutator, Root, Trace};

const MIN_DEPTH: u32 = 4;
/// The first tree of this depth takes 3 GiB.
const MAX_DEPTH: u32 = 25;

#[derive(Trace)]
struct Tree<'gc> {
    children: Option<(Gc<'gc, Tree<'gc>>, Gc<'gc, Tree<'gc>>)>,
}

impl<'gc> Tree<'gc> {
    fn new(m: Mutator<'gc>, depth: u32) -> Gc<'gc, Self> {
        let children = (depth > 0).then(|| (Self::new(m, depth - 1), Self::new(m, depth - 1)));
        m.alloc(Self { children })
    }

    fn check(&self) -> u64 {
        1 + self.children.map_or(0, |(left, right)| left.check() + right.check())
    }
}

fn main() -> ExitCode {
    let argument = std::env::args_os().nth(1).unwrap_or("10".into());
    let depth = argument.to_str().and_then(|depth| depth.parse().ok());
    let Some(depth) = depth.filter(|&depth: &u32| depth <= MAX_DEPTH) else {
        eprintln!("error: the depth must be a number from 0 to {MAX_DEPTH}, not {argument:?}");
        return ExitCode::from(2);
    };
    let max_depth = depth.max(MIN_DEPTH + 2);
    let mut collector = Collector::new();

    let check = collector.mutate(|m| Tree::new(m, max_depth + 1).check());
    println!("stretch tree of depth {}\t check: {check}", max_depth + 1);

    let long_lived: Root![Tree<'_>] = collector.mutate(|m| m.root(Tree::new(m, max_depth)));
    for depth in (MIN_DEPTH..=max_depth).step_by(2) {
        let trees = 1_u64 << (max_depth - depth + MIN_DEPTH);
        // One call for each tree, so that the collector can run between any two.
        let check: u64 =
            (0..trees).map(|_| collector.mutate(|m| Tree::new(m, depth).check())).sum();
        println!("{trees}\t trees of depth {depth}\t check: {check}");
    }

    let check = collector.mutate(|m| long_lived.get(m).check());
    println!("long lived tree of depth {max_depth}\t check: {check}");
    ExitCode::SUCCESS
}
