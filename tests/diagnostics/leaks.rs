//! `track` and its report.

use std::cell::RefCell;
use std::hint::black_box;
use std::mem::forget;
use std::rc::Rc;
use std::{fmt, sync::mpsc};

use tacit_alloc::track;

#[inline(never)]
fn leak_small() {
    forget(black_box(Box::new([0_u8; 10])));
}

#[inline(never)]
fn leak_large() {
    forget(black_box(Vec::from_iter((0..300).map(|n| n as u8))));
}

#[test]
fn leaks_are_grouped_by_caller_largest_first() {
    let ((), report) = track(|| {
        leak_small();
        (0..black_box(4)).for_each(|_| leak_small());
        leak_large();
        drop(black_box(vec![0_u8; 5000]));
    });
    let [large, small] = &report.leaks()[..] else { panic!("{report}") };
    assert_eq!((large.bytes, large.blocks, small.bytes, small.blocks), (300, 1, 50, 5));
    assert!(large.caller.contains("leak_large") && small.caller.contains("leak_small"), "{report}");
    let text = report.to_string();
    assert!(
        text.starts_with("350 bytes in 6 blocks leaked\n\n300 bytes in 1 block\n  --> "),
        "{text}"
    );
}

#[test]
fn the_returned_value_leaves_the_report_when_it_is_dropped() {
    struct Node(RefCell<Option<Rc<Node>>>);
    let ((text, cycle), report) = track(|| {
        let cycle = Rc::new(Node(RefCell::new(None)));
        cycle.0.replace(Some(Rc::clone(&cycle)));
        (black_box("returned".to_owned()), cycle)
    });
    assert_eq!(report.leaked_blocks(), 2);
    assert!(report.to_string().ends_with("until it is dropped"));
    drop((text, cycle));
    assert_eq!(report.leaked_blocks(), 1, "the cycle is a real leak");
}

struct Noisy {
    leaks: bool,
}

impl fmt::Display for Noisy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.leaks {
            leak_small();
        }
        f.write_str("noise").and(black_box(Ok(())))
    }
}

#[test]
fn captured_output_is_no_leak() {
    let ((), report) = track(|| println!("a line {}", black_box(1)));
    assert_eq!(report.to_string(), "nothing leaked");
}

#[test]
fn captured_output_is_no_leak_when_a_display_writes_it() {
    let ((), report) = track(|| eprint!("{}", Noisy { leaks: false }));
    assert!(report.is_empty(), "{report}");
}

#[test]
fn a_leak_while_printing_is_still_found() {
    let ((), report) = track(|| println!("{}", Noisy { leaks: true }));
    assert_eq!(report.leaked_bytes(), 10, "{report}");
}

#[test]
fn a_forgotten_writer_is_still_found() {
    use std::io::Write;
    let ((), report) = track(|| {
        let mut bytes = Vec::new();
        write!(bytes, "{}", Noisy { leaks: false }).unwrap();
        forget(black_box(bytes));
    });
    assert_eq!(report.leaked_blocks(), 1, "{report}");
}

#[test]
fn what_std_keeps_for_threads_and_panics_is_no_leak() {
    let ((), report) = track(|| {
        let (sender, receiver) = mpsc::sync_channel(0);
        let worker = std::thread::spawn(move || sender.send(1).unwrap());
        assert_eq!(receiver.recv(), Ok(1));
        worker.join().unwrap();
        drop(std::panic::catch_unwind(|| panic!("{}", std::backtrace::Backtrace::force_capture())));
    });
    assert!(report.is_empty(), "{report:#}");
}

#[test]
fn a_thread_that_inherits_the_context_is_covered() {
    let ((), report) = track(|| tacit_alloc::thread::spawn(leak_large).join().unwrap());
    assert_eq!(report.leaked_bytes(), 300, "{report}");
}
