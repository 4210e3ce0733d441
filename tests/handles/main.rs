//! `Handle`: any allocator behind a scope.
//!
//! A binary of its own, because handles turn off fast paths that the tests of scopes must run.

use std::alloc::Layout;
use std::cell::RefCell;
use std::collections::HashMap;
use std::hint::black_box;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};
use std::thread;

use bumpalo::Bump;
use fastrand::Rng;
use tacit_alloc::{
    AllocError, Allocator, Arena, BufferArena, DynamicArena, Handle, Heap, Nil, context,
    with_allocator,
};

use self::block::Block;

#[path = "../scopes/block.rs"]
mod block;
#[path = "../allocators/isolated.rs"]
mod isolated;

#[global_allocator]
static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();

/// Checks that it gets back exactly the blocks that it gave, and runs a hook inside each call.
struct Ledger<A> {
    inner: A,
    live: RefCell<HashMap<usize, Layout>>,
    hook: Box<dyn Fn() + Send>,
    drops: Arc<AtomicUsize>,
}

impl<A> Ledger<A> {
    fn new(inner: A) -> Self {
        Self { inner, live: RefCell::default(), hook: Box::new(|| {}), drops: Arc::default() }
    }

    fn with_hook(mut self, hook: impl Fn() + Send + 'static) -> Self {
        self.hook = Box::new(hook);
        self
    }
}

// SAFETY: the blocks are `inner`'s.
unsafe impl<A> Allocator for Ledger<A>
where
    for<'a> &'a A: Allocator,
{
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        (self.hook)();
        let block = (&self.inner).allocate(layout)?;
        assert_eq!(self.live.borrow_mut().insert(block.addr().get(), layout), None);
        Ok(block)
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        (self.hook)();
        assert_eq!(self.live.borrow_mut().remove(&block.addr().get()), Some(layout));
        // SAFETY: the caller's contract.
        unsafe { (&self.inner).deallocate(block, layout) }
    }
}

impl<A> Drop for Ledger<A> {
    fn drop(&mut self) {
        assert!(self.live.get_mut().is_empty());
        self.drops.fetch_add(1, SeqCst);
    }
}

fn bytes(len: usize) -> Vec<u8> {
    black_box(vec![7; len])
}

/// Another test's thread may be the one that drops a retired allocator.
fn wait_for(drops: &AtomicUsize) {
    (0..5000)
        .take_while(|_| drops.load(SeqCst) == 0)
        .for_each(|_| thread::sleep(std::time::Duration::from_millis(1)));
    assert_eq!(drops.load(SeqCst), 1);
}

#[test]
fn the_allocator_sees_the_callers_size() {
    let handle = Handle::new(Ledger::new(Heap));
    let text = with_allocator!(&handle, { bytes(13) });
    let layout = handle.with(|ledger| ledger.live.borrow()[&text.as_ptr().addr()]);
    assert_eq!((layout.size(), handle.live_blocks(), handle.stats().allocations), (13, 1, 1));
    drop(text);
    assert_eq!(handle.live_blocks(), 0);
}

#[test]
fn an_allocator_with_no_blocks_is_dropped_with_its_last_handle() {
    let ledger = Ledger::new(Bump::new());
    let drops = Arc::clone(&ledger.drops);
    let handle = Handle::new(ledger);
    with_allocator!(&handle, { bytes(100) });
    drop(handle.clone());
    assert_eq!(drops.load(SeqCst), 0);
    drop(handle);
    assert_eq!(drops.load(SeqCst), 1);
}

#[test]
fn blocks_keep_the_allocator_alive_for_any_thread() {
    let ledger = Ledger::new(Bump::new());
    let drops = Arc::clone(&ledger.drops);
    let (first, mut second) = with_allocator!(&Handle::new(ledger), { (bytes(100), bytes(10)) });
    thread::spawn(move || drop(first)).join().unwrap();
    second.extend([7; 5000]);
    assert_eq!((drops.load(SeqCst), &second), (0, &bytes(5010)));
    drop(second);
    with_allocator!(Heap, {});
    wait_for(&drops);
}

#[test]
fn growth_stays_with_the_owner() {
    let (handle, arena) = (Handle::new(Ledger::new(Heap)), Arena::new());
    let mut ours = with_allocator!(&handle, { bytes(8) });
    let mut others = [bytes(8), with_allocator!(&arena, { bytes(8) })];
    with_allocator!(&arena, { ours.reserve(1000) });
    with_allocator!(&handle, { others.iter_mut().for_each(|other| other.reserve(1000)) });
    assert_eq!(
        handle.with(|ledger| Vec::from_iter(ledger.live.borrow().keys().copied())),
        [ours.as_ptr().addr()]
    );
    assert!(with_allocator!(Nil, { ours.try_reserve(10_000) }).is_err());
}

