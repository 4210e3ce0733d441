//! `runtime::run` and its builder. `tests/process` has the default features on the main thread.

use tacit_alloc::runtime::{self, Builder};
use tacit_alloc::{Arena, Heap, Nil, Temp, context, with_allocator};

use crate::support::*;

#[test]
fn run_installs_the_default_whatever_encloses_it() {
    let arena = Arena::new();
    let run = || with_allocator!(&arena, { runtime::run(is_refused) });
    if cfg!(feature = "default-to-panic") {
        assert!(panic_message(run).contains("allocation of 8 bytes"));
    } else {
        assert_eq!((run(), requests(&arena)), (cfg!(feature = "default-to-nil"), 0));
    }
    assert!(!is_refused());
}

#[test]
fn the_builder_sets_both_allocators_and_runs_nest() {
    let [outer, inner, temp] = [(); 3].map(|()| Arena::new());
    Builder::new().allocator(&outer).temp_backing(&temp).run(|| {
        Builder::new().allocator(&inner).run(|| (word(), word()));
        assert!(Builder::new().allocator(Nil).run(is_refused));
        word();
        with_allocator!(Temp, { (word(), word(), word()) });
    });
    with_allocator!(Temp, { word() });
    assert_eq!([&outer, &inner, &temp].map(requests), [1, 2, 3]);
}

#[test]
fn temp_blocks_outlive_the_tear_down() {
    for size in [0, 1 << 20, usize::MAX] {
        let builder = Builder::new().allocator(Temp).temp_size(size);
        let kept = builder.run(|| (overwrite(Temp), bytes(1, 100)).1);
        assert!(context::reset_temp().is_empty(), "the thread has a new temp allocator");
        overwrite(Temp);
        assert_eq!(kept, bytes(1, 100));
    }
}

#[test]
fn a_temp_scope_or_guard_may_enclose_the_tear_down() {
    let use_temp = || Builder::new().allocator(Heap).temp_size(1).run(|| overwrite(Temp));
    with_allocator!(Temp, {
        let before = bytes(1, 100);
        use_temp();
        context::temp_guard(|temp| {
            let lent = temp.alloc_str("lent");
            use_temp();
            assert_eq!(lent, "lent");
        });
        assert_eq!(bytes(1, 100), before);
    });
}

#[test]
fn run_restores_when_it_unwinds() {
    let fail = || Builder::new().allocator(Nil).temp_backing(Nil).run(|| panic!("unwinding"));
    assert_eq!(panic_message(fail), "unwinding");
    assert!(!is_refused() && !with_allocator!(Temp, { is_refused() }));
}

#[test]
fn many_threads_run_at_once() {
    let all_inside = std::sync::Barrier::new(8);
    std::thread::scope(|threads| {
        for count in 0..8 {
            let all_inside = &all_inside;
            threads.spawn(move || {
                let arena = Arena::new();
                Builder::new().allocator(&arena).run(|| {
                    all_inside.wait();
                    (0..count).for_each(|_| drop(word()));
                    runtime::run(|| all_inside.wait());
                });
                assert_eq!(requests(&arena), count);
            });
        }
    });
}
