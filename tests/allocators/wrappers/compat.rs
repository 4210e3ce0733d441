use std::ffi::c_void;
use std::ptr::null_mut;

use tacit_alloc::{Allocator, Compat, RollbackStack, Stack};

use crate::backing::Backing;
use crate::conformance::layout;

conformance!(over_a_stack, Compat::new(Stack::with_capacity(1 << 20)));
conformance_over_backing!(backed, |backing| Some(Compat::new(RollbackStack::new_in(backing))));
conformance_over_buffer!(borrowed, |buffer| Compat::new(Stack::from_buffer(buffer)));

/// # Safety
/// `block` has `len` initialised bytes.
unsafe fn is_filled(block: *mut c_void, len: usize, byte: u8) -> bool {
    // SAFETY: the caller's contract.
    unsafe { std::slice::from_raw_parts(block.cast::<u8>(), len) }.iter().all(|&b| b == byte)
}

#[test]
fn the_inner_allocator_gets_back_the_layout_that_it_gave() {
    let c = Compat::new(Backing::new());
    let mut rng = fastrand::Rng::with_seed(1);
    let (mut block, mut size) = (null_mut(), 0);
    for byte in 0..=255 {
        let (align, new_size) = (1 << rng.u32(..13), rng.usize(..300));
        // SAFETY: `block` is the latest pointer, and its `size` bytes were filled.
        unsafe {
            block = c.aligned_realloc(block, align, new_size);
            assert!(block.addr().is_multiple_of(align) && c.usable_size(block) == new_size);
            assert!(is_filled(block, size.min(new_size), u8::wrapping_sub(byte, 1)));
            block.write_bytes(byte, new_size);
        }
        size = new_size;
    }
    // SAFETY: the block is live.
    unsafe { c.free(block) };
    assert_eq!(c.inner().live_blocks(), 0);
}

#[test]
fn a_raised_alignment_keeps_the_contents_and_lasts() {
    let c = Compat::new(Backing::new());
    // SAFETY: each call gets the latest pointer.
    unsafe {
        let block = c.aligned_alloc(8, 64);
        block.write_bytes(7, 64);
        let block = c.aligned_realloc(block, 64, 128);
        assert!(block.addr().is_multiple_of(64) && is_filled(block, 64, 7));
        let block = c.realloc(block, 1000);
        assert!(block.addr().is_multiple_of(64) && is_filled(block, 64, 7));
        c.free(block);
    }
}

#[test]
fn null_and_empty_blocks_follow_c() {
    let c = Compat::new(Backing::new());
    // SAFETY: each pointer is null or live.
    unsafe {
        c.free(null_mut());
        assert_eq!(c.usable_size(null_mut()), 0);
        let blocks = [c.malloc(0), c.calloc(0, 8), c.realloc(c.realloc(null_mut(), 9), 0)];
        assert!(blocks.iter().all(|block| !block.is_null() && block.addr().is_multiple_of(16)));
        assert_eq!(c.inner().live_blocks(), 3);
        blocks.into_iter().for_each(|block| c.free(block));
    }
    assert_eq!(c.inner().live_blocks(), 0);
}

#[test]
fn a_bad_request_is_null_and_keeps_the_block() {
    let c = Compat::new(Backing::new());
    let block = c.calloc(10, 8);
    c.inner().set_limit(0);
    for size in [1000, isize::MAX as usize - 15, isize::MAX as usize, usize::MAX] {
        // SAFETY: the block stays live, as the call fails.
        assert!(c.malloc(size).is_null() && unsafe { c.realloc(block, size) }.is_null());
    }
    c.inner().set_limit(1 << 20);
    assert!(c.calloc(usize::MAX / 2 + 2, 2).is_null());
    assert!(c.aligned_alloc(0, 8).is_null() && c.aligned_alloc(24, 8).is_null());
    // SAFETY: the block is live, and was zeroed.
    unsafe {
        assert!(c.aligned_realloc(block, 3, 8).is_null());
        assert!(c.usable_size(block) == 80 && is_filled(block, 80, 0));
        c.free(block);
    }
    assert_eq!(c.inner().live_blocks(), 0);
}

#[test]
fn c_can_free_a_block_from_rust_and_the_inner_allocator_resizes_in_place() {
    let c = Compat::new(Stack::with_capacity(1024));
    let block = c.allocate(layout(10, 16)).unwrap().as_ptr().cast();
    // SAFETY: the block is live, and stays where it is.
    unsafe {
        assert_eq!(c.realloc(block, 900), block);
        c.free(block);
    }
    assert_eq!(c.stats().used, 0);
}
