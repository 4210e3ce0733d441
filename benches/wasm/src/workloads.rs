//! Each export is one row. It drops all that it makes, and returns a figure that both heaps must
//! agree on.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::hint::black_box;
use core::mem::MaybeUninit;

use fastrand::Rng;

fn block(size: u32) -> Box<[MaybeUninit<u8>]> {
    let mut block = Box::new_uninit_slice(size as usize);
    block[0].write(1);
    block
}

/// Keeps 1,000 blocks live, and replaces a random one at each step.
fn churn(size_from: impl Fn(u32) -> u32) -> usize {
    // A 64-bit generator would take as long as the heap does.
    let mut state = 1_u32;
    let mut next = move || {
        state = state.wrapping_mul(747_796_405).wrapping_add(2_891_336_453);
        state >> 12
    };
    let mut live = Vec::from_iter((0..1000).map(|_| Some(block(size_from(next())))));
    for _ in 0..100_000 {
        let slot = &mut live[((next() * 1000) >> 20) as usize];
        *slot = None;
        *slot = Some(block(size_from(next())));
    }
    black_box(&live).iter().flatten().map(|block| block.len()).sum()
}

#[unsafe(export_name = "churn, 8-263 B")]
extern "C" fn small_churn() -> usize {
    churn(|bits| 8 + (bits >> 12))
}

#[unsafe(export_name = "churn, 8 B-64 KiB")]
extern "C" fn wide_churn() -> usize {
    churn(|bits| (0x8000 | bits & 0x7FFF) >> ((bits * 13) >> 20))
}

#[unsafe(export_name = "batches of 1,000 boxes")]
extern "C" fn boxes() -> usize {
    (0..100).map(|_| black_box(Vec::from_iter((0..1000).map(|n| Box::new([n; 6])))).len()).sum()
}

#[unsafe(export_name = "batches of 1,000, 8-263 B")]
extern "C" fn mixed() -> usize {
    let mut rng = Rng::with_seed(1);
    let sizes = Vec::from_iter((0..1000).map(|_| rng.u32(8..264)));
    (0..100).map(|_| black_box(Vec::from_iter(sizes.iter().copied().map(block))).len()).sum()
}

struct Tree(Option<[Box<Tree>; 2]>);

fn tree(depth: u32) -> Box<Tree> {
    Box::new(Tree(depth.checked_sub(1).map(|depth| [tree(depth), tree(depth)])))
}

#[unsafe(export_name = "tree of depth 16")]
extern "C" fn trees() -> usize {
    usize::from(black_box(tree(16)).0.is_some())
}

#[unsafe(export_name = "vectors grown by push")]
extern "C" fn vectors() -> usize {
    let grown = |len| {
        let mut items = Vec::new();
        (0..len % 40).for_each(|item| items.push(item));
        items
    };
    (0..100).map(|_| black_box(Vec::from_iter((0..200_u32).map(grown))).len()).sum()
}

#[unsafe(export_name = "serde_json, parse and clone")]
extern "C" fn json() -> usize {
    let record = r#"{"id":17,"name":"a name","tags":["one","two"],"at":{"x":1,"y":2}},"#;
    let text = alloc::format!("[{}null]", record.repeat(2000));
    let value: serde_json::Value = serde_json::from_str(black_box(&text)).unwrap();
    black_box(value.clone()).as_array().unwrap().len()
}
