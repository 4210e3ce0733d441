//! Scopes in thread-local destructors, before and after the library's own have run.

use std::cell::RefCell;
use std::sync::mpsc;

use tacit_alloc::{Arena, Heap, Nil, Panic, Temp};
use tacit_alloc::{context, runtime, temp_guard, tformat, with_allocator};

use crate::support::*;

struct OnExit(Option<Box<dyn FnOnce()>>);

impl Drop for OnExit {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(|f| f());
    }
}

thread_local!(static ON_EXIT: RefCell<OnExit> = const { RefCell::new(OnExit(None)) });

/// Runs `last` in a destructor with what `first` gave, once for each order of the destructors.
fn in_both_orders<T: 'static, R: Send + 'static>(first: fn() -> T, last: fn(T) -> R) -> [R; 2] {
    [true, false].map(|is_registered_first| {
        let (send, receive) = mpsc::channel();
        on_new_thread(move || {
            if is_registered_first {
                ON_EXIT.with(|_| ());
            }
            let state = first();
            ON_EXIT.set(OnExit(Some(Box::new(move || send.send(last(state)).unwrap()))));
        });
        receive.recv().unwrap()
    })
}

fn use_everything() -> Vec<u8> {
    let arena = Arena::new();
    let made = [
        with_allocator!(&arena, { bytes(1, 10) }),
        with_allocator!(&arena, { context::capture() }).enter(|| bytes(1, 10)),
        with_allocator!(Temp, { bytes(1, 10) }),
        with_allocator!(context::temp(), { bytes(1, 10) }),
        temp_guard!(|temp| tformat!("{}", temp.alloc_str(&"\x01".repeat(10))).into_bytes()),
        runtime::Builder::new().allocator(Heap).temp_size(1 << 20).run(|| bytes(1, 10)),
        context::provide(&1_u8, || context::with_value(|it: Option<&u8>| bytes(*it.unwrap(), 10))),
    ];
    context::reset_temp();
    overwrite(&arena);
    overwrite(Temp);
    with_allocator!(Panic, {});
    assert!(with_allocator!(Nil, { is_refused() }));
    with_allocator!(&arena, { made.concat() })
}

#[test]
fn every_kind_of_scope_works() {
    let used_before = in_both_orders(use_everything, |_| use_everything());
    let first_use = in_both_orders(|| (), |()| use_everything());
    overwrite(Arena::new());
    assert!(used_before.iter().chain(&first_use).all(|made| *made == [1; 70]));
}

#[test]
fn frees_are_not_lost() {
    let fill = || {
        let (arena, mut words) = (Arena::new(), Vec::with_capacity(5000));
        with_allocator!(&arena, { words.extend((0..5000).map(|_| word())) });
        (arena, words)
    };
    for mut arena in in_both_orders(fill, |(arena, _words)| arena) {
        assert_eq!((requests(&arena), arena.reset().blocks), (5000, 0));
    }
}

#[test]
fn a_scope_and_a_guard_may_stay_open_until_then() {
    let open = || {
        let mut guard = Box::pin(tacit_alloc::__private::TempGuard::new());
        let mut scope = Box::pin(tacit_alloc::__private::Scope::new(&Temp));
        guard.as_mut().enter().alloc(1);
        scope.as_mut().enter();
        (guard, scope)
    };
    let made = in_both_orders(open, |open| (bytes(1, 100), drop(open), overwrite(Temp)).0);
    assert!(is_all(1, &made.concat()));
}

#[test]
fn a_violation_is_still_reported() {
    let violate = |()| panic_message(|| with_allocator!(Panic, { bytes(1, 44) }));
    let reports = in_both_orders(|| with_allocator!(Panic, {}), violate);
    assert!(reports.iter().all(|report| report.contains("44 bytes")));
}
