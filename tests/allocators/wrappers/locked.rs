use std::alloc::{GlobalAlloc, Layout};
use std::ptr::NonNull;

use tacit_alloc::{AllocError, Allocator, Box, Inspect, Locked, RollbackStack, Stack};

use crate::conformance::layout;

conformance!(spinning, Locked::new(Stack::with_capacity(1 << 20)));
conformance!(parking, Locked::<_, parking_lot::RawMutex>::with_lock(RollbackStack::new()));
conformance_over_backing!(backed, |backing| Some(Locked::new(RollbackStack::new_in(backing))));

#[test]
fn threads_share_it_while_closures_use_it_again() {
    let shared = Locked::new(RollbackStack::new());
    std::thread::scope(|scope| {
        for thread in 0..8 {
            let shared = &shared;
            scope.spawn(move || {
                let blocks = Vec::from_iter((0..13_000).map(|n| {
                    let make = || Box::new_in([thread, n], shared);
                    if n % 16 == 0 { shared.with(|_| make()) } else { make() }
                }));
                assert!(blocks.iter().zip(0..).all(|(block, n)| **block == [thread, n]));
            });
        }
    });
    shared.check_invariants();
    assert_eq!(shared.stats().used, 0);
}

#[test]
fn a_panic_in_a_closure_releases_the_lock() {
    let shared = Locked::new(Stack::with_capacity(64));
    std::thread::scope(|scope| {
        assert!(scope.spawn(|| shared.with(|_| panic!("on purpose"))).join().is_err());
    });
    assert_eq!(*Box::new_in(1, &shared), 1);
}

#[test]
fn an_exclusive_borrow_can_reset_the_inner_allocator() {
    let mut locked = Locked::new(Stack::with_capacity(64));
    Box::leak(Box::new_in(1, &locked));
    locked.inner_mut().reset();
    assert_eq!(locked.into_inner().stats().used, 0);
}

#[test]
fn as_a_global_allocator_it_refuses_with_null_and_keeps_the_block() {
    let global = Locked::new(Stack::with_capacity(256));
    // SAFETY: no size is zero, and each call passes the block's latest layout.
    unsafe {
        assert!(global.alloc(layout(1000, 8)).is_null());
        let block = global.alloc_zeroed(layout(80, 8));
        assert!(global.realloc(block, layout(80, 8), 1000).is_null());
        let block = global.realloc(block, layout(80, 8), 16);
        assert_eq!(block.cast::<[u8; 16]>().read(), [0; 16]);
        global.dealloc(block, layout(16, 8));
    }
    assert_eq!(global.stats().used, 0);
}

#[test]
fn a_panic_in_the_inner_allocator_does_not_unwind_out_of_a_global_call() {
    struct Panicking;

    // SAFETY: it hands out no blocks.
    unsafe impl Allocator for Panicking {
        fn allocate(&self, _: Layout) -> Result<NonNull<[u8]>, AllocError> {
            panic!("on purpose")
        }

        unsafe fn deallocate(&self, _: NonNull<u8>, _: Layout) {}
    }

    // SAFETY: the size is not zero.
    let run = crate::isolated::run(|| _ = unsafe { Locked::new(Panicking).alloc(layout(1, 1)) });
    assert!(run.aborted && run.stderr.contains("a panic reached an allocator"), "{}", run.stderr);
}
