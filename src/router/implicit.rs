//! `Implicit`: the global allocator that follows the context.

use core::alloc::{GlobalAlloc, Layout};
use core::hint::black_box;
use core::ptr::{self, NonNull};
use core::sync::atomic::AtomicU8;
use core::sync::atomic::Ordering::Relaxed;

use super::chunk::Chunk;
use super::handle::{self, Served};
use super::lane::{self, Lane};
use super::node::{Origin, round_up};
use super::region::{self, STRIDE};
use super::violations::ViolationLog;
use super::{batch, cover, observed, watch};
use crate::raw::route::{self, Kind, Roomless, Route};

cfg_select! {
    target_arch = "wasm32" => {
        use crate::WasmHeap as System;
        const fn system() -> System { System::new() }
    }
    _ => {
        use std::alloc::System;
        const fn system() -> System { System }
    }
}

/// The global allocator. It sends each request to the thread's context, and each free to the
/// block's owner. `H` is the heap.
///
/// The binary installs it; a library never should.
///
/// ```
/// use tacit_alloc::Implicit;
///
/// #[global_allocator]
/// static ALLOCATOR: Implicit = Implicit::system(); // or, say, `Implicit::new(MiMalloc)`
/// # fn main() {}
/// ```
#[derive(Debug, Default)]
pub struct Implicit<H = System> {
    heap: H,
}

impl Implicit {
    /// With the platform's allocator as the heap. On wasm32 that is `WasmHeap`.
    pub const fn system() -> Self {
        Self::new(system())
    }
}

impl<H> Implicit<H> {
    /// With `heap` serving whatever no scope does.
    pub const fn new(heap: H) -> Self {
        Self { heap }
    }

    /// The heap, as for its statistics.
    pub const fn heap(&self) -> &H {
        &self.heap
    }
}

/// This thread's route, for the length of one call to the allocator.
#[inline(always)]
pub(super) fn current_route<'call>() -> &'call Route {
    // SAFETY: whoever set the route keeps it valid until it sets another.
    unsafe { route::current().as_ref() }
}

/// The route that the fast paths try, for as long.
#[inline(always)]
fn fast_route<'call>() -> &'call Route {
    // SAFETY: it is the current route, or a static one.
    unsafe { route::fast().as_ref() }
}

/// Whether a request made now would be recorded by `Panic`.
pub(crate) fn is_under_panic() -> bool {
    match current_route().kind {
        Kind::Unchosen => matches!(cover::current(), cover::Cover::Panic(_)),
        kind => kind == Kind::Panic,
    }
}

#[inline(always)]
fn ask_context(layout: Layout, zeroed: bool) -> Served {
    let route = route::current();
    if current_route().kind == Kind::Lane {
        // SAFETY: a route of this kind starts a lane, which this thread is using.
        let lane = unsafe { route.cast::<Lane>().as_ref() };
        let Some(block) = lane.allocate(layout) else { return Served::Heap };
        if zeroed {
            // SAFETY: the block has the layout's size.
            unsafe { zero(block, layout) };
        }
        return Served::Block(block);
    }
    if permits(layout.size()) { Served::Heap } else { Served::Refused }
}

/// Lets `Nil` and `Panic` judge a request, or a block's growth.
#[inline(never)]
fn permits(size: usize) -> bool {
    match current_route().kind {
        Kind::Heap | Kind::Lane | Kind::Handle | Kind::Diverted => true,
        // Its message must not be lost.
        _ if std::thread::panicking() && current_route().kind != Kind::Probe => true,
        Kind::Nil => false,
        Kind::Panic => {
            // SAFETY: a route of this kind starts a log in an `Arc`, which the scope keeps alive.
            unsafe { ViolationLog::record_at(route::current().cast(), size) };
            true
        }
        Kind::Unchosen => cover::permits(size),
        Kind::Probe => {
            INSTALLED.store(YES, Relaxed);
            true
        }
    }
}

/// Passes on the heap's answer to a request that the context sent to it.
#[inline(always)]
fn spilled(block: *mut u8, layout: Layout) -> *mut u8 {
    if block.is_null() && current_route().kind == Kind::Lane {
        // SAFETY: a route of this kind starts a lane, which this thread is using.
        unsafe { route::current().cast::<Lane>().as_ref() }.uncount_spill(layout.size());
    }
    block
}

