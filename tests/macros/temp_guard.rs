use crate::allocate;
use tacit_alloc::{Arena, temp_guard, tformat, with_allocator};

#[test]
fn leaves_the_context_allocator_alone() {
    let arena = Arena::new();
    with_allocator!(&arena, { temp_guard!({ allocate() }) });
    assert_eq!(arena.stats().allocations, 1);
}

#[test]
fn lends_an_arena_to_an_expression_or_a_block() {
    assert_eq!(temp_guard!(|temp| temp.alloc_str("four").len()), 4);
    let sum = temp_guard!(|temp| {
        let mut numbers = tacit_alloc::Vec::new_in(temp);
        numbers.extend([1, *temp.alloc(2)]);
        numbers.iter().sum::<u32>()
    });
    assert_eq!(sum, 3);
    assert_eq!(temp_guard!(|_| 5,), 5);
}

#[test]
fn reclaims_what_it_lent() {
    let address = || temp_guard!(|temp| std::ptr::from_mut(temp.alloc(0_u64)).addr());
    assert_eq!(address(), address());
}

#[test]
fn an_inner_guard_leaves_the_outer_references_intact() {
    temp_guard!(|outer| {
        let made_inside = temp_guard!(|inner| outer.alloc_str(inner.alloc_str("kept")));
        temp_guard!(|inner| inner.alloc([0xff_u8; 256]).fill(0));
        assert_eq!(made_inside, "kept");
    });
}

#[test]
fn the_body_is_not_a_closure() {
    fn first_even(words: &[&str]) -> Option<u32> {
        for word in words {
            temp_guard!(|temp| {
                let number: u32 = temp.alloc_str(word).parse().ok()?;
                if number % 2 == 1 {
                    continue;
                }
                temp_guard!({ return Some(number) })
            });
        }
        Some(0)
    }
    assert_eq!(first_even(&["1", "4", "x"]), Some(4));
    assert_eq!(first_even(&["1", "x", "4"]), None);
}

#[test]
fn tformat_formats_outside_the_context_allocator_and_its_string_survives() {
    let (arena, name) = (Arena::new(), "x");
    let text: String =
        with_allocator!(&arena, { temp_guard!({ tformat!("{name}={:>width$}", 7, width = 3,) }) });
    temp_guard!({ drop(tformat!("{:-<1000}", "")) });
    assert_eq!((&*text, arena.stats().allocations), ("x=  7", 0));
}
