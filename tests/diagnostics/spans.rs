//! `AllocationLayer`.

use std::sync::{Arc, Mutex};

use tacit_alloc::{AllocationLayer, Temp, Usage, with_allocator};
use tracing::{Dispatch, dispatcher, info_span};
use tracing_subscriber::prelude::*;

use crate::counts::bytes;

/// The spans that close in `f`, in that order.
fn closed_spans(f: impl FnOnce()) -> Vec<(&'static str, Usage)> {
    let closed = Arc::new(Mutex::new(Vec::with_capacity(8)));
    let sink = Arc::clone(&closed);
    let layer = AllocationLayer::new(move |span, it| sink.lock().unwrap().push((span.name(), it)));
    dispatcher::with_default(&Dispatch::new(tracing_subscriber::registry().with(layer)), f);
    closed.lock().unwrap().clone()
}

#[test]
fn a_span_includes_those_inside_it_and_counts_a_second_entry_once() {
    let closed = closed_spans(|| {
        let (outer, inner) = (info_span!("outer"), info_span!("inner"));
        outer.in_scope(|| {
            let _held = bytes(100);
            inner.in_scope(|| inner.in_scope(|| with_allocator!(Temp, { drop(bytes(30)) })));
        });
        drop(bytes(1000));
    });
    let figures = closed.iter().map(|(name, it)| (*name, it.allocations, it.bytes, it.peak));
    assert_eq!(Vec::from_iter(figures), [("inner", 1, 30, 30), ("outer", 2, 130, 130)]);
}

#[test]
fn a_span_sums_its_entries_on_every_thread() {
    let closed = closed_spans(|| {
        let span = info_span!("task");
        let first = span.in_scope(|| bytes(100));
        let second = move || span.in_scope(|| drop((bytes(50), first)));
        std::thread::spawn(second).join().unwrap();
    });
    let [("task", usage)] = closed[..] else { panic!("{closed:?}") };
    assert_eq!((usage.allocations, usage.frees, usage.net_bytes, usage.peak), (2, 2, 0, 150));
}

#[test]
fn spans_that_exit_out_of_order_keep_their_own_peaks() {
    let closed = closed_spans(|| {
        let spans = ["warm", "up"].map(|_| info_span!("idle").entered());
        drop(spans);
        let (first, second) = (info_span!("first"), info_span!("second"));
        let outer = first.enter();
        drop(bytes(1000));
        let inner = second.enter();
        drop(bytes(20));
        drop(outer);
        drop(bytes(30));
        drop(inner);
    });
    let peaks = closed[2..].iter().map(|(name, it)| (*name, it.peak));
    assert_eq!(Vec::from_iter(peaks), [("second", 30), ("first", 1000)]);
}
