//! The `Tracking` wrapper.

use std::alloc::Layout;
use std::backtrace::Backtrace;
use std::hint::black_box;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, Barrier, Mutex};
use std::thread;

use tacit_alloc::{
    AllocError, Allocator, BufferArena, FreeList, Handle, Heap, Inspect, Locked, Mistake, Pool,
    Totals, Tracking, with_allocator,
};

const WORD: Layout = Layout::new::<u64>();

#[test]
fn a_free_is_credited_to_the_tracker_that_allocated() {
    let (a, b) = (Handle::new(Tracking::new(Heap)), Handle::new(Tracking::new(Heap)));
    let frees: [&dyn Fn(Vec<u8>); 3] =
        [&|block| with_allocator!(&b, { drop(block) }), &drop, &|block| {
            thread::spawn(|| drop(block)).join().unwrap()
        }];
    for free in frees {
        let block = with_allocator!(&a, { black_box(vec![1_u8; 800]) });
        assert_eq!(a.with(Tracking::totals).live_bytes, 800);
        free(block);
        assert_eq!(a.with(Tracking::totals).live_bytes, 0);
    }
    assert_eq!(a.with(Tracking::totals).frees, 3);
    assert_eq!(b.with(Tracking::totals), Totals::default());
}

#[test]
fn totals_follow_growth_and_keep_the_peak() {
    let tracking = Tracking::new(Heap);
    let mut bytes = tacit_alloc::Vec::<u8, _>::with_capacity_in(100, &tracking);
    let aligned = tacit_alloc::Box::new_in(0_u128, &tracking);
    bytes.reserve_exact(1000);
    bytes.shrink_to(10);
    let mut blocks = tracking.live_blocks();
    blocks.sort_by_key(|block| block.size);
    let layouts = Vec::from_iter(blocks.iter().map(|block| (block.size, block.align)));
    assert_eq!(layouts, [(10, 1), (16, align_of::<u128>())]);
    assert!(blocks[0].call_stack()[0].contains("totals_follow_growth"));
    drop((bytes, aligned));
    let totals = tracking.totals();
    assert_eq!((totals.allocations, totals.resizes, totals.frees), (2, 2, 2));
    assert_eq!((totals.allocated_bytes, totals.peak_bytes, totals.live_bytes), (1126, 1016, 0));
}

#[test]
fn over_an_arena_only_real_blocks_count() {
    let mut tracking = Tracking::new(BufferArena::with_capacity(256));
    let [first, _second] = [(); 2].map(|()| tracking.allocate(WORD).unwrap().cast());
    let empty = tracking.allocate(Layout::new::<()>()).unwrap().cast();
    assert!(tracking.allocate(Layout::new::<[u8; 999]>()).is_err());
    // SAFETY: both are live. The tracker passes on no resize of a block that is not.
    unsafe {
        tracking.deallocate(empty, Layout::new::<()>());
        assert!(tracking.grow(first, WORD, Layout::new::<[u64; 99]>()).is_err());
        tracking.deallocate(first, WORD);
        assert!(tracking.bad_frees().is_empty());
        assert!(tracking.grow(first, WORD, Layout::new::<[u64; 2]>()).is_err());
    }
    let [bad] = &tracking.bad_frees()[..] else { panic!("{:?}", tracking.bad_frees()) };
    assert_eq!((bad.mistake, bad.is_resize), (Mistake::AlreadyFreed, true));
    assert!(bad.to_string().contains("over_an_arena_only_real_blocks_count"), "{bad}");
    assert_eq!((tracking.totals().allocations, tracking.report().leaked_bytes()), (2, 8));

    tracking.reset_with(BufferArena::reset);
    assert!(tracking.report().is_empty());
    assert_eq!((tracking.totals().resets, tracking.stats().used), (1, 0));
}

#[test]
fn bad_frees_never_reach_the_inner_allocator() {
    let tracking = Tracking::new(FreeList::new());
    let [twice, mislaid] = [(); 2].map(|()| tracking.allocate(WORD).unwrap().cast());
    // SAFETY: the tracker passes on only what is valid.
    unsafe {
        tracking.deallocate(twice, WORD);
        tracking.deallocate(twice, WORD);
        tracking.deallocate(NonNull::from(&0_u8), WORD);
        tracking.deallocate(mislaid, Layout::new::<[u64; 500]>());
    }
    let mistakes = Vec::from_iter(tracking.bad_frees().iter().map(|bad| bad.mistake));
    assert_eq!(
        mistakes,
        [Mistake::AlreadyFreed, Mistake::UnknownAddress, Mistake::WrongLayout(WORD)]
    );
    tracking.check_invariants();
    assert_eq!((tracking.stats().used, tracking.totals().bad_frees), (0, 3));
}

