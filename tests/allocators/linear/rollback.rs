use tacit_alloc::{Allocator, Box, RollbackStack, Vec};

use super::{WORD, allocate};
use crate::backing::Backing;
use crate::conformance::layout;
use crate::conformance::model::Model;

conformance!(default_chunks, RollbackStack::new(), reset);
conformance!(tiny_chunks, RollbackStack::new().with_chunk_size(0), reset);
conformance_over_backing!(backed, |b| Some(RollbackStack::new_in(b).with_chunk_size(512)));

fn with_small_chunks() -> (Backing, RollbackStack<Backing>) {
    let backing = Backing::new();
    (backing.clone(), RollbackStack::new_in(backing).with_chunk_size(1024))
}

#[test]
fn a_block_costs_one_word() {
    let stack = RollbackStack::new();
    let _blocks = [1_usize, 2, 3].map(|n| Box::new_in(n, &stack));
    assert_eq!(stack.stats().used, 3 * 2 * WORD);
}

#[test]
fn empty_chunks_go_back_in_any_order_of_frees() {
    for seed in 0..20 {
        let (backing, stack) = with_small_chunks();
        let mut blocks = std::vec::Vec::from_iter((0..200).map(|n| Box::new_in([n; 25], &stack)));
        assert!(backing.live_blocks() >= 5);
        match seed {
            0 => (),
            1 => blocks.reverse(),
            _ => fastrand::Rng::with_seed(seed).shuffle(&mut blocks),
        }
        drop(blocks);
        assert!(backing.live_bytes() <= 1024);
        assert_eq!((stack.stats().used, stack.stats().reserved), (0, backing.live_bytes()));
    }
}

#[test]
fn repeated_work_keeps_its_chunks_up_to_the_retention() {
    for retention in [0, 5000, usize::MAX] {
        let (backing, stack) = with_small_chunks();
        let stack = stack.with_retention(retention);
        let calls = [(); 5].map(|()| {
            drop(std::vec::Vec::from_iter((0..200).map(|n| Box::new_in([n; 25], &stack))));
            assert!(backing.live_bytes() <= retention);
            backing.calls()
        });
        assert_eq!(calls[2] == calls[4], retention == usize::MAX, "{calls:?}");
    }
}

#[test]
fn a_large_block_goes_back_as_soon_as_it_is_freed() {
    let (backing, stack) = with_small_chunks();
    let _small = Box::new_in(1, &stack);
    drop(Vec::<u8, _>::with_capacity_in(1 << 20, &stack));
    assert_eq!(backing.live_bytes(), 1024);
}

#[test]
fn work_across_the_edge_of_a_chunk_does_not_call_the_backing() {
    let (backing, stack) = with_small_chunks();
    let _base = Box::new_in([0_u8; 900], &stack);
    for _ in 0..100 {
        let under = Box::new_in(1_u8, &stack);
        drop((Box::new_in([0_u8; 200], &stack), under));
    }
    assert_eq!(backing.calls(), 2);
}

#[test]
fn a_request_goes_to_the_oldest_chunk_with_room() {
    let (backing, stack) = with_small_chunks();
    let first = allocate(&stack, layout(504, 8));
    allocate(&stack, layout(600, 8));
    allocate(&stack, layout(1900, 8));
    let small = allocate(&stack, layout(200, 8));
    assert_eq!((small.addr().get(), backing.calls()), (first.addr().get() + 504 + WORD, 3));
}

#[test]
fn a_queue_stays_in_bounded_memory() {
    let (backing, stack) = with_small_chunks();
    let mut queue = std::collections::VecDeque::new();
    for n in 0..50_000 {
        queue.push_back(Box::new_in([n; 6], &stack));
        if queue.len() > 100 {
            queue.pop_front();
        }
        assert!(backing.live_bytes() <= 16 << 10);
    }
    assert!(backing.calls() < 10);
}

#[test]
fn a_reset_and_a_drop_free_each_chunk_once() {
    for (retention, kept) in [(0, 0), (1, 0), (usize::MAX, 1)] {
        let (backing, stack) = with_small_chunks();
        let mut stack = stack.with_retention(retention);
        stack.reset();
        while backing.live_blocks() < 3 {
            allocate(&stack, layout(900, 1));
        }
        stack.reset();
        assert_eq!((backing.live_blocks(), stack.stats().used), (kept, 0));
        allocate(&stack, layout(5000, 1));
        drop(stack);
        assert_eq!(backing.live_blocks(), 0);
    }
}

#[test]
fn a_smaller_chunk_is_tried_when_a_doubled_one_is_refused() {
    let (backing, stack) = with_small_chunks();
    backing.set_largest(1500);
    assert!((0..50).all(|_| stack.allocate(layout(900, 8)).is_ok()));
    assert!(stack.allocate(layout(1500, 8)).is_err());
}

#[test]
fn spare_chunks_are_given_up_for_a_request_that_they_cannot_hold() {
    let (backing, stack) = with_small_chunks();
    backing.set_limit(2500);
    drop(Box::new_in(1, &stack));
    assert_eq!(backing.live_bytes(), 1024);
    assert!(stack.allocate(layout(2000, 8)).is_ok());
}

#[test]
fn a_resize_that_the_backing_refuses_keeps_the_block() {
    for align in [8, 64] {
        let (backing, stack) = with_small_chunks();
        let mut model = Model::new(&stack);
        assert!(model.allocate(layout(80, align), false));
        backing.set_limit(0);
        assert!(!model.resize(0, layout(2000, align), false));
        model.free(0);
        assert_eq!(stack.stats().used, 0);
    }
}

#[test]
fn a_capacity_is_ready_at_once_and_is_kept() {
    let backing = Backing::new();
    let stack = RollbackStack::with_capacity_in(100_000, backing.clone());
    backing.set_limit(0);
    for _ in 0..2 {
        assert!(Model::new(&stack).allocate(layout(100_000, 8), false));
    }
    assert!(RollbackStack::try_with_capacity(usize::MAX).is_err());
}
