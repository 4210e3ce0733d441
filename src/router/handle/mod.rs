//! The router's side of `Handle`: any allocator, behind a lock, alive until its last block is freed.

mod backend;
mod nesting;
mod retired;

use alloc::boxed::Box;
use core::alloc::Layout;
use core::any::Any;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64};

use self::backend::Backend;
use self::nesting::{Age, Chore};
pub(crate) use self::retired::drop_retired_allocators;
use super::observers::bookkeeping;
use super::owners::{self, Claim};
use super::{ArenaStats, region, thread_exit, watch};
use crate::allocators::common::abort::without_unwinding;
use crate::raw::lock::Mutex;
use crate::raw::notice;
use crate::raw::route::{self, Kind, Roomless, Route, past_context};
use crate::raw::stack::CallStack;
use crate::{Allocator, Heap};

/// Who serves a request.
pub(crate) enum Served {
    Block(NonNull<u8>),
    Heap,
    Refused,
}

/// Lives while there is a [`HandleRef`] to it or a block of its own. Whoever ends the last of these
/// sees so under the lock, and disposes of it after unlocking.
#[repr(C)]
pub(super) struct HandleCore {
    route: Roomless,
    age: Age,
    is_strict: AtomicBool,
    /// Atomic, because a request that may not wait for the lock spills too.
    spills: AtomicU64,
    spilled_bytes: AtomicU64,
    next_retired: AtomicPtr<HandleCore>,
    inner: Mutex<Inner>,
}

struct Inner {
    allocator: Box<dyn Backend>,
    live_blocks: usize,
    allocations: u64,
    has_ref: bool,
    spare_claim: Option<Box<Claim>>,
}

impl Inner {
    #[inline(always)]
    fn is_ready_to_mark(&mut self) -> bool {
        self.spare_claim.is_some() || self.get_spare_claim()
    }

    #[cold]
    #[inline(never)]
    fn get_spare_claim(&mut self) -> bool {
        self.spare_claim = bookkeeping(owners::try_spare);
        self.spare_claim.is_some()
    }

    #[inline(always)]
    fn allocate(
        &mut self,
        core: NonNull<HandleCore>,
        layout: Layout,
        zeroed: bool,
    ) -> Option<NonNull<u8>> {
        let block = self.is_ready_to_mark().then(|| self.allocator.serve(layout, zeroed))??;
        self.mark(core, block);
        self.live_blocks += 1;
        self.allocations += 1;
        Some(block)
    }

    #[inline(always)]
    fn mark(&mut self, core: NonNull<HandleCore>, block: NonNull<u8>) {
        if region::contains(block.addr().get()) {
            watch::handles_inside_chunks();
        }
        owners::mark(block.addr().get(), core.cast(), &mut self.spare_claim);
    }
}

/// Calls `f` under the core's lock, aborting if it panics. Retires the core if `f` has ended its
/// life. Gives `None` if this thread may not wait for that lock.
///
/// # Safety
/// The core is alive.
#[inline(always)]
unsafe fn call<R>(core: NonNull<HandleCore>, f: impl FnOnce(&mut Inner) -> R) -> Option<R> {
    // SAFETY: the caller's contract.
    unsafe {
        if route::current() != core.cast() || notice::is_inside_allocator() {
            return call_from_elsewhere(core, f);
        }
        // The scope keeps the core alive, and emits the events as it ends.
        let core = core.as_ref();
        Some(nesting::inside_own_scope(
            core.age,
            #[inline(always)]
            || f(&mut core.inner.lock()),
        ))
    }
}

/// # Safety
/// As for [`call`].
#[inline(never)]
unsafe fn call_from_elsewhere<R>(
    core: NonNull<HandleCore>,
    f: impl FnOnce(&mut Inner) -> R,
) -> Option<R> {
    // SAFETY: the caller's contract. Unlocking is the last use, as another thread may end the
    // core's life right after.
    let (age, lock) = unsafe { (core.as_ref().age, &raw const (*core.as_ptr()).inner) };
    if !nesting::may_lock(age) {
        return None;
    }
    let (result, has_ended) = without_unwinding(|| {
        nesting::inside(age, || {
            // SAFETY: as above.
            let mut inner = unsafe { &*lock }.lock();
            (f(&mut inner), inner.live_blocks == 0 && !inner.has_ref)
        })
    });
    if has_ended {
        // SAFETY: nothing refers to it any more.
        unsafe { retired::push(core) };
    }
    if notice::any_deferred() && !thread_exit::arm() {
        drop(notice::take());
    }
    Some(result)
}

