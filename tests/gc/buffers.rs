//! Collections keep pace with the buffers that small objects own.

use std::collections::{HashMap, VecDeque};

use tacit_alloc::gc::{Collector, GcRefCell, GcVec, Mutator, Root};

use crate::{Drops, Token};

const MIB: usize = 1 << 20;
const ROUNDS: usize = 100;

/// Runs `round`, which abandons a token and a mebibyte, and gives the most that were uncollected.
fn most_uncollected(mut round: impl FnMut(&mut Collector, Token)) -> usize {
    let (mut collector, drops) = (Collector::new(), Drops::default());
    let uncollected = (1..=ROUNDS).map(|made| {
        round(&mut collector, drops.token());
        made - drops.count()
    });
    uncollected.max().unwrap()
}

fn age(collector: &mut Collector) {
    collector.collect_minor();
    collector.collect_minor();
}

#[test]
fn buffers_that_die_young_are_freed_soon() {
    let owners: [fn(Mutator<'_>, Token); 6] = [
        |m, token| _ = m.alloc((token, String::with_capacity(MIB))),
        |m, token| _ = m.alloc((token, vec![Vec::<u8>::with_capacity(MIB)])),
        |m, token| _ = m.alloc((token, VecDeque::<u8>::with_capacity(MIB))),
        |m, token| _ = m.alloc((token, HashMap::<u64, u64>::with_capacity(MIB / 16))),
        |m, token| _ = m.alloc((token, vec![0_u8; MIB].into_boxed_slice())),
        |m, token| _ = m.alloc((token, GcVec::from_iter([[0_u8; 1024]].repeat(1024)))),
    ];
    for owner in owners {
        assert_eq!(most_uncollected(|collector, token| collector.mutate(|m| owner(m, token))), 1);
    }
}

#[test]
fn buffers_that_die_old_are_freed_soon() {
    let most = most_uncollected(|collector, token| {
        let _root: Root![(Token, String)] =
            collector.mutate(|m| m.root(m.alloc((token, String::with_capacity(MIB)))));
        age(collector);
    });
    assert!(most < 10, "{most}");
}

#[test]
fn buffers_that_grow_in_old_cells_are_freed_soon() {
    for in_vec in [false, true] {
        let most = most_uncollected(|collector, token| {
            let root: Root![(Token, GcVec<'_, u8>, GcRefCell<'_, String>)] =
                collector.mutate(|m| m.root(m.alloc((token, GcVec::new(), GcRefCell::default()))));
            age(collector);
            collector.mutate(|m| match in_vec {
                true => root.get(m).1.borrow_mut(m).reserve(MIB),
                false => root.get(m).2.borrow_mut(m).reserve(MIB),
            });
        });
        assert!(most < 10, "{most}");
    }
}

#[test]
fn writing_to_a_large_live_buffer_brings_no_full_collection() {
    let mut collector = Collector::new();
    let text: Root![GcRefCell<'_, String>] =
        collector.mutate(|m| m.root(m.alloc(String::with_capacity(16 * MIB).into())));
    collector.collect_full();
    for _ in 0..ROUNDS {
        collector.mutate(|m| {
            text.get(m).borrow_mut(m).push('x');
            m.alloc(String::with_capacity(MIB));
        });
    }
    let stats = collector.stats();
    assert_eq!((stats.minor.count, stats.full.count), (ROUNDS as u64 - 1, 1));
}
