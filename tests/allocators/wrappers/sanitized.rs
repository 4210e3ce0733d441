use std::cell::RefCell;
use std::ptr::NonNull;

use tacit_alloc::{Allocator, Box, Damage, Heap, RollbackStack, Sanitized, Side, Stack};

use crate::conformance::layout;
use crate::isolated;

conformance!(over_a_stack, Sanitized::new(RollbackStack::new()));
conformance_over_backing!(backed, |backing| Some(Sanitized::new(RollbackStack::new_in(backing))));
conformance_over_buffer!(borrowed, |buffer| Sanitized::new(Stack::from_buffer(buffer)));

thread_local!(static FOUND: RefCell<Vec<Damage>> = const { RefCell::new(Vec::new()) });

fn recording<A>(inner: A) -> Sanitized<A> {
    Sanitized::with_handler(inner, |damage| FOUND.with_borrow_mut(|found| found.push(*damage)))
}

/// A block of `size`, with the byte at `offset` from it changed. That is in a zone or the header.
fn damaged(sanitized: &impl Allocator, size: usize, align: usize, offset: isize) -> NonNull<u8> {
    let block = sanitized.allocate(layout(size, align)).unwrap().cast::<u8>();
    // SAFETY: the byte is initialised, and in the allocation around the block.
    unsafe { *block.offset(offset).as_ptr() ^= 1 };
    block
}

#[test]
fn every_byte_of_both_zones_is_checked_on_demand_and_on_free() {
    let sanitized = recording(Heap);
    let _neighbour = Box::new_in(1, &sanitized);
    for (size, align) in [(1, 1), (13, 4), (64, 256)] {
        for distance in 1..=32 {
            let (before, after) = (-(distance as isize), (size + distance - 1) as isize);
            for (side, offset) in [(Side::Before, before), (Side::After, after)] {
                let block = damaged(&sanitized, size, align, offset);
                let address = block.addr().get();
                let expected = Damage { address, size: Some(size), side, distance };
                assert_eq!(sanitized.check(), Err(expected));
                // SAFETY: the block is live and has this layout.
                unsafe { sanitized.deallocate(block, layout(size, align)) };
                assert_eq!((FOUND.take(), sanitized.check()), (vec![expected], Ok(())));
            }
        }
    }
}

#[test]
fn damage_is_found_by_a_resize_a_reset_and_a_drop() {
    let mut sanitized = recording(Stack::with_capacity(4096));
    let block = damaged(&sanitized, 10, 1, 10);
    // SAFETY: the block is live and has the first layout.
    unsafe { sanitized.grow(block, layout(10, 1), layout(100, 1)) }.unwrap();
    assert_eq!(FOUND.take().len(), 1);
    damaged(&sanitized, 10, 1, -1);
    damaged(&sanitized, 10, 1, 11);
    sanitized.reset_with(Stack::reset);
    assert_eq!((FOUND.take().len(), sanitized.check()), (2, Ok(())));
    damaged(&sanitized, 10, 1, 12);
    drop(sanitized);
    assert_eq!(FOUND.take().len(), 1);
}

#[test]
fn a_destroyed_header_is_reported_and_not_followed() {
    for offset in 33..=32 + 4 * size_of::<usize>() as isize {
        let sanitized = recording(Stack::with_capacity(256));
        let address = damaged(&sanitized, 8, 8, -offset).addr().get();
        let expected = Damage { address, size: None, side: Side::Before, distance: 33 };
        assert_eq!(sanitized.check(), Err(expected));
    }
}

#[test]
fn an_overrun_into_the_next_block_is_blamed_on_the_first() {
    let sanitized = recording(Stack::with_capacity(1024));
    let [first, _] = [(); 2].map(|()| sanitized.allocate(layout(16, 8)).unwrap().cast::<u8>());
    // SAFETY: the bytes are in the stack's buffer, and neither block is freed.
    unsafe { first.write_bytes(0, 120) };
    let damage = sanitized.check().unwrap_err();
    assert_eq!((damage.address, damage.side), (first.addr().get(), Side::After));
}

#[test]
fn by_default_damage_is_printed_and_aborts() {
    let run = isolated::run(|| {
        let sanitized = Sanitized::new(Heap);
        // SAFETY: the block is live and has this layout.
        unsafe { sanitized.deallocate(damaged(&sanitized, 24, 8, 26), layout(24, 8)) };
    });
    assert!(run.aborted, "{}", run.stderr);
    assert!(run.stderr.contains("reached byte 3 after the 24-byte block at 0x"), "{}", run.stderr);
}

#[test]
fn a_panic_in_the_handler_does_not_unwind() {
    let run = isolated::run(|| {
        damaged(&Sanitized::with_handler(Heap, |_| panic!("on purpose")), 8, 8, 8);
    });
    assert!(run.aborted && run.stderr.contains("on purpose"), "{}", run.stderr);
}
