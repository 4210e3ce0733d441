use std::mem::MaybeUninit;

use tacit_alloc::{BufferArena, Owns};

use crate::conformance::layout;
use crate::conformance::model::Model;

conformance!(owned, BufferArena::with_capacity(1 << 20), reset);
conformance!(zeroed, BufferArena::zeroed(1 << 20), reset);
conformance_over_backing!(survives_its_backing, |backing| {
    BufferArena::try_with_capacity_in(60_000, backing).ok()
});
conformance_over_buffer!(stays_in_a_borrowed_buffer, |buffer| BufferArena::from_buffer(buffer));

#[test]
fn padding_counts_as_used_and_the_buffer_fills_to_its_last_byte() {
    #[repr(align(4))]
    struct Aligned([MaybeUninit<u8>; 17]);
    let mut bytes = Aligned([MaybeUninit::uninit(); 17]);
    let arena = BufferArena::from_buffer(&mut bytes.0[1..]);
    arena.alloc(0_u32);
    assert_eq!(arena.stats().used, 7);
    assert!(arena.try_alloc([0_u8; 10]).is_err());
    arena.alloc([0_u8; 9]);
    assert_eq!(arena.stats().used, 16);
}

#[test]
fn the_last_block_is_resized_and_freed_in_place() {
    let arena = BufferArena::with_capacity(100);
    let mut model = Model::new(&arena);
    assert!(model.allocate(layout(8, 8), false) && model.allocate(layout(8, 8), false));
    let address = model.address(1);
    assert!(model.resize(1, layout(92, 8), false) && !model.resize(1, layout(93, 8), false));
    assert!(model.resize(1, layout(2, 8), false));
    assert_eq!((model.address(1), arena.stats().used), (address, 10));
    model.free(1);
    assert_eq!((arena.stats().used, arena.stats().peak), (8, 100));
}

#[test]
fn it_owns_its_buffer_and_no_more() {
    let (arena, other) = (BufferArena::with_capacity(8), BufferArena::with_capacity(8));
    let block = std::ptr::NonNull::from_mut(arena.alloc(0_u8));
    assert!(arena.owns(block) && !other.owns(block));
}