impl HandleCore {
    /// Decides about a request that the allocator has not served.
    #[cold]
    fn refuse(&self, size: usize) -> Served {
        // A panic's message must not be lost.
        if self.is_strict.load(Relaxed) && !std::thread::panicking() {
            return Served::Refused;
        }
        self.spills.fetch_add(1, Relaxed);
        self.spilled_bytes.fetch_add(size as u64, Relaxed);
        Served::Heap
    }
}

/// # Safety
/// The caller keeps a [`HandleRef`] to the core, and the size is not zero.
#[inline(always)]
pub(super) unsafe fn allocate(core: NonNull<HandleCore>, layout: Layout, zeroed: bool) -> Served {
    // SAFETY: the caller's contract.
    let served = unsafe {
        call(
            core,
            #[inline(always)]
            move |inner| inner.allocate(core, layout, zeroed),
        )
    };
    match served {
        Some(Some(block)) => Served::Block(block),
        // SAFETY: the caller's contract.
        Some(None) => unsafe { core.as_ref() }.refuse(layout.size()),
        // The request is an allocator's own.
        None => Served::Heap,
    }
}

#[inline(always)]
fn owner_of(block: *mut u8) -> Option<(NonNull<HandleCore>, &'static Claim, NonNull<u8>)> {
    let claim = watch::any_handles().then(|| owners::find(block.addr()))??;
    Some((claim.owner()?.cast(), claim, NonNull::new(block)?))
}

/// Frees the block if it is a handle's.
///
/// # Safety
/// `block` is live and has `layout`. It is not used again if this gives true.
#[inline(always)]
pub(crate) unsafe fn try_free(block: *mut u8, layout: Layout) -> bool {
    let Some((core, claim, block)) = owner_of(block) else { return false };
    // SAFETY: the caller's contract.
    unsafe { free(core, claim, block, layout) };
    true
}

/// # Safety
/// The block is live, has `layout` and is marked in `claim`, which is the core's.
#[inline(always)]
unsafe fn free(core: NonNull<HandleCore>, claim: &Claim, block: NonNull<u8>, layout: Layout) {
    // SAFETY: the block keeps the core alive, and came from its allocator.
    unsafe {
        let freed = call(
            core,
            #[inline(always)]
            move |inner| {
                // First, since the allocator may pass the address on to an outer owner.
                claim.unmark(block.addr().get());
                inner.allocator.free(block, layout);
                inner.live_blocks -= 1;
            },
        );
        if freed.is_none() {
            nesting::put_off(Chore::Free(block, layout));
        }
    }
}

/// Resizes the block if it is a handle's, as `realloc` does.
///
/// # Safety
/// `block` is live and has the layout `old`. `new` is not empty.
#[inline(always)]
pub(crate) unsafe fn try_resize(block: *mut u8, old: Layout, new: Layout) -> Option<*mut u8> {
    // SAFETY: the caller's contract.
    let resized = owner_of(block)
        .map(|(core, claim, block)| unsafe { resize(core, claim, block, old, new) })?;
    Some(resized.map_or(ptr::null_mut(), NonNull::as_ptr))
}

/// # Safety
/// As for [`free`], with the layout `old`. `new` is not empty.
#[inline(never)]
unsafe fn resize(
    core: NonNull<HandleCore>,
    claim: &Claim,
    block: NonNull<u8>,
    old: Layout,
    new: Layout,
) -> Option<NonNull<u8>> {
    // SAFETY: the block keeps the core alive, and came from its allocator. A refusal leaves it as
    // it was, and a new block does not overlap it.
    unsafe {
        let resized = call(
            core,
            #[inline(always)]
            move |inner| {
                inner.is_ready_to_mark().then(|| claim.unmark(block.addr().get()))?;
                let resized = inner.allocator.resize(block, old, new);
                inner.mark(core, resized.unwrap_or(block));
                resized
            },
        );
        match resized {
            Some(Some(resized)) => return Some(resized),
            Some(None)
                if new.size() > old.size()
                    && matches!(core.as_ref().refuse(new.size()), Served::Refused) =>
            {
                return None;
            }
            _ => {}
        }
        let moved = Heap.allocate(new).ok()?.cast::<u8>();
        moved.copy_from_nonoverlapping(block, old.size().min(new.size()));
        try_free(block.as_ptr(), old);
        Some(moved)
    }
}