#[test]
fn refusals_spill_to_the_heap_and_are_counted() {
    let handle = Handle::new(BufferArena::with_capacity(256));
    let (mut small, large) = with_allocator!(&handle, { (bytes(100), bytes(1000)) });
    small.reserve_exact(1900);
    let stats = handle.stats();
    assert_eq!((stats.allocations, stats.spills, stats.spilled_bytes), (1, 2, 3000));
    assert_eq!((handle.live_blocks(), small, large), (0, bytes(100), bytes(1000)));
}

#[test]
fn a_strict_handle_passes_refusals_on_and_loses_nothing() {
    let handle = Handle::new(BufferArena::with_capacity(256)).strict();
    let mut small = with_allocator!(&handle, { bytes(100) });
    assert!(with_allocator!(&handle, { black_box(Vec::<u8>::new()).try_reserve(1000) }).is_err());
    assert!(small.try_reserve(1000).is_err());
    assert_eq!((handle.live_blocks(), handle.stats().spills, &small), (1, 0, &bytes(100)));
    let payload = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        with_allocator!(&handle, { panic!("{:1000}", black_box(1)) })
    }));
    assert_eq!(payload.unwrap_err().downcast_ref::<String>().unwrap().len(), 1000);
}

#[test]
fn a_shrink_that_is_refused_moves_to_the_heap() {
    let handle = Handle::new(Ledger::new(BufferArena::with_capacity(128))).strict();
    let mut full = with_allocator!(&handle, { bytes(128) });
    full.truncate(64);
    full.shrink_to_fit();
    assert_eq!((handle.live_blocks(), full), (0, bytes(64)));
}

#[test]
fn the_allocator_is_lent_mutably_only_when_nothing_else_leads_to_it() {
    let mut handle = Handle::new(Bump::new());
    let block = with_allocator!(&handle, { bytes(10) });
    assert!(handle.get_mut().is_none());
    drop(block);
    let bound = with_allocator!(&handle, { context::allocator() });
    assert!(handle.get_mut().is_none());
    drop(bound);
    handle.get_mut().unwrap().reset();
}

/// Allocates, resizes and frees at random under each of the scopes in turn.
fn churn(seed: u64, scopes: &[&dyn tacit_alloc::ScopeAllocator]) {
    let mut random = Rng::with_seed(seed);
    let mut blocks: Vec<Option<Block>> = Vec::from_iter((0..200).map(|_| None));
    for _ in 0..5000 {
        let block = &mut blocks[random.usize(..200)];
        with_allocator!(scopes[random.usize(..scopes.len())], {
            match block {
                Some(block) if random.bool() => block.resize(&mut random),
                _ => *block = Some(Block::new(&mut random)),
            }
        });
    }
}

#[test]
fn blocks_inside_an_arenas_block_belong_to_the_handle() {
    let mut arena = Arena::new();
    let (bump, direct) = with_allocator!(&arena, {
        (
            Handle::new(Ledger::new(Bump::with_capacity(3000))),
            Handle::new(Ledger::new(context::allocator())),
        )
    });
    churn(1, &[&arena, &bump, &direct]);
    assert_eq!((bump.live_blocks(), direct.live_blocks()), (0, 0));
    drop((bump, direct));
    assert!(arena.reset().is_empty());
}

#[test]
fn the_innermost_of_stacked_handles_owns_an_address() {
    let bottom = Handle::new(Ledger::new(Heap));
    let middle = Handle::new(Ledger::new(bottom.clone()));
    let top = Handle::new(Ledger::new(DynamicArena::new_in(middle.clone())));
    let block = with_allocator!(&middle, { bytes(10) });
    assert_eq!((bottom.live_blocks(), middle.live_blocks()), (1, 1));
    drop(block);
    churn(2, &[&bottom, &middle, &top, &Heap]);
    drop(top);
    assert_eq!((bottom.live_blocks(), middle.live_blocks()), (0, 0));
}

#[test]
fn the_allocator_may_allocate_and_may_free_or_grow_its_own_blocks() {
    let stash = Arc::new(Mutex::new(Vec::<Vec<u8>>::with_capacity(100)));
    let inner = Arc::clone(&stash);
    let handle = Handle::new(Ledger::new(Heap).with_hook(move || {
        bytes(50);
        let taken = inner.lock().unwrap().pop();
        if let Some(mut own) = taken.filter(|own| own.len() % 2 == 0) {
            own.extend([7; 1000]);
            assert!(own.iter().all(|&byte| byte == 7));
        }
    }));
    let blocks = Vec::from_iter((1..100).map(|len| with_allocator!(&handle, { bytes(len) })));
    stash.lock().unwrap().extend(blocks);
    with_allocator!(&handle, { bytes(1) });
    assert_eq!((handle.live_blocks(), handle.stats().allocations), (0, 100));
}