/// Lets another thread run between a free and its return.
struct Pausing<'a>(Locked<Pool<'static>>, &'a Barrier);

// SAFETY: it forwards.
unsafe impl Allocator for Pausing<'_> {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        self.0.allocate(layout)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { self.0.deallocate(block, layout) };
        self.1.wait();
        self.1.wait();
    }
}

#[test]
fn an_address_may_be_reused_before_its_free_returns() {
    let barrier = Barrier::new(2);
    let tracking = Tracking::new(Pausing(Locked::new(Pool::new(WORD)), &barrier));
    let first = tacit_alloc::Box::new_in(1_u64, &tracking);
    let address = (&raw const *first).addr();
    thread::scope(|threads| {
        threads.spawn(|| drop(first));
        barrier.wait();
        let second = tracking.allocate(WORD);
        barrier.wait();
        assert_eq!(second.unwrap().addr().get(), address);
    });
    assert_eq!(Vec::from_iter(tracking.live_blocks().iter().map(|block| block.address)), [address]);
    assert_eq!((tracking.totals().live_blocks, tracking.totals().bad_frees), (1, 0));
}

#[test]
fn threads_contend_while_the_table_grows_and_a_callback_allocates() {
    const EACH: usize = 13_000;
    let messages = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&messages);
    let tracking = Tracking::new(Locked::new(FreeList::new()))
        .on_bad_free(move |bad| heard.lock().unwrap().push(format!("{:?}", bad.mistake)));
    let (scope_tracker, all_live) = (Handle::new(Tracking::new(Heap)), Barrier::new(8));
    let work = || {
        let mut blocks = tacit_alloc::Vec::with_capacity_in(EACH, Heap);
        with_allocator!(&scope_tracker, {
            for n in 0..EACH {
                blocks.push(tacit_alloc::Box::new_in(n as u64, &tracking));
                if n % 1000 == 0 {
                    // SAFETY: the tracker does not pass it on.
                    unsafe { tracking.deallocate(NonNull::from(&0_u8), WORD) };
                }
            }
        });
        all_live.wait();
        assert!(blocks.iter().zip(0..).all(|(block, n)| **block == n));
    };
    thread::scope(|threads| (0..8).for_each(|_| drop(threads.spawn(work))));
    let totals = tracking.totals();
    assert_eq!((totals.allocations, totals.peak_bytes), (8 * EACH as u64, 8 * EACH * 8));
    assert_eq!((totals.live_blocks, tracking.stats().used), (0, 0));
    assert_eq!(*messages.lock().unwrap(), ["UnknownAddress"; 8 * 13]);
    assert!(tracking.bad_frees().is_empty());
    assert_eq!(scope_tracker.with(Tracking::totals).allocations, 0, "bookkeeping was counted");
}

#[test]
fn tracks_while_other_threads_panic_and_capture_backtraces() {
    let tracker = Handle::new(Tracking::new(Heap));
    let (is_done, rounds) = (AtomicBool::new(false), AtomicUsize::new(0));
    let disturb = || {
        while !is_done.load(Relaxed) {
            let caught = std::panic::catch_unwind(|| panic!("{}", Backtrace::force_capture()));
            assert!(caught.is_err());
            rounds.fetch_add(1, Relaxed);
        }
    };
    let leaked = thread::scope(|threads| {
        threads.spawn(disturb);
        threads.spawn(|| with_allocator!(&tracker, { disturb() }));
        let mut leaked = Vec::new();
        while rounds.load(Relaxed) < 20 || leaked.len() < 20 {
            with_allocator!(&tracker, { drop(black_box(vec![0_u8; 64])) });
            let ((), report) = tacit_alloc::track(|| std::mem::forget(black_box(vec![0_u8; 40])));
            leaked.push(report.leaked_bytes());
        }
        is_done.store(true, Relaxed);
        leaked
    });
    assert!(leaked.iter().all(|&bytes| bytes == 40), "{leaked:?}");
    assert_eq!(tracker.with(Tracking::totals).bad_frees, 0);
}
