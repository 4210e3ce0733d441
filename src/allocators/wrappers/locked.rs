//! `Locked`: one allocator shared between threads, at the cost of a lock for each call.

use core::alloc::{GlobalAlloc, Layout};
use core::fmt;
use core::ptr::{self, NonNull};

use allocator_api2::alloc::Allocator;
use lock_api::RawMutex;

use crate::allocators::common::abort::without_unwinding;
use crate::allocators::common::{Block, derive_inspect, grow_or_shrink};
use crate::{Capabilities, Inspect, Owns, SpinLock, Stats};

#[cfg(feature = "std")]
type Mutex<R, A> = lock_api::ReentrantMutex<R, ThisThread, A>;
#[cfg(not(feature = "std"))]
type Mutex<R, A> = lock_api::Mutex<R, A>;

/// Tells threads apart without allocating, also while they exit.
#[cfg(feature = "std")]
struct ThisThread;

// SAFETY: the thread-locals of two running threads have different addresses.
#[cfg(feature = "std")]
unsafe impl lock_api::GetThreadId for ThisThread {
    const INIT: Self = Self;

    #[inline]
    fn nonzero_thread_id(&self) -> core::num::NonZeroUsize {
        std::thread_local!(static MARK: core::cell::Cell<u8> = const { core::cell::Cell::new(0) });
        MARK.with(|mark| NonNull::from_ref(mark).addr())
    }
}

/// Makes an allocator `Sync` by taking a lock around each call.
///
/// It is also a [`GlobalAlloc`]. In that role the inner allocator needs memory of its own, such
/// as a static buffer: [`Heap`](crate::Heap) would lead back to it. The inner allocator's
/// `tracing` events then wait until their thread next leaves an arena's or a handle's scope.
///
/// `R` is the lock. The default never allocates; on firmware whose interrupts allocate, use one
/// that is a critical section.
///
/// ```
/// use tacit_alloc::{Box, Heap, Locked, Sanitized};
///
/// static SHARED: Locked<Sanitized<Heap>> = Locked::new(Sanitized::new(Heap));
///
/// let answer = std::thread::spawn(|| Box::new_in(42, &SHARED)).join().unwrap();
/// assert_eq!(*answer, 42);
/// assert_eq!(SHARED.with(Sanitized::check), Ok(()));
/// ```
pub struct Locked<A, R: RawMutex = SpinLock>(Mutex<R, A>);

impl<A> Locked<A> {
    /// Puts `inner` behind a [`SpinLock`].
    pub const fn new(inner: A) -> Self {
        Self::with_lock(inner)
    }
}

impl<A, R: RawMutex> Locked<A, R> {
    /// Puts `inner` behind a lock of type `R`, which must not allocate from it.
    ///
    /// ```
    /// use tacit_alloc::{Heap, Locked};
    /// static SHARED: Locked<Heap, parking_lot::RawMutex> = Locked::with_lock(Heap);
    /// ```
    pub const fn with_lock(inner: A) -> Self {
        Self(Mutex::new(inner))
    }

    /// Calls `f` on the inner allocator while other threads wait.
    ///
    /// `f` may use this allocator again, as it does when it formats a string under a global
    /// `Locked`. Without the feature `std` nothing tells threads apart, so it would wait for itself.
    ///
    /// The reference is shared because blocks may be live. A reset needs
    /// [`inner_mut`](Self::inner_mut).
    #[inline]
    pub fn with<T>(&self, f: impl FnOnce(&A) -> T) -> T {
        f(&self.0.lock())
    }

    /// The inner allocator, with no need for the lock.
    pub const fn inner_mut(&mut self) -> &mut A {
        self.0.get_mut()
    }

    /// Takes the inner allocator out.
    pub fn into_inner(self) -> A {
        self.0.into_inner()
    }

    /// Serves a `GlobalAlloc` call.
    #[inline]
    fn serve(&self, request: impl FnOnce(&A) -> Block) -> *mut u8 {
        as_global_allocator(|| self.with(request))
            .map_or(ptr::null_mut(), |block| block.as_ptr().cast())
    }
}

/// Runs `f` by a global allocator's rules. A panic aborts, and events wait: the caller may be a
/// `tracing` subscriber that holds its own lock.
#[inline(always)]
fn as_global_allocator<T>(f: impl FnOnce() -> T) -> T {
    #[cfg(feature = "std")]
    let was_inside = crate::raw::notice::set_inside_allocator(true);
    let result = without_unwinding(f);
    #[cfg(feature = "std")]
    crate::raw::notice::set_inside_allocator(was_inside);
    result
}

impl<A: Inspect, R: RawMutex> Locked<A, R> {
    /// The inner allocator's memory use.
    pub fn stats(&self) -> Stats {
        self.with(A::stats)
    }

    /// What the inner allocator supports.
    pub fn capabilities(&self) -> Capabilities {
        self.with(A::capabilities)
    }

    fn scan(&self) {
        self.with(A::check_invariants);
    }
}

derive_inspect!([A: Inspect, R: RawMutex] Locked<A, R>);

// SAFETY: every call goes to the inner allocator, which only `&mut self` can reset or replace.
unsafe impl<A: Allocator, R: RawMutex> Allocator for Locked<A, R> {
    #[inline]
    fn allocate(&self, layout: Layout) -> Block {
        self.with(|inner| inner.allocate(layout))
    }

    #[inline]
    fn allocate_zeroed(&self, layout: Layout) -> Block {
        self.with(|inner| inner.allocate_zeroed(layout))
    }

    #[inline]
    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.deallocate(block, layout) });
    }

    #[inline]
    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.grow(block, old, new) })
    }

    #[inline]
    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.grow_zeroed(block, old, new) })
    }

    #[inline]
    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's contract.
        self.with(|inner| unsafe { inner.shrink(block, old, new) })
    }
}

// SAFETY: `Allocator` makes the same promises about blocks, and nothing here unwinds.
unsafe impl<A: Allocator, R: RawMutex> GlobalAlloc for Locked<A, R> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        self.serve(|inner| inner.allocate(layout))
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        self.serve(|inner| inner.allocate_zeroed(layout))
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block is live and from this allocator, so it is not null.
        as_global_allocator(|| unsafe { self.deallocate(NonNull::new_unchecked(block), layout) });
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        // SAFETY: as in `dealloc`, and the caller promises that `size` makes a valid layout.
        self.serve(|inner| unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            grow_or_shrink(inner, NonNull::new_unchecked(block), old, new)
        })
    }
}

// SAFETY: its blocks and its memory are the inner allocator's.
unsafe impl<A: Owns, R: RawMutex> Owns for Locked<A, R> {
    fn owns(&self, block: NonNull<u8>) -> bool {
        self.with(|inner| inner.owns(block))
    }
}

impl<A: Default, R: RawMutex> Default for Locked<A, R> {
    fn default() -> Self {
        Self::with_lock(A::default())
    }
}

/// Leaves the inner allocator out, since a formatter may allocate while the lock is held.
impl<A, R: RawMutex> fmt::Debug for Locked<A, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Locked").finish_non_exhaustive()
    }
}
