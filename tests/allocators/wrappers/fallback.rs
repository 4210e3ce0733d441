use std::alloc::Layout;
use std::cell::Cell;
use std::ptr::NonNull;

use tacit_alloc::{
    AllocError, Allocator, Box, Fallback, Nil, RollbackStack, Scratch, SmallStack, Stack,
};

use crate::backing::Backing;
use crate::conformance::layout;
use crate::conformance::model::Model;

conformance!(small_then_growing, Fallback::new(Stack::with_capacity(2000), RollbackStack::new()));
conformance!(
    nested,
    Fallback::new(
        Fallback::new(Nil, SmallStack::with_capacity(999)),
        Stack::with_capacity(1 << 20)
    )
);
conformance_over_backing!(backed, |backing| {
    Some(Fallback::new(Stack::with_capacity(512), RollbackStack::new_in(backing)))
});
conformance_over_buffer!(borrowed, |buffer| Fallback::new(Stack::from_buffer(buffer), Nil));

#[test]
fn each_block_returns_to_its_owner() {
    let either = Fallback::new(Stack::with_capacity(128), Backing::new());
    let (stack, backing) = either.inner();
    let (large, small) = (Box::new_in([0_u8; 200], &either), Box::new_in(1_u8, &either));
    assert!(stack.stats().used > 0 && backing.live_bytes() == 200);
    drop((large, small));
    assert_eq!((stack.stats().used, backing.live_blocks()), (0, 0));
}

#[test]
fn a_block_that_its_owner_cannot_resize_moves_to_the_other_or_stays() {
    for align in [8, 64] {
        let either = Fallback::new(Stack::with_capacity(1024), Stack::with_capacity(512));
        let used = || (either.inner().0.stats().used > 0, either.inner().1.stats().used > 0);
        let mut model = Model::new(&either);
        assert!(model.allocate(layout(80, align), false) && model.allocate(layout(800, 1), false));
        assert!(model.resize(0, layout(300, align), true));
        model.free(1);
        assert_eq!(used(), (false, true));
        assert!(!model.resize(0, layout(2000, align), true));
        assert!(model.resize(0, layout(800, align), true));
        assert_eq!(used(), (true, false));
    }
}

/// Hands out the one block that it was given, as an arena does with a chunk from the context.
#[derive(Default)]
struct Lent(Cell<Option<NonNull<[u8]>>>);

// SAFETY: the tests lend it a live block that fits their one request.
unsafe impl Allocator for Lent {
    fn allocate(&self, _: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.0.take().ok_or(AllocError)
    }

    unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}
}

fn lend_then_overflow(allocator: &impl Allocator, lent: &Lent) {
    lent.0.set(allocator.allocate(layout(400, 8)).ok());
    drop(Box::new_in([0_u8; 200], allocator));
}

#[test]
fn a_secondary_that_lives_in_the_primary_is_stopped_before_a_wrong_free() {
    let lent = Lent::default();
    let either = Fallback::new(Stack::with_capacity(512), &lent);
    let run = crate::isolated::run(|| lend_then_overflow(&either, &lent));
    assert!(run.aborted && run.stderr.contains("from the primary"), "{}", run.stderr);
}

#[test]
fn a_backup_that_lives_in_the_ring_is_stopped_before_a_wrong_free() {
    let lent = Lent::default();
    let scratch = Scratch::with_capacity(512).with_backup(&lent);
    let run = crate::isolated::run(|| lend_then_overflow(&scratch, &lent));
    assert!(run.aborted && run.stderr.contains("from the ring"), "{}", run.stderr);
}