impl<H: GlobalAlloc> Implicit<H> {
    /// # Safety
    /// As for `alloc`.
    #[inline(never)]
    unsafe fn alloc_elsewhere(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        unsafe { self.alloc_by_kind(layout, false) }
    }

    /// # Safety
    /// As for `alloc`.
    #[inline(always)]
    unsafe fn alloc_by_kind(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        let kind = fast_route().kind;
        // SAFETY: the caller's contract.
        unsafe {
            if kind == Kind::Heap {
                return self.finish(Served::Heap, layout, zeroed);
            }
            core::hint::cold_path();
            if kind == Kind::Handle {
                self.alloc_in_handle(layout, zeroed)
            } else if route::is_diverted() {
                observed::alloc(&self.heap, layout, zeroed)
            } else {
                self.alloc_in_context(layout, zeroed)
            }
        }
    }

    /// Serves a request by the current route, even if the fast one is diverted.
    ///
    /// # Safety
    /// As for `alloc`.
    #[inline(always)]
    pub(super) unsafe fn serve(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        // SAFETY: the caller's contract, and a bumped block has the layout's size.
        unsafe {
            match lane::bump(current_route(), layout) {
                Some(block) if zeroed => zero(block, layout),
                Some(block) => block.as_ptr(),
                None if current_route().kind == Kind::Handle => {
                    self.alloc_in_handle(layout, zeroed)
                }
                None => self.alloc_in_context(layout, zeroed),
            }
        }
    }

    /// # Safety
    /// As for `alloc`, and the route is a handle's.
    #[inline(never)]
    unsafe fn alloc_in_handle(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        // SAFETY: the caller's contract. Such a route starts a core, which its scope keeps alive.
        unsafe {
            self.finish(handle::allocate(route::current().cast(), layout, zeroed), layout, zeroed)
        }
    }

    /// # Safety
    /// As for `alloc`.
    #[inline(never)]
    unsafe fn alloc_in_context(&self, layout: Layout, zeroed: bool) -> *mut u8 {
        // SAFETY: the caller's contract.
        spilled(unsafe { self.finish(ask_context(layout, zeroed), layout, zeroed) }, layout)
    }

    /// # Safety
    /// As for `alloc`.
    #[inline(always)]
    unsafe fn finish(&self, served: Served, layout: Layout, zeroed: bool) -> *mut u8 {
        // SAFETY: the caller's contract.
        unsafe {
            match served {
                Served::Heap if zeroed => self.heap.alloc_zeroed(layout),
                Served::Heap => self.heap.alloc(layout),
                Served::Block(block) => block.as_ptr(),
                Served::Refused => ptr::null_mut(),
            }
        }
    }

    /// # Safety
    /// As for `dealloc`.
    #[inline(always)]
    unsafe fn dealloc_elsewhere(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract. A block outside the region is the heap's.
        unsafe {
            if watch::may_be_ours(block.addr()) {
                self.dealloc_watched(block, layout);
            } else {
                self.heap.dealloc(block, layout);
            }
        }
    }

    /// # Safety
    /// As for `dealloc`.
    #[inline(never)]
    unsafe fn dealloc_watched(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe {
            if watch::any_observers() {
                observed::dealloc(&self.heap, block, layout)
            } else if watch::any_handles() {
                self.dealloc_among_handles(block, layout)
            } else {
                self.dealloc_by_region(block, layout)
            }
        }
    }

    /// # Safety
    /// As for `dealloc`.
    #[inline(never)]
    unsafe fn dealloc_among_handles(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe {
            if !handle::try_free(block, layout) {
                self.dealloc_by_region(block, layout);
            }
        }
    }

    /// # Safety
    /// As for `dealloc`, and the block is no handle's.
    #[inline(always)]
    unsafe fn dealloc_by_region(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract. A lane handed out every such block in the region.
        unsafe {
            if region::contains(block.addr()) {
                batch::free(block.addr(), round_up(layout.size()), Origin::Block);
            } else {
                self.heap.dealloc(block, layout);
            }
        }
    }

    /// # Safety
    /// As for `realloc`, with `new` as the new layout.
    #[inline(never)]
    unsafe fn realloc_elsewhere(&self, block: *mut u8, old: Layout, new: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        unsafe {
            if watch::any_observers() {
                observed::realloc(&self.heap, block, old, new)
            } else {
                self.resize(block, old, new)
            }
        }
    }

