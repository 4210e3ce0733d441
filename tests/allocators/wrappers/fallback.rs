use tacit_alloc::{Box, Fallback, Nil, RollbackStack, SmallStack, Stack};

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
