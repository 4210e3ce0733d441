//! Survivors by call site.

use std::hint::black_box;

use tacit_alloc::{Arena, Temp, assert_no_survivors, context, list_survivors};

use crate::checks::panic_message;

#[inline(never)]
fn cache_entry() -> Vec<u8> {
    black_box(vec![7; 40])
}

#[test]
fn the_list_names_each_site_and_agrees_with_the_reset() {
    let (mut arena, mut cache) = (Arena::with_capacity(1 << 20), Vec::with_capacity(3));
    let (result, report) = list_survivors(&arena, || {
        cache.extend((0..3).map(|_| cache_entry()));
        drop(cache_entry());
        black_box(vec![1_u8; 16])
    });
    let leaks = report.leaks();
    assert_eq!(Vec::from_iter(leaks.iter().map(|it| (it.bytes, it.blocks))), [(120, 3), (16, 1)]);
    assert!(leaks[0].caller.contains("cache_entry"), "{report}");
    assert!(report.to_string().starts_with("136 bytes in 4 blocks survived"), "{report}");
    let survivors = arena.reset();
    assert_eq!((survivors.bytes, survivors.blocks), (136, 4));
    drop(arena);
    assert_eq!((cache.concat(), result), (vec![7; 120], vec![1; 16]));
}

#[test]
fn a_block_freed_elsewhere_or_made_outside_is_no_survivor() {
    let (sender, receiver) = std::sync::mpsc::sync_channel::<Vec<u8>>(1);
    let consumer = std::thread::spawn(move || drop(receiver.recv()));
    let result = assert_no_survivors(Temp, || {
        sender.send(cache_entry()).unwrap();
        consumer.join().unwrap();
        println!("nor is captured output");
        context::outer(cache_entry)
    });
    assert_eq!(result.len(), 40);
}

#[test]
fn asserting_none_panics_with_the_list() {
    let report = panic_message(|| assert_no_survivors(Arena::new(), cache_entry));
    assert!(report.contains("40 bytes in 1 block survived") && report.contains("cache_entry"));
}

#[test]
fn a_nested_scope_counts_if_it_has_the_same_allocator() {
    let (mut arena, other) = (Arena::new(), Arena::new());
    let (_kept, report) = list_survivors(&arena, || {
        drop(context::with_allocator(&arena, cache_entry));
        [&arena, &other].map(|it| context::with_allocator(it, cache_entry))
    });
    assert_eq!((report.leaked_bytes(), arena.reset().bytes), (40, 40), "{report}");

    let (text, report) = list_survivors(Temp, || tacit_alloc::tformat!("{}", black_box(1)));
    assert_eq!(report.leaked_bytes(), text.capacity(), "{report}");
}
