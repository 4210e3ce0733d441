//! Requests that cannot be met.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use tacit_alloc::gc::{Builder, Collector, GcCell, Root};

use crate::{Drops, Link, list, panic_of, values};

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) });

/// The system's heap, but it refuses a thread more than its `LARGEST` block.
pub struct Refusing;

#[expect(unsafe_code)]
// SAFETY: every block comes from `System` and goes back to it.
unsafe impl GlobalAlloc for Refusing {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST.get() {
            return std::ptr::null_mut();
        }
        // SAFETY: the caller's contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn a_heap_that_refuses_gives_errors_and_loses_nothing() {
    let mut collector = Collector::new();
    let root: Root![Link<'_>] = collector.mutate(|m| m.root(list(m, 50_000)));
    let check = |collector: &mut Collector| {
        collector.mutate(|m| assert!(values(root.get(m)).eq((0..50_000).rev())));
    };
    LARGEST.set(10_000);
    assert!(collector.try_collect_minor().is_err() && collector.try_collect_full().is_err());
    check(&mut collector);
    collector.mutate(|m| {
        assert!(m.try_alloc([0_u8; 40_000]).unwrap_err().to_string().contains("refused"));
        // Eden makes do with smaller chunks.
        assert_eq!(list(m, 50_000).value, 49_999);
    });
    assert_eq!(collector.stats().survived, 0);

    LARGEST.set(collector.stats().used + 100);
    collector.collect_full();
    LARGEST.set(usize::MAX);
    check(&mut collector);
}

#[test]
fn no_room_to_list_a_destructor_is_an_error() {
    let (mut collector, drops) = (Collector::new(), Drops::default());
    let made = collector.mutate(|m| {
        LARGEST.set(10_000);
        let made = (0..10_000).take_while(|_| m.try_alloc(drops.token()).is_ok()).count();
        let slice = m.try_alloc_slice_with(2, |_| drops.token());
        LARGEST.set(usize::MAX);
        assert!(slice.is_err() && m.should_collect());
        made
    });
    assert_eq!(drops.count(), 3);
    collector.collect_full();
    assert_eq!(drops.count(), made + 3);
}

#[test]
fn the_limit_is_exact_and_the_heap_recovers() {
    const LIMIT: usize = 1_000_000;
    let mut collector = Builder::new().limit(LIMIT).build();
    let mut head: Root![Link<'_>] = collector.mutate(|m| m.root(list(m, 1)));
    let mut refusals = 0;
    while refusals < 2 {
        collector.mutate(|m| {
            let next = head.get(m);
            match m.try_alloc(Link { value: next.value + 1, next: GcCell::new(Some(next)) }) {
                Ok(link) => head = m.root(link),
                Err(_) => refusals += 1,
            }
        });
    }
    let link_size = size_of::<Link>() + size_of::<usize>();
    assert_eq!(collector.stats().used, LIMIT / link_size * link_size);
    assert!(collector.stats().full.count < 30, "{collector:?}");
    let message = panic_of(|| collector.mutate(|m| list(m, 1).value));
    assert!(message.contains("limit of 1000000 bytes"), "{message}");
    let len = (LIMIT / link_size) as u64;
    collector.mutate(|m| assert!(values(head.get(m)).eq((0..len).rev())));

    collector.mutate(|m| m.try_alloc_str("no room for this").unwrap_err());
    drop(head);
    collector.mutate(|m| list(m, len).value);
}

#[test]
fn garbage_never_reaches_the_limit() {
    let mut collector = Builder::new().limit(100_000).build();
    let mut window: Vec<Option<Root![Link<'_>]>> = vec![None; 50];
    for turn in 0..5000 {
        window[turn % 50] = Some(collector.mutate(|m| m.root(list(m, 30))));
    }
    assert!(collector.stats().allocated > 20 * 100_000);
}

#[test]
fn large_objects_count_towards_the_limit() {
    Builder::new().limit(100_000).build().mutate(|m| {
        m.alloc(0_u8);
        m.alloc_slice(&[0_u8; 90_000]);
        assert!(m.try_alloc_slice(&[0_u8; 40_000]).is_err());
        assert!(m.try_alloc_slice(&[0_u8; 20_000]).is_err());
        assert!(m.try_alloc_slice(&[0_u8; 9000]).is_ok());
    });
}

#[test]
fn a_size_that_overflows_is_an_error() {
    let mut collector = Collector::new();
    collector.mutate(|m| {
        for len in [usize::MAX, usize::MAX / 2, usize::MAX / 8, isize::MAX as usize / 8] {
            assert!(m.try_alloc_slice_with::<u64>(len, |_| unreachable!()).is_err());
        }
        assert!(m.try_alloc_slice_with::<u8>(isize::MAX as usize, |_| unreachable!()).is_err());
        assert!(m.try_alloc_slice_with::<()>(usize::MAX, |_| unreachable!()).is_err());
        assert_eq!(*m.alloc(5), 5);
    });
    assert_eq!(collector.stats().allocated, 2 * size_of::<usize>() as u64);
}

#[test]
fn extreme_settings_work() {
    for size in [0, 1, usize::MAX / 2, usize::MAX] {
        let mut collector = Builder::new().nursery_size(size).build();
        let root: Root![Link<'_>] = collector.mutate(|m| m.root(list(m, 100)));
        crate::through_every_stage(&mut collector, |collector| {
            collector
                .mutate(|m| assert_eq!(values(root.get(m)).chain(values(list(m, 9))).count(), 109));
        });
    }
    let mut collector = Builder::new().limit(0).build();
    assert!(collector.mutate(|m| m.try_alloc(()).is_err()));
    collector.collect_full();
}
