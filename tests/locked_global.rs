//! `Locked` as the program's allocator, which takes a test binary of its own.

use tacit_alloc::allocator_api2::alloc::System;
use tacit_alloc::{Inspect, Locked, RollbackStack, Sanitized};

#[global_allocator]
static GLOBAL: Locked<Sanitized<RollbackStack<System>>> =
    Locked::new(Sanitized::new(RollbackStack::new_in(System)));

#[test]
fn threads_contend_while_a_closure_formats_under_the_lock() {
    let work = |thread: usize| {
        let describe = |n| GLOBAL.with(|_| format!("{thread} {n}"));
        let strings = Vec::from_iter((0..13_000).map(describe));
        assert!(strings.iter().enumerate().all(|(n, text)| *text == format!("{thread} {n}")));
        strings
    };
    let threads = Vec::from_iter((0..8).map(|thread| std::thread::spawn(move || work(thread))));
    let strings = Vec::from_iter(threads.into_iter().flat_map(|thread| thread.join().unwrap()));
    assert!(GLOBAL.stats().used > strings.len() * 64);
    GLOBAL.check_invariants();
}

#[test]
fn a_panic_under_the_lock_can_allocate_its_message() {
    let result = std::thread::spawn(|| GLOBAL.with(|inner| panic!("{}", inner.stats()))).join();
    assert!(result.unwrap_err().downcast::<String>().unwrap().contains("bytes used"));
}
