//! The collector inside allocator scopes, and its `tracing` span.

use std::io::Write;
use std::sync::{Arc, Mutex};

use tacit_alloc::gc::{Builder, Collector, GcCell, GcRefCell, Root, Trace, Weak};
use tacit_alloc::{Arena, Nil, Panic, Temp, runtime, with_allocator};
use tracing_subscriber::fmt::format::FmtSpan;

use crate::{Link, List, list, values};

#[derive(Trace)]
struct Dropped;

impl Drop for Dropped {
    fn drop(&mut self) {}
}

type Table = Root![[GcRefCell<'_, GcCell<'_, List<'_>>>]];

/// Grows each space and list of the collector's, and itself allocates nothing.
fn exercise() -> (Collector, Table) {
    let mut collector = Builder::new().nursery_size(4096).build();
    let table: Table =
        collector.mutate(|m| m.root(m.alloc_slice_with(3000, |_| GcRefCell::default())));
    for turn in 0..300 {
        let _root: Root![Weak<'_, Link<'_>>] = collector.mutate(|m| {
            let (table, list) = (table.get(m), list(m, 50));
            table[turn].borrow().set(m, Some(list));
            table[turn + 1].borrow_mut(m).set(m, None);
            m.alloc(Dropped);
            m.root(m.alloc(Weak::new(m, list)))
        });
        if turn % 50 == 0 {
            collector.collect_full();
        }
    }
    (collector, table)
}

fn check((mut collector, table): (Collector, Table)) {
    collector.collect_full();
    collector.mutate(|m| assert_eq!(values(table.get(m)[299].borrow().get().unwrap()).count(), 50));
}

#[test]
fn the_collector_asks_nothing_of_the_context() {
    with_allocator!(Panic, { check(exercise()) });
    with_allocator!(Nil, { check(exercise()) });
    // With a default feature on, this is the default that it sets.
    runtime::run(|| check(exercise()));
}

#[test]
fn a_collector_made_in_an_arena_leaves_nothing_in_it() {
    let mut arena = Arena::new();
    let made = with_allocator!(&arena, { exercise() });
    assert_eq!(arena.stats(), Arena::new().stats());
    arena.reset();
    check(made);
    check(with_allocator!(Temp, { exercise() }));
}

#[derive(Clone, Default)]
struct Log(Arc<Mutex<Vec<u8>>>);

impl Write for Log {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[test]
fn each_collection_has_a_span_whose_subscriber_may_allocate() {
    let log = Log::default();
    let writer = log.clone();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(tracing::Level::DEBUG)
        .with_span_events(FmtSpan::CLOSE)
        .with_ansi(false)
        .with_writer(move || writer.clone())
        .finish();
    // With one dispatcher, another test's thread could cache that nobody wants the span.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    Collector::new().collect_minor();
    tracing::subscriber::with_default(subscriber, || {
        with_allocator!(Panic, {
            let mut collector = Collector::new();
            let _root: Root![[u64; 9]] = collector.mutate(|m| m.root(m.alloc([0; 9])));
            collector.collect_minor();
            collector.collect_full();
        });
    });
    let log = String::from_utf8(log.0.lock().unwrap().clone()).unwrap();
    let lines = Vec::from_iter(log.lines());
    assert_eq!(lines.len(), 2, "{log}");
    assert!(
        lines[0].contains(r#"collection{kind="minor" survived=80 promoted=0 used=80}"#),
        "{log}"
    );
    assert!(
        lines[1].contains(r#"collection{kind="full" survived=80 promoted=80 used=80}"#),
        "{log}"
    );
}
