//! The stacks and the ring.

mod rollback;
mod scratch;
mod stacks;

use std::alloc::Layout;
use std::ptr::NonNull;

use tacit_alloc::{Allocator, Box, DoubleStack, RollbackStack, Scratch, SmallStack, Stack, Vec};

use crate::conformance::model::Model;
use crate::conformance::{Subject, layout};
use stacks::High;

const WORD: usize = size_of::<usize>();

fn allocate(allocator: &impl Allocator, layout: Layout) -> NonNull<u8> {
    allocator.allocate(layout).unwrap().cast()
}

/// A test that runs on each allocator here, made with 8 KiB.
macro_rules! on_each {
    ($($test:ident)*) => {$(
        mod $test {
            use super::*;
            on_each!(@one $test;
                stack Stack::with_capacity(8192),
                small_stack SmallStack::with_capacity(8192),
                low_end DoubleStack::with_capacity(8192),
                high_end High(DoubleStack::with_capacity(8192)),
                rollback_stack RollbackStack::new().with_chunk_size(8192),
                scratch Scratch::with_capacity(8192),
            );
        }
    )*};
    (@one $test:ident; $($name:ident $make:expr,)*) => {$(
        #[test]
        fn $name() {
            super::$test($make);
        }
    )*};
}

on_each! {
    fields_dropped_oldest_first_leave_nothing
    every_order_of_frees_leaves_nothing
    a_vector_grows_without_leaving_gaps
    a_covered_block_shrinks_in_place
    the_peak_is_the_most_ever_used
}

fn fields_dropped_oldest_first_leave_nothing(allocator: impl Subject) {
    for _ in 0..1000 {
        let fields = (Box::new_in([1_u8; 6], &allocator), Box::new_in([2_u8; 2], &allocator));
        drop(fields);
        assert_eq!(allocator.stats().used, 0);
    }
    assert!(allocator.stats().peak <= 4 * WORD + 8);
}

/// The sizes lie on both sides of the longest run that a one-byte tag can describe.
fn every_order_of_frees_leaves_nothing(allocator: impl Subject) {
    let layouts = [(253, 1), (254, 1), (1, 512), (255, 2), (1, 1)];
    for mut order in 0..120 {
        let mut model = Model::new(&allocator);
        for (size, align) in layouts {
            assert!(model.allocate(layout(size, align), false));
        }
        for left in (1..=layouts.len()).rev() {
            model.free(order % left);
            order /= left;
        }
        assert_eq!(allocator.stats().used, 0);
    }
}

fn a_vector_grows_without_leaving_gaps(allocator: impl Subject) {
    let mut bytes = Vec::new_in(&allocator);
    for byte in (0..=250_u8).cycle().take(8000) {
        bytes.reserve_exact(1);
        bytes.push(byte);
    }
    assert!(bytes.iter().copied().eq((0..=250).cycle().take(8000)));
    assert!(allocator.stats().peak <= 8000 + WORD);
}

fn a_covered_block_shrinks_in_place(allocator: impl Subject) {
    let mut model = Model::new(&allocator);
    assert!(model.allocate(layout(1000, 1), false) && model.allocate(layout(8, 1), false));
    let address = model.address(0);
    for size in [999, 990, 16, 1] {
        assert!(model.resize(0, layout(size, 1), false));
        assert_eq!(model.address(0), address);
    }
    drop(model);
    assert_eq!(allocator.stats().used, 0);
}

/// Asks for no statistics between the rise and the fall, as that would note the peak too.
fn the_peak_is_the_most_ever_used(allocator: impl Subject) {
    let peak_is_about = |size| (size..=size + 64).contains(&allocator.stats().peak);
    drop(Vec::<u8, _>::with_capacity_in(1000, &allocator));
    assert!(peak_is_about(1000));
    let mut bytes = Vec::<u8, _>::with_capacity_in(2000, &allocator);
    bytes.shrink_to(10);
    assert!(peak_is_about(2000));
}