    /// # Safety
    /// As for `realloc`, with `new` as the new layout.
    #[inline(always)]
    pub(super) unsafe fn resize(&self, block: *mut u8, old: Layout, new: Layout) -> *mut u8 {
        let grows = new.size() > old.size();
        if grows
            && !matches!(current_route().kind, Kind::Heap | Kind::Lane | Kind::Handle)
            && !permits(new.size())
        {
            return ptr::null_mut();
        }
        // SAFETY: the caller's contract.
        if let Some(resized) = unsafe { handle::try_resize(block, old, new) } {
            return resized;
        }
        if !region::contains(block.addr()) {
            // SAFETY: the caller's contract, for a block of the heap's.
            return unsafe { self.heap.realloc(block, old, new.size()) };
        }
        let (old_size, new_size) = (round_up(old.size()), round_up(new.size()));
        // SAFETY: the block is a chunk's, and has `old_size` bytes there. The caller gives up what
        // is freed, and a new block overlaps no live one.
        unsafe {
            if new_size <= old_size {
                if new_size < old_size {
                    batch::free(block.addr() + new_size, old_size - new_size, Origin::Offcut);
                }
                return Chunk::around(block.addr()).at(block.addr() % STRIDE);
            }
            let in_lane = current_route().kind == Kind::Lane;
            let moved = if in_lane { self.serve(new, false) } else { self.heap.alloc(new) };
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, old.size());
                batch::free(block.addr(), old_size, Origin::Block);
            }
            moved
        }
    }
}

/// # Safety
/// `block` is writable for the layout's size.
#[inline(always)]
unsafe fn zero(block: NonNull<u8>, layout: Layout) -> *mut u8 {
    // SAFETY: the caller's contract.
    unsafe { block.write_bytes(0, layout.size()) };
    block.as_ptr()
}

// SAFETY: a block comes from the heap or from room in a chunk, and its address says which. A
// chunk's bytes become room again only after they were freed (see `state`). Nothing here unwinds.
unsafe impl<H: GlobalAlloc> GlobalAlloc for Implicit<H> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match lane::bump(fast_route(), layout) {
            Some(block) => block.as_ptr(),
            None => {
                core::hint::cold_path();
                // SAFETY: the caller's contract.
                unsafe { self.alloc_elsewhere(layout) }
            }
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract, and a bumped block has the layout's size.
        unsafe {
            match lane::bump(fast_route(), layout) {
                Some(block) => zero(block, layout),
                None => self.alloc_by_kind(layout, true),
            }
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe {
            if !batch::try_free(block.addr(), round_up(layout.size())) {
                core::hint::cold_path();
                self.dealloc_elsewhere(block, layout);
            }
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let sizes = (round_up(layout.size()), round_up(new_size));
        if let Some(block) =
            lane::resize_last(fast_route(), block.addr(), sizes.0, sizes.1, || watch::reach() == 0)
        {
            return block;
        }
        // SAFETY: the caller's contract, which makes the new layout valid.
        unsafe {
            let new = Layout::from_size_align_unchecked(new_size, layout.align());
            self.realloc_elsewhere(block, layout, new)
        }
    }
}

const UNKNOWN: u8 = 0;
const NO: u8 = 1;
const YES: u8 = 2;
static INSTALLED: AtomicU8 = AtomicU8::new(UNKNOWN);

/// Whether the global allocator is `Implicit`, or passes its requests on to one.
#[inline]
pub(crate) fn is_installed() -> bool {
    if INSTALLED.load(Relaxed) == UNKNOWN {
        probe();
    }
    INSTALLED.load(Relaxed) == YES
}

#[cold]
fn probe() {
    static PROBE: Roomless = Roomless::new(Kind::Probe);
    // Through a pointer that it cannot see into, the optimiser cannot remove the request.
    let allocate = black_box(alloc::boxed::Box::<u64>::new as fn(u64) -> _);
    // SAFETY: the route is static, and no scope has it.
    drop(unsafe { route::via(PROBE.route(), || allocate(0)) });
    INSTALLED.fetch_max(NO, Relaxed);
}

/// Panics, with the fix, if `what` would otherwise do nothing.
#[inline]
#[track_caller]
pub(crate) fn require_installed(what: &str) {
    // A future enters its scope again as it is dropped, and a second panic would abort.
    assert!(
        is_installed() || std::thread::panicking(),
        "{what} needs `Implicit` as the global allocator. Add this to the binary's root module:\n\n    \
         #[global_allocator]\n    \
         static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();\n"
    );
}
