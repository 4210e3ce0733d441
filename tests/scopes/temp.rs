//! The temp allocator and its guards.

use std::hint::black_box;

use tacit_alloc::{Arena, Nil, Temp, context, temp_guard, tformat, with_allocator};

use crate::support::*;

fn temp_word() -> Box<u64> {
    with_allocator!(Temp, { word() })
}

#[test]
fn a_result_outlives_the_guards_that_it_was_made_in() {
    fn make(depth: u8) -> Vec<u8> {
        temp_guard!({
            let result = if depth == 1 { bytes(5, 100) } else { make(depth - 1) };
            with_allocator!(Temp, { bytes(6, 1024) });
            result
        })
    }
    for depth in 1..=3 {
        with_allocator!(Temp, {
            let results = [make(depth), temp_guard!({ with_allocator!(Temp, { bytes(5, 100) }) })];
            let later = bytes(7, 1024);
            temp_guard!({ overwrite(Temp) });
            assert!(is_all(5, &results.concat()) && is_all(7, &later));
        });
    }
}

#[test]
fn a_guard_leaves_the_allocator_alone() {
    let arena = Arena::new();
    with_allocator!(&arena, { temp_guard!(|temp| (word(), temp_word(), *temp.alloc(1))) });
    assert_eq!(requests(&arena), 1);
}

#[test]
fn the_first_guard_of_a_thread_reclaims_what_it_lent() {
    for len in [1000, 1_000_000] {
        let lend = || {
            context::temp_guard(|temp| {
                assert_eq!(temp.stats().used, 0);
                let block = tacit_alloc::Vec::<u8, _>::with_capacity_in(len, temp);
                let start = block.as_ptr().addr();
                std::mem::forget(block);
                assert!(temp.stats().used >= len);
                start
            })
        };
        on_new_thread(|| assert_eq!(lend(), lend()));
    }
}

#[test]
fn a_block_from_before_a_guard_may_grow_shrink_or_die_in_it() {
    for len in [200, 8, 0] {
        with_allocator!(Temp, {
            let mut block = bytes(1, 24);
            temp_guard!({
                with_allocator!(Temp, {
                    block.resize(len, 1);
                    black_box(&mut block).shrink_to_fit();
                });
            });
            let later = [bytes(2, 256), temp_guard!({ with_allocator!(Temp, { bytes(2, 256) }) })];
            assert!(block == bytes(1, len) && is_all(2, &later.concat()));
        });
    }
}

#[test]
fn an_outer_guard_may_lend_inside_an_inner_one() {
    temp_guard!(|outer| {
        let text = temp_guard!(|inner| outer.alloc_str(inner.alloc_str("lent")));
        temp_guard!(|inner| assert_eq!(inner.alloc_str("over"), "over"));
        assert_eq!(text, "lent");
    });
}

#[test]
fn guards_nest_deeply_and_unwind() {
    fn descend(depth: u32, fails: bool) {
        temp_guard!(|temp| {
            let (lent, text) = (temp.alloc(depth), tformat!("{depth}"));
            match depth {
                0 => assert!(!fails, "at the bottom"),
                _ => descend(depth - 1, fails),
            }
            assert_eq!((*lent, text.parse()), (depth, Ok(depth)));
        });
    }
    let kept = temp_word();
    assert_eq!(panic_message(|| descend(200, true)), "at the bottom");
    descend(200, false);
    assert_eq!((context::reset_temp().blocks, kept), (1, word()));
}

#[test]
fn a_frame_loop_resets_it_and_sees_the_survivors() {
    let mut kept = Vec::with_capacity(100);
    for frame in 0..20 {
        overwrite(Temp);
        kept.extend((0..frame % 3).map(|_| temp_word()));
        assert_eq!(context::reset_temp().blocks, frame % 3);
    }
    assert!(kept.iter().all(|it| *it == word()));
}

#[test]
fn a_reset_in_a_guard_is_of_its_region_and_spares_what_it_lent() {
    let outside = temp_word();
    temp_guard!(|temp| {
        let (lent, inside) = (temp.alloc_str("lent"), [temp_word(), temp_word()]);
        assert_eq!(context::reset_temp().blocks, inside.len());
        temp.alloc_str("over");
        overwrite(Temp);
        assert_eq!(lent, "lent");
    });
    assert_eq!((context::reset_temp().blocks, outside), (1, word()));
}

#[test]
fn each_way_to_use_it_takes_from_temp() {
    let arena = Arena::new();
    let made = with_allocator!(&arena, {
        let explicit = tacit_alloc::Box::new_in(1_u64, Temp);
        black_box((
            explicit,
            tacit_alloc::Box::new_in(1, context::temp()),
            tformat!("{}", black_box(1)),
        ))
    });
    assert_eq!((requests(&arena), context::reset_temp().blocks), (0, 3));
    assert_eq!(made.2, "1");
}

#[test]
fn the_temp_value_outlives_its_guard_and_its_thread() {
    let start = || tacit_alloc::Vec::new_in(context::temp());
    for mut numbers in [temp_guard!({ start() }), on_new_thread(start)] {
        for number in 0..100 {
            numbers.push(number);
            temp_guard!({ with_allocator!(Temp, { bytes(0xEE, 500) }) });
        }
        assert!(numbers.into_iter().eq(0..100));
    }
}

#[test]
fn a_replacement_serves_temp_and_guards_until_its_scope_ends() {
    let arena = roomy_arena();
    context::with_temp(&arena, || {
        let kept = (word(), temp_word(), temp_guard!({ temp_word() }));
        assert_eq!((requests(&arena), context::reset_temp().blocks), (2, 2));
        temp_guard!(|temp| assert_eq!(*temp.alloc(1), 1));
        assert_eq!((requests(&arena), kept.1), (3, kept.2));
    });
    temp_guard!(|temp| (*temp.alloc(1), temp_word()));
    assert_eq!(requests(&arena), 3);
}

#[test]
fn a_nil_replacement_refuses_in_guards_too() {
    context::with_temp(Nil, || {
        assert!(!is_refused() && with_allocator!(Temp, { is_refused() }));
        temp_guard!(|temp| assert!(temp.try_alloc(1).is_err()));
    });
}
