use std::mem::MaybeUninit;

use fastrand::Rng;
use tacit_alloc::{Allocator, Buddy, Inspect, Owns};

use crate::conformance::layout;
use crate::conformance::model::Model;

conformance!(roomy, Buddy::with_capacity(3 << 20), reset);
conformance!(cramped, Buddy::with_capacity(20_001), reset);
conformance_over_backing!(survives_its_backing, |backing| {
    Buddy::try_with_capacity_in(50_000, backing).ok()
});
conformance_over_buffer!(stays_in_its_buffer, |buffer| Buddy::from_buffer(buffer));

/// Fills `buddy` with the smallest blocks, frees them in a random order, and returns their bytes.
fn fill_and_free(buddy: &Buddy) -> usize {
    let mut blocks = Vec::from_iter(std::iter::from_fn(|| buddy.allocate(layout(1, 1)).ok()));
    Rng::with_seed(2).shuffle(&mut blocks);
    for block in &blocks {
        assert!(buddy.owns(block.cast()));
        // SAFETY: each block is freed once.
        unsafe { buddy.deallocate(block.cast(), layout(1, 1)) };
    }
    buddy.check_invariants();
    blocks.len() * 16
}

#[test]
fn the_smallest_blocks_merge_into_the_largest() {
    for bytes in [16, 64, 2048, 4096, 1 << 20] {
        let buddy = Buddy::with_capacity(bytes);
        assert_eq!(fill_and_free(&buddy), bytes);
        assert!(buddy.allocate(layout(bytes, 1)).is_ok());
    }
}

#[test]
fn all_of_a_capacity_of_any_length_is_used() {
    for bytes in (0..300_usize).chain([4112, 100_000]) {
        let (buddy, bytes) = (Buddy::with_capacity(bytes), bytes.next_multiple_of(16));
        assert_eq!(fill_and_free(&buddy), bytes);
        for size in (4..20).rev().map(|order| 1 << order).filter(|size| bytes & size != 0) {
            assert!(buddy.allocate(layout(size, 1)).is_ok(), "{size} of {bytes}");
        }
    }
    assert!(Buddy::try_with_capacity(usize::MAX).is_err());
    assert!(Buddy::try_with_capacity(usize::MAX - 15).is_err());
}

#[test]
fn a_borrowed_buffer_loses_only_its_bitmap() {
    let mut memory = vec![MaybeUninit::uninit(); 110_000];
    for start in [0, 1, 1000, 4095] {
        let buddy = Buddy::from_buffer(&mut memory[start..][..100_003]);
        assert!(fill_and_free(&buddy) >= 100_003 - 100_003 / 128 - 32);
        assert!(buddy.allocate(layout(64 << 10, 4096)).is_ok());
    }
}

#[test]
fn a_page_takes_a_page() {
    let buddy = Buddy::with_capacity(10 * 4096);
    let mut model = Model::new(&buddy);
    while model.allocate(layout(4096, 4096), false) {}
    assert_eq!((model.len(), buddy.stats().used), (10, 10 * 4096));
}

#[test]
fn alignments_above_a_page_are_met_wherever_the_buffer_lies() {
    let mut memory = vec![MaybeUninit::uninit(); 5 << 20];
    for start in [0, 4096, 8192, 12_289] {
        let buddy = Buddy::from_buffer(&mut memory[start..]);
        let mut model = Model::new(&buddy);
        for (size, align) in [(1, 1 << 20), (8192, 8192), (70_000, 1 << 16), (1 << 20, 1 << 20)] {
            assert!(model.allocate(layout(size, align), false));
            assert!(model.resize(model.len() - 1, layout(size / 2 + 1, 8), false));
        }
    }
}

#[test]
fn a_block_grows_in_place_over_free_buddies_only() {
    let buddy = Buddy::with_capacity(8192);
    let mut model = Model::new(&buddy);
    assert!(model.allocate(layout(16, 8), false));
    let first = model.address(0);
    for size in [17, 8192, 100, 1024] {
        assert!(model.resize(0, layout(size, 8), true) && model.address(0) == first);
    }
    assert!(model.allocate(layout(16, 8), false));
    assert!(!model.resize(0, layout(8192, 8), false));
    assert!(model.resize(0, layout(2048, 8), false) && model.address(0) != first);
}

#[test]
#[should_panic = "was overwritten"]
fn the_scan_finds_a_write_after_a_free() {
    let buddy = Buddy::with_capacity(4096);
    super::scribble_on_freed_blocks(&buddy, layout(64, 8));
    buddy.check_invariants();
}
