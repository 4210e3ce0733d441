use std::alloc::Layout;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use tacit_alloc::{
    AllocError, Allocator, Box, Capabilities, DoubleStack, Heap, Inspect, OutOfOrder, SmallStack,
    Stack, Stats, Vec,
};

use super::{WORD, allocate};
use crate::conformance::layout;
use crate::conformance::model::Model;

/// A double stack whose requests go to its high end.
pub struct High<'a, A: Allocator = Heap>(pub DoubleStack<'a, A>);

type Block = Result<NonNull<[u8]>, AllocError>;

// SAFETY: every call goes to the same end, and each contract is passed on as it is.
#[expect(unsafe_op_in_unsafe_fn)]
unsafe impl<A: Allocator> Allocator for High<'_, A> {
    fn allocate(&self, layout: Layout) -> Block {
        self.0.high().allocate(layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        self.0.high().deallocate(block, layout);
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        self.0.high().grow(block, old, new)
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        self.0.high().grow_zeroed(block, old, new)
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        self.0.high().shrink(block, old, new)
    }
}

impl<A: Allocator> Inspect for High<'_, A> {
    fn stats(&self) -> Stats {
        self.0.stats()
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities()
    }

    fn check_invariants(&self) {
        self.0.check_invariants();
    }
}

impl High<'_> {
    fn reset(&mut self) {
        self.0.split().1.reset();
    }
}

conformance!(stack, Stack::with_capacity(1 << 20), reset);
conformance!(small_stack, SmallStack::with_capacity(1 << 20), reset);
conformance!(low_end, DoubleStack::with_capacity(1 << 20), reset);
conformance!(high_end, High(DoubleStack::with_capacity(1 << 20)), reset);
conformance_over_backing!(stack_backed, |b| Stack::try_with_capacity_in(19_000, b).ok());
conformance_over_backing!(small_backed, |b| SmallStack::try_with_capacity_in(19_000, b).ok());
conformance_over_backing!(double_backed, |b| DoubleStack::try_with_capacity_in(19_000, b).ok());
conformance_over_buffer!(stack_borrowed, |buffer| Stack::from_buffer(buffer));
conformance_over_buffer!(small_borrowed, |buffer| SmallStack::from_buffer(buffer));
conformance_over_buffer!(low_borrowed, |buffer| DoubleStack::from_buffer(buffer));
conformance_over_buffer!(high_borrowed, |buffer| High(DoubleStack::from_buffer(buffer)));

#[repr(align(16))]
struct Aligned([MaybeUninit<u8>; 64]);

#[test]
fn a_misaligned_buffer_costs_only_its_padding_and_tags() {
    let mut bytes = Aligned([MaybeUninit::uninit(); 64]);
    let start = bytes.0.as_ptr().addr();
    let small = SmallStack::from_buffer(&mut bytes.0[1..17]);
    assert_eq!(allocate(&small, layout(4, 4)).addr().get(), start + 4);
    assert_eq!(small.stats().used, 7);
    drop(small);

    let stack = Stack::from_buffer(&mut bytes.0[1..4 * WORD]);
    assert_eq!(allocate(&stack, layout(4, 4)).addr().get(), start + 2 * WORD);
    assert_eq!(stack.stats().used, 2 * WORD);
}

#[test]
fn a_small_stack_spends_one_byte_on_each_block() {
    let stack = SmallStack::with_capacity(1 + 100 * 4);
    let served = std::iter::from_fn(|| stack.allocate(layout(3, 1)).ok()).count();
    assert_eq!(served, 100);
}

#[test]
fn a_free_out_of_order_is_counted_and_takes_effect_later() {
    let stack = Stack::with_capacity(1024);
    let [first, second, third] = [1_usize, 2, 3].map(|n| Box::new_in(n, &stack));
    drop(second);
    assert_eq!((stack.out_of_order_frees(), stack.stats().used), (1, 6 * WORD));
    drop(third);
    assert_eq!((stack.out_of_order_frees(), stack.stats().used, *first), (1, 2 * WORD, 1));
}