#[test]
fn allocators_that_free_each_others_blocks_do_not_deadlock() {
    let both_inside = Arc::new(Barrier::new(2));
    let make = || {
        let (send, receive) = mpsc::channel::<Vec<u8>>();
        let both_inside = Arc::clone(&both_inside);
        let hook = move || {
            if let Ok(others) = receive.try_recv() {
                both_inside.wait();
                drop(others);
            }
        };
        (Handle::new(Ledger::new(Heap).with_hook(hook)), send)
    };
    let [(first, to_first), (second, to_second)] = [make(), make()];
    let blocks = [&second, &first].map(|handle| with_allocator!(handle, { bytes(10) }));
    [to_first, to_second].iter().zip(blocks).for_each(|(to, block)| to.send(block).unwrap());
    thread::scope(|threads| {
        for handle in [&first, &second] {
            threads.spawn(move || drop(with_allocator!(handle, { bytes(10) })));
        }
    });
    assert_eq!((first.live_blocks(), second.live_blocks()), (0, 0));
}

#[test]
fn many_threads_share_handles_whose_blocks_share_pages() {
    let handles = [(); 3].map(|()| Handle::new(Ledger::new(Heap)));
    thread::scope(|threads| {
        for seed in 0..4 {
            let [first, second, third] = &handles;
            threads.spawn(move || churn(seed, &[first, second, third, &Heap, &Arena::new()]));
        }
    });
    assert!(handles.iter().all(|handle| handle.live_blocks() == 0));
}

#[test]
fn a_captured_handle_serves_other_threads() {
    let handle = Handle::new(Ledger::new(Heap));
    let block =
        with_allocator!(&handle, { tacit_alloc::thread::spawn(|| bytes(10)) }).join().unwrap();
    assert!(handle.with(|ledger| ledger.live.borrow().contains_key(&block.as_ptr().addr())));
}

#[test]
#[should_panic = "only older handles"]
fn opening_a_handle_from_inside_itself_is_a_panic_and_not_a_deadlock() {
    let handle = Handle::new(Heap);
    handle.with(|_| handle.live_blocks());
}

/// Has the allocator panic in `call`, which gets one of its blocks.
fn assert_a_panic_aborts(call: impl FnOnce(&Handle<Ledger<Heap>>, Vec<u8>)) {
    static CALLS: AtomicUsize = AtomicUsize::new(0);
    let run = isolated::run(|| {
        let hook = || assert!(CALLS.fetch_add(1, SeqCst) == 0, "the allocator gave up");
        let handle = Handle::new(Ledger::new(Heap).with_hook(hook));
        let block = with_allocator!(&handle, { bytes(10) });
        let _ = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call(&handle, block)));
    });
    assert!(run.aborted && run.stderr.contains("the allocator gave up"), "{}", run.stderr);
    assert!(run.stderr.contains("a panic reached an allocator"), "{}", run.stderr);
}

#[test]
fn a_panic_in_a_request_aborts() {
    assert_a_panic_aborts(|handle, _block| drop(with_allocator!(handle, { bytes(10) })));
}

#[test]
fn a_panic_in_a_resize_aborts() {
    assert_a_panic_aborts(|_, mut block| black_box(&mut block).reserve(100));
}

#[test]
fn a_panic_in_a_free_aborts() {
    assert_a_panic_aborts(|_, block| drop(block));
}

#[test]
fn a_panic_while_the_allocator_is_lent_leaves_the_handle_working() {
    let handle = Handle::new(Ledger::new(Heap));
    let block = with_allocator!(&handle, { bytes(10) });
    let lend = std::panic::AssertUnwindSafe(|| {
        handle.with(move |_| {
            let _freed_under_the_lock = block;
            panic!("lent");
        })
    });
    assert!(std::panic::catch_unwind(lend).is_err());
    let _block = with_allocator!(&handle, { bytes(10) });
    assert_eq!((handle.live_blocks(), handle.stats().allocations), (1, 2));
}

#[test]
#[should_panic = "allocation of 24 bytes"]
fn a_panic_scope_reports_under_the_handles_lock_too() {
    Handle::new(Heap).with(|_| with_allocator!(tacit_alloc::Panic, { bytes(24) }));
}