/// # Safety
/// The caller gives up the core's one reference.
unsafe fn release(core: NonNull<HandleCore>) {
    // SAFETY: the core is alive until `has_ref` is cleared.
    unsafe {
        if call(core, |inner| inner.has_ref = false).is_none() {
            nesting::put_off(Chore::Release(core));
        }
    }
}

/// The users' one reference to a core. They share it through an `Arc`.
#[derive(Debug)]
pub(crate) struct HandleRef(NonNull<HandleCore>);

// SAFETY: the allocator is `Send`, and is reached only under the lock.
unsafe impl Send for HandleRef {}
// SAFETY: as for `Send`.
unsafe impl Sync for HandleRef {}

impl HandleRef {
    pub(crate) fn new<A: Send + 'static>(allocator: A) -> Self
    where
        for<'a> &'a A: Allocator,
    {
        static NEXT_AGE: AtomicU64 = AtomicU64::new(0);
        watch::handles();
        CallStack::prepare();
        drop_retired_allocators();
        past_context(|| {
            let allocator = Box::new(allocator);
            let inner = Inner {
                allocator,
                live_blocks: 0,
                allocations: 0,
                has_ref: true,
                spare_claim: None,
            };
            Self(NonNull::from(Box::leak(Box::new(HandleCore {
                route: Roomless::new(Kind::Handle),
                age: NEXT_AGE.fetch_add(1, Relaxed),
                is_strict: AtomicBool::new(false),
                spills: AtomicU64::new(0),
                spilled_bytes: AtomicU64::new(0),
                next_retired: AtomicPtr::default(),
                inner: Mutex::new(inner),
            }))))
        })
    }

    fn core(&self) -> &HandleCore {
        // SAFETY: this reference keeps it alive.
        unsafe { self.0.as_ref() }
    }

    pub(crate) fn route(&self) -> NonNull<Route> {
        self.0.cast()
    }

    pub(crate) fn make_strict(&self) {
        self.core().is_strict.store(true, Relaxed);
    }

    /// Unlike [`call`], lets `f` unwind.
    #[track_caller]
    fn lock<R>(&self, f: impl FnOnce(&mut Inner) -> R) -> R {
        let core = self.core();
        assert!(nesting::may_lock(core.age), "inside a handle, only older handles can be opened");
        nesting::inside(core.age, || f(&mut core.inner.lock()))
    }

    #[track_caller]
    pub(crate) fn with_allocator<R>(&self, f: impl FnOnce(&dyn Any) -> R) -> R {
        self.lock(|inner| f(&*inner.allocator))
    }

    /// The allocator, if none of its blocks is live.
    #[track_caller]
    pub(crate) fn allocator_mut(&mut self) -> Option<&mut dyn Any> {
        let allocator =
            self.lock(|inner| (inner.live_blocks == 0).then_some(&raw mut *inner.allocator))?;
        // SAFETY: with no blocks, only this reference leads to the allocator, and it is borrowed.
        Some(unsafe { &mut *allocator })
    }

    #[track_caller]
    pub(crate) fn stats(&self) -> (ArenaStats, usize) {
        let (allocations, live_blocks) = self.lock(|inner| (inner.allocations, inner.live_blocks));
        let (spills, spilled_bytes) =
            (self.core().spills.load(Relaxed), self.core().spilled_bytes.load(Relaxed));
        (ArenaStats { allocations, spills, spilled_bytes }, live_blocks)
    }

    /// # Safety
    /// The size is not zero.
    pub(crate) unsafe fn allocate(&self, layout: Layout, zeroed: bool) -> Served {
        // SAFETY: the caller's contract.
        unsafe { allocate(self.0, layout, zeroed) }
    }
}

impl Drop for HandleRef {
    fn drop(&mut self) {
        // SAFETY: this is the reference, and it ends here.
        unsafe { release(self.0) };
        drop_retired_allocators();
    }
}
