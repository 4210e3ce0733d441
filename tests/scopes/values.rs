//! Typed values passed down the context.

use std::sync::Arc;

use tacit_alloc::context::{self, provide, provide_shared};
use tacit_alloc::{Panic, thread, with_allocator};

use crate::support::*;

fn value<T: Copy + 'static>() -> Option<T> {
    context::with_value(|value: Option<&T>| value.copied())
}

#[test]
fn the_innermost_value_of_each_type_is_seen_until_its_call_ends() {
    provide(&1_u8, || {
        provide_shared(Arc::new('a'), || {
            assert_eq!(provide(&2_u8, || (value(), value())), (Some(2_u8), Some('a')));
            assert_eq!(provide_shared(Arc::new(3_u8), value), Some(3_u8));
            panic_message(|| provide(&4_u8, || panic!("unwinding")));
            assert_eq!((value(), value::<u16>()), (Some(1_u8), None));
        });
    });
    assert_eq!((value::<u8>(), value::<char>()), (None, None));
}

#[test]
fn providing_and_reading_allocate_nothing() {
    let shared = Arc::new('a');
    let seen = with_allocator!(Panic, { provide_shared(shared, || provide(&1_u8, value)) });
    assert_eq!(seen, Some('a'));
}

#[test]
fn only_shared_values_reach_inheriting_threads() {
    let seen = || (value::<u8>(), value::<char>());
    provide_shared(Arc::new('a'), || {
        provide_shared(Arc::new('b'), || {
            assert_eq!(provide(&1_u8, || thread::spawn(seen)).join().unwrap(), (None, Some('b')));
            assert_eq!(on_new_thread(seen), (None, None));
        });
    });
}

#[test]
fn a_capture_does_not_reveal_a_value_that_was_hidden() {
    let captured = provide_shared(Arc::new("admin"), || provide(&"guest", context::capture));
    assert_eq!(captured.enter(value::<&str>), None);
}

#[test]
fn a_capture_replaces_the_values_where_it_is_entered_and_keeps_its_own_alive() {
    let shared = Arc::new('a');
    let captured = provide_shared(Arc::clone(&shared), context::capture);
    let seen = provide(&1_u8, || captured.enter(|| (value::<u8>(), value())));
    assert_eq!((seen, Arc::strong_count(&shared)), ((None, Some('a')), 2));
    drop(captured);
    assert_eq!(Arc::strong_count(&shared), 1);
}
