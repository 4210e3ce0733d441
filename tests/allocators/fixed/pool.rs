use std::mem::MaybeUninit;
use std::rc::Rc;

use tacit_alloc::{Allocator, Box, Inspect, Nil, Owns, Pool, TypedPool};

use crate::backing::Backing;
use crate::conformance::layout;
use crate::conformance::model::Model;

conformance!(growing, Pool::new(layout(600, 16)), reset);
conformance!(odd_slots, Pool::new(layout(13, 1)), reset);
conformance!(aligned_slots, Pool::new(layout(100, 4096)), reset);
conformance!(one_buffer, Pool::with_capacity(layout(64, 64), 4096), reset);
conformance_over_backing!(grows_over_any_backing, |backing| {
    Some(Pool::new_in(layout(5000, 64), backing))
});
conformance_over_backing!(takes_a_buffer_from_any_backing, |backing| {
    Pool::try_with_capacity_in(layout(64, 16), 4096, backing).ok()
});
conformance_over_buffer!(stays_in_its_buffer, |buffer| Pool::from_buffer(layout(24, 16), buffer));

#[test]
fn refuses_what_does_not_fit_a_slot() {
    let pool = Pool::new(layout(20, 16));
    let mut model = Model::new(&pool);
    assert!(!model.allocate(layout(21, 1), false) && !model.allocate(layout(1, 32), false));
    assert!(model.allocate(layout(1, 1), false));
    let slot = model.address(0);
    assert!(model.resize(0, layout(20, 16), true) && !model.resize(0, layout(21, 16), false));
    assert_eq!((model.address(0), pool.stats().used), (slot, 32));
}

#[test]
fn a_buffer_holds_nothing_but_slots() {
    let mut pool = Pool::with_capacity(layout(24, 8), 24 * 100);
    for _ in 0..2 {
        assert_eq!((0..).take_while(|_| pool.allocate(layout(24, 8)).is_ok()).count(), 100);
        pool.reset();
    }
}

#[test]
fn slots_of_no_size_or_of_the_largest_size_serve_nothing() {
    for slot in [layout(0, 1), layout(isize::MAX as usize, 1), layout(1, 1 << (usize::BITS - 2))] {
        let mut buffer = [MaybeUninit::uninit(); 64];
        assert!(Pool::from_buffer(slot, &mut buffer).allocate(layout(1, 1)).is_err());
        assert!(Pool::new_in(slot, Backing::new()).allocate(layout(1, 1)).is_err());
    }
}

#[test]
fn a_reset_reuses_every_chunk_and_a_drop_frees_each_once() {
    let backing = Backing::new();
    let mut pool = Pool::new_in(layout(64, 8), backing.clone());
    pool.reset();
    assert_eq!(backing.calls(), 0);
    for _ in 0..3 {
        (0..250).for_each(|_| _ = pool.allocate(layout(64, 8)).unwrap());
        assert_eq!((backing.calls(), pool.stats().reserved), (3, backing.live_bytes()));
        pool.reset();
    }
    drop(pool);
    assert_eq!(backing.live_blocks(), 0);
}

#[test]
fn a_smaller_chunk_is_tried_when_a_doubled_one_is_refused() {
    let backing = Backing::new();
    backing.set_largest(200);
    let pool = Pool::new_in(layout(150, 8), backing);
    assert!((0..100).all(|_| pool.allocate(layout(150, 8)).is_ok()));
}

#[test]
fn knows_its_own_blocks() {
    let pools = [Pool::new(layout(8, 8)), Pool::with_capacity(layout(8, 8), 8)];
    let blocks = pools.each_ref().map(|pool| pool.allocate(layout(8, 8)).unwrap().cast());
    assert_eq!(blocks.map(|block| pools[0].owns(block)), [true, false]);
    assert_eq!(blocks.map(|block| pools[1].owns(block)), [false, true]);
}

#[test]
#[should_panic = "a free list leads to"]
fn the_scan_finds_a_write_after_a_free() {
    let pool = Pool::new(layout(8, 8));
    crate::general::scribble_on_freed_blocks(&pool, layout(8, 8));
    pool.check_invariants();
}

#[test]
fn a_typed_box_drops_its_value_and_returns_its_slot() {
    let (pool, counted) = (TypedPool::with_slots(2), Rc::new(()));
    let boxes = [pool.boxed(counted.clone()), pool.boxed(counted.clone())];
    assert!(Rc::ptr_eq(&pool.try_boxed(counted.clone()).unwrap_err(), &counted));
    drop(boxes);
    assert_eq!((Rc::strong_count(&counted), pool.stats().used), (1, 0));
    pool.check_invariants();
}

#[test]
fn typed_pools_take_tiny_empty_and_aligned_values() {
    #[repr(align(256))]
    struct Aligned(u8);

    let bytes = TypedPool::with_slots(3);
    assert_eq!((0_u8..10).map_while(|byte| bytes.try_boxed(byte).ok().map(Box::leak)).count(), 3);
    let empty = TypedPool::new_in(Nil);
    assert!(empty.try_boxed(()).is_ok());
    let aligned = TypedPool::with_slots(2);
    for boxed in [aligned.boxed(Aligned(7)), aligned.boxed(Aligned(7))] {
        assert_eq!((boxed.0, (&raw const *boxed).addr() % 256), (7, 0));
    }
    assert!(TypedPool::<u64>::try_with_slots(usize::MAX).is_err());
}
