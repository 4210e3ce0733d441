//! `tracing` events, under a subscriber that allocates while it holds its lock.

use std::hint::black_box;
use std::io;
use std::sync::{Arc, Mutex};

use tacit_alloc::{Allocator, Handle, Heap, Logging, Nil, Tracking, with_allocator};

/// Keeps what is written to it, and calls a function under its lock each time.
#[derive(Clone)]
struct Lines(Arc<Mutex<Vec<String>>>, Arc<dyn Fn() + Send + Sync>);

impl io::Write for Lines {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut lines = self.0.try_lock().expect("the subscriber was entered twice");
        lines.push(String::from_utf8_lossy(bytes).trim().into());
        self.1();
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn events(while_writing: impl Fn() + Send + Sync + 'static, f: impl FnOnce()) -> Vec<String> {
    // With one subscriber alone, `tracing` lets a thread that has none switch a call site off.
    let _second = tracing::Dispatch::new(tracing_subscriber::registry());
    let lines = Lines(Arc::default(), Arc::new(while_writing));
    let writer = lines.clone();
    let format = tracing_subscriber::fmt()
        .with_ansi(false)
        .without_time()
        .with_level(false)
        .with_target(false);
    let subscriber =
        format.with_max_level(tracing::Level::TRACE).with_writer(move || writer.clone());
    tracing::subscriber::with_default(subscriber.finish(), f);
    lines.0.lock().unwrap().clone()
}

fn first_words(lines: &[String]) -> Vec<&str> {
    lines.iter().filter_map(|line| line.split(' ').next()).collect()
}

#[test]
fn each_explicit_call_is_an_event() {
    let lines = events(
        || (),
        || {
            let mut bytes = tacit_alloc::Vec::<u8, _>::with_capacity_in(10, Logging::new(Heap));
            bytes.reserve_exact(50);
            bytes.shrink_to(5);
            drop(bytes);
            assert!(Logging::new(Nil).allocate_zeroed(std::alloc::Layout::new::<u16>()).is_err());
        },
    );
    assert_eq!(
        first_words(&lines),
        ["allocate", "grow", "shrink", "deallocate", "allocate_zeroed"]
    );
    assert!(lines[1].contains("size=50 align=1 address=") && lines[1].contains("old_size=10"));
    assert!(lines[4].ends_with("Nil\" size=2 align=2"), "{}", lines[4]);
}

#[test]
fn a_subscriber_may_allocate_in_the_logged_scope() {
    let logged = Handle::new(Logging::new(Heap));
    let lines = events(
        || (),
        || {
            with_allocator!(&logged, {
                tracing::info!("inside");
                drop(black_box(vec![1_u8; 777]));
            });
        },
    );
    assert_eq!(lines[0], "inside");
    assert_eq!(first_words(&lines[lines.len() - 2..]), ["allocate", "deallocate"]);
    assert!(lines.len() > 3 && lines[lines.len() - 1].contains("size=777"), "{lines:?}");
}

#[test]
fn the_calls_of_the_subscriber_do_not_feed_back() {
    let logged = Handle::new(Logging::new(Heap));
    let allocate = move || with_allocator!(&logged, { drop(black_box(Box::new(1))) });
    let lines = events(allocate.clone(), || (0..3).for_each(|_| allocate()));
    assert_eq!(first_words(&lines), ["allocate", "deallocate"].repeat(3));
}

#[test]
fn leaks_are_events() {
    let lines = events(
        || (),
        || {
            tacit_alloc::track(|| std::mem::forget(black_box(vec![1_u8; 33])));
            let tracking = Tracking::new(Heap);
            std::mem::forget(tacit_alloc::Box::new_in(1_u16, &tracking));
        },
    );
    assert!(lines[0].starts_with("leaked bytes=33 blocks=1 caller="), "{lines:?}");
    assert_eq!(lines[1..], ["a tracker ended with leaks bytes=2 blocks=1"]);
}