#[test]
fn a_checked_free_out_of_order_changes_nothing() {
    let (stack, byte) = (SmallStack::with_capacity(64), layout(1, 1));
    let [older, newer] = [(); 2].map(|()| allocate(&stack, byte));
    // SAFETY: each block is live until its free succeeds.
    unsafe {
        assert_eq!(stack.try_free(older, byte), Err(OutOfOrder));
        assert_eq!(stack.try_free(allocate(&stack, layout(0, 8)), layout(0, 8)), Ok(()));
        assert_eq!(stack.try_free(newer, byte), Ok(()));
        assert_eq!((stack.out_of_order_frees(), stack.stats().used), (0, 2));
        assert_eq!(stack.try_free(older, byte), Ok(()));
    }
    assert_eq!(stack.stats().used, 0);
}

#[test]
fn rolling_back_frees_the_blocks_above_and_keeps_those_below() {
    macro_rules! check {
        ($stack:expr, $used:expr) => {{
            let kept = Box::new_in(7_u8, &$stack);
            let before = $used;
            let [first, ..] = [64, 1, 8].map(|align| allocate(&$stack, layout(10, align)));
            // SAFETY: the three blocks are not used again.
            unsafe { $stack.free_from(first, layout(10, 64)) };
            assert_eq!((*kept, $used), (7, before));
        }};
    }
    let (stack, small) = (Stack::with_capacity(512), SmallStack::with_capacity(512));
    check!(stack, stack.stats().used);
    check!(small, small.stats().used);
    let mut double = DoubleStack::with_capacity(512);
    let (low, high) = double.split();
    check!(low, low.used());
    check!(high, high.used());
}

#[test]
fn the_newest_block_changes_alignment_in_a_stack_too_full_for_a_copy() {
    let stack = Stack::with_capacity(1024);
    let mut model = Model::new(&stack);
    assert!(model.allocate(layout(1, 1), false) && model.allocate(layout(700, 1), false));
    assert!(model.resize(1, layout(710, 256), true));
    assert_eq!(stack.out_of_order_frees(), 0);
}

#[test]
fn a_refused_resize_leaves_the_block_to_be_freed_once() {
    for align in [8, 64] {
        let stack = Stack::with_capacity(256);
        let mut model = Model::new(&stack);
        assert!(model.allocate(layout(80, align), false));
        assert!(!model.resize(0, layout(256, align), false));
        model.free(0);
        assert_eq!(stack.stats().used, 0);
    }
}

#[test]
fn either_end_can_take_what_the_other_leaves() {
    let mut stack = DoubleStack::with_capacity(1024);
    let (mut low, mut high) = stack.split();
    let all = layout(1024 - 3 * WORD, 1);
    assert!(high.allocate(all).is_ok() && low.allocate(layout(1, 1)).is_err());
    high.reset();
    assert!(low.allocate(all).is_ok() && high.allocate(layout(1, 1)).is_err());
    low.reset();
    assert_eq!(stack.stats(), Stats { used: 0, reserved: 1024, peak: 1024 - 2 * WORD });
}

#[test]
fn the_two_ends_never_overlap() {
    let high = High(DoubleStack::with_capacity(6000));
    let mut rng = fastrand::Rng::with_seed(5);
    let mut ends = [Model::new(&high.0), Model::new(&high)];
    let mut served = [0, 0];
    for _ in 0..4000 {
        let end = rng.usize(..2);
        served[end] += ends[end].walk(&mut rng, 3);
        if rng.u8(..50) == 0 {
            ends[end] = Model::new(if end == 0 { &high.0 } else { &high });
        }
    }
    drop(ends);
    assert!(served[0] > 500 && served[1] > 500, "{served:?}");
    assert_eq!(high.stats().used, 0);
}

#[test]
#[should_panic = "was overwritten"]
fn the_scan_finds_an_overwritten_tag() {
    let stack = Stack::with_capacity(256);
    let [older, _] = [(); 2].map(|()| allocate(&stack, layout(WORD, WORD)));
    // SAFETY: the word after the block is in the buffer, and no block is freed afterwards.
    unsafe { older.cast::<usize>().add(1).write(4096) };
    stack.check_invariants();
}

#[test]
fn a_stack_moves_to_another_thread_with_its_blocks() {
    let mut numbers = Vec::new_in(Stack::with_capacity(1024));
    numbers.extend(0..10);
    let sum = std::thread::spawn(move || {
        numbers.extend(10..100);
        numbers.iter().sum::<i32>()
    });
    assert_eq!(sum.join().unwrap(), 4950);
}
