//! The allocator's paths for requests that something is watching.

use core::alloc::{GlobalAlloc, Layout};

use super::implicit::{Implicit, current_route};
use super::node::{GRANULE, Origin, round_up};
use super::observers::{ActingAs, Caller, Duty, here};
use super::owners::marks::{PAID, WITNESSED};
use super::payer::{self, Account};
use super::policy::Offence;
use super::{batch, handle, lane, owners, region, watch, witness};
use crate::raw::notice;
use crate::raw::route::{self, Kind};

/// The heap, with each call judged, and each block charged to its payer.
struct Watched<'a, H>(&'a H);

/// Whom a heap block is marked for.
#[derive(Clone, Copy)]
enum Sponsor {
    /// Marked so that its free is not counted either.
    Crate,
    Payer(Account),
}

/// Under a handle, an allocator's requests go past the context too, and those are not ours.
#[inline(always)]
fn is_bookkeeping() -> bool {
    here().caller.get() == Caller::Bookkeeping
        || (route::is_past_context() && !notice::is_inside_allocator())
}

#[inline(always)]
fn is_users_request() -> bool {
    here().is_users_call() && !is_bookkeeping()
}

impl Sponsor {
    const CRATE: owners::Owner = owners::Owner::dangling();

    #[inline(always)]
    fn of_new_block() -> Option<Self> {
        if here().caller.get() == Caller::Unseen || !route::is_diverted() {
            None
        } else if is_bookkeeping() {
            Some(Self::Crate)
        } else {
            payer::current().map(Self::Payer)
        }
    }

    /// Takes the mark off a block that the caller owns, if it has one.
    #[inline(always)]
    fn take(block: *mut u8) -> Option<Self> {
        let owner = PAID.take_if(block.addr(), Some)?;
        Some(if owner == Self::CRATE { Self::Crate } else { Self::Payer(Account::at(owner)) })
    }

    /// # Safety
    /// A payer's account is alive. The block is the heap's, and has no mark.
    #[inline(always)]
    unsafe fn adopt(self, block: *mut u8, size: usize) {
        match self {
            Self::Crate => _ = PAID.mark(block.addr(), Self::CRATE),
            Self::Payer(account) if PAID.mark(block.addr(), account.identity()) => {
                // SAFETY: the caller's contract.
                unsafe { account.charge(size) };
            }
            // There is no memory for the mark, so the free could not be credited.
            Self::Payer(_) => {}
        }
    }

    /// # Safety
    /// `self` came from [`take`](Self::take), for a block of this size.
    #[inline(always)]
    unsafe fn credit(self, size: usize) {
        if let Self::Payer(account) = self {
            // SAFETY: these bytes were charged to it.
            unsafe { account.credit(size) };
        }
    }
}

impl<H: GlobalAlloc> Watched<'_, H> {
    #[inline(always)]
    fn new_block(&self, layout: Layout, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
        here().judge(Offence::HeapAllocation, layout.size());
        let block = allocate();
        if let Some(sponsor) = Sponsor::of_new_block().filter(|_| !block.is_null()) {
            // SAFETY: the thread holds its payer, and the block is new.
            unsafe { sponsor.adopt(block, layout.size()) };
        }
        block
    }

    /// Frees the block, and says whose it was.
    ///
    /// # Safety
    /// As for `dealloc`.
    #[inline(always)]
    unsafe fn release(&self, block: *mut u8, layout: Layout) -> Option<Sponsor> {
        here().judge(Offence::HeapFree, layout.size());
        // First, since another thread may get the address as soon as it is free.
        let sponsor = Sponsor::take(block);
        // SAFETY: the caller's contract.
        unsafe {
            sponsor.inspect(|sponsor| sponsor.credit(layout.size()));
            self.0.dealloc(block, layout);
        }
        sponsor
    }
}

// SAFETY: every call goes to the heap, with the caller's arguments.
unsafe impl<H: GlobalAlloc> GlobalAlloc for Watched<'_, H> {
    #[inline(always)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        self.new_block(layout, || unsafe { self.0.alloc(layout) })
    }

    #[inline(always)]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract.
        self.new_block(layout, || unsafe { self.0.alloc_zeroed(layout) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe { self.release(block, layout) };
    }

    /// A block that grows under a payer becomes that payer's. Otherwise it stays whose it was.
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        here().judge(Offence::HeapResize, new_size);
        let old = Sponsor::take(block);
        // SAFETY: the caller's contract.
        let moved = unsafe { self.0.realloc(block, layout, new_size) };
        let (block, size) =
            if moved.is_null() { (block, layout.size()) } else { (moved, new_size) };
        let grower = if size > layout.size() { Sponsor::of_new_block() } else { None };
        // SAFETY: the thread holds its own payer, so that may be credited before it is charged,
        // which keeps the block from counting twice. Any other lives until it is credited.
        unsafe {
            if let Some(grower) = grower {
                old.inspect(|old| old.credit(layout.size()));
                grower.adopt(block, size);
            } else if let Some(Sponsor::Payer(account)) = old {
                let is_marked = PAID.mark(block.addr(), account.identity());
                match if is_marked { size } else { 0 } {
                    size if size > layout.size() => account.charge(size - layout.size()),
                    size => account.credit(layout.size() - size),
                }
            } else if let Some(old) = old {
                old.adopt(block, size);
            }
        }
        moved
    }
}

/// Makes only tail calls, so that it adds no prologue to the way to the heap.
///
/// # Safety
/// As for `GlobalAlloc::alloc`.
#[inline(always)]
pub(super) unsafe fn alloc<H: GlobalAlloc>(heap: &H, layout: Layout, zeroed: bool) -> *mut u8 {
    let is_for_heap = || current_route().kind == Kind::Heap && !route::is_past_context();
    // Padding would be freed, which takes a batch off the shelf.
    if !zeroed && here().duty.get() == Duty::OnlyCount && layout.align() <= GRANULE {
        if let Some(block) = lane::bump(current_route(), layout) {
            here().count_allocation(layout.size());
            return block.as_ptr();
        }
        if is_for_heap() {
            // SAFETY: the caller's contract.
            return unsafe { alloc_counted(heap, layout) };
        }
    } else if !zeroed && here().duty.get() == Duty::OnlyCharge && is_for_heap() {
        // SAFETY: the caller's contract.
        return unsafe { alloc_charged(heap, layout) };
    }
    // SAFETY: the caller's contract.
    unsafe { alloc_in_full(heap, layout, zeroed) }
}

/// # Safety
/// As for `GlobalAlloc::alloc`.
#[inline(never)]
unsafe fn alloc_counted<H: GlobalAlloc>(heap: &H, layout: Layout) -> *mut u8 {
    // SAFETY: the caller's contract.
    let block = unsafe { heap.alloc(layout) };
    if !block.is_null() {
        here().count_allocation(layout.size());
    }
    block
}

/// # Safety
/// As for `GlobalAlloc::alloc`.
#[inline(never)]
unsafe fn alloc_charged<H: GlobalAlloc>(heap: &H, layout: Layout) -> *mut u8 {
    // SAFETY: the caller's contract. The thread holds its payer, and the block is new.
    unsafe {
        let block = heap.alloc(layout);
        if let Some(account) = payer::current().filter(|_| !block.is_null()) {
            Sponsor::Payer(account).adopt(block, layout.size());
        }
        block
    }
}

/// # Safety
/// As for `GlobalAlloc::alloc`.
#[inline(never)]
unsafe fn alloc_in_full<H: GlobalAlloc>(heap: &H, layout: Layout, zeroed: bool) -> *mut u8 {
    // SAFETY: the caller's contract.
    let block = unsafe {
        if !zeroed && current_route().kind == Kind::Heap {
            Watched(heap).alloc(layout)
        } else {
            let _backing = ActingAs::new(Caller::Backing);
            let block = Implicit::new(Watched(heap)).serve(layout, zeroed);
            keep_frees_in_sight();
            block
        }
    };
    if is_users_request() && !block.is_null() {
        if here().is_counting() {
            here().announce(layout.size());
        }
        if witness::is_any() {
            witness::begin(block.addr(), layout);
        }
    }
    block
}

/// The fast path of a free tries only the batch that is off the shelf.
#[inline(always)]
fn keep_frees_in_sight() {
    if here().is_counting() {
        batch::shelve();
    }
}

/// Makes only tail calls, as [`alloc`] does.
///
/// # Safety
/// As for `GlobalAlloc::dealloc`.
#[inline(always)]
pub(super) unsafe fn dealloc<H: GlobalAlloc>(heap: &H, block: *mut u8, layout: Layout) {
    if WITNESSED.may_have(block.addr()) {
        // SAFETY: the caller's contract.
        return unsafe { dealloc_witnessed(heap, block, layout) };
    }
    // SAFETY: the caller's contract. A counting thread keeps its batches on the shelf, and a block
    // that is no chunk's and no handle's is the heap's.
    unsafe {
        let is_heaps = || !region::contains(block.addr()) && !watch::any_handles();
        if here().duty.get() == Duty::OnlyCount {
            if batch::try_free_on_shelf(block.addr(), round_up(layout.size())) {
                return here().count_free(layout.size());
            }
            if is_heaps() && !PAID.may_have(block.addr()) {
                here().count_free(layout.size());
                return heap.dealloc(block, layout);
            }
        } else if !here().is_counting() && is_heaps() {
            return dealloc_uncounted(heap, block, layout);
        }
        dealloc_in_full(heap, block, layout);
    }
}

/// # Safety
/// As for `GlobalAlloc::dealloc`.
#[inline(never)]
unsafe fn dealloc_witnessed<H: GlobalAlloc>(heap: &H, block: *mut u8, layout: Layout) {
    witness::end(block.addr(), layout.size());
    // SAFETY: the caller's contract.
    unsafe { dealloc_in_full(heap, block, layout) }
}

/// # Safety
/// As for `GlobalAlloc::dealloc`, and the block is the heap's.
#[inline(never)]
unsafe fn dealloc_uncounted<H: GlobalAlloc>(heap: &H, block: *mut u8, layout: Layout) {
    // SAFETY: the caller's contract.
    unsafe { Watched(heap).release(block, layout) };
}

/// # Safety
/// As for `GlobalAlloc::dealloc`.
#[inline(never)]
unsafe fn dealloc_in_full<H: GlobalAlloc>(heap: &H, block: *mut u8, layout: Layout) {
    // SAFETY: the caller's contract. A lane handed out every other block in the region.
    unsafe {
        if watch::any_handles() && {
            let _backing = ActingAs::new(Caller::Backing);
            handle::try_free(block, layout)
        } {
            keep_frees_in_sight();
        } else if region::contains(block.addr()) {
            batch::free(block.addr(), round_up(layout.size()), Origin::Block);
            keep_frees_in_sight();
        } else if let Some(Sponsor::Crate) = Watched(heap).release(block, layout) {
            return;
        }
    }
    if here().is_counting() && here().is_users_call() {
        here().count_free(layout.size());
    }
}

/// Counts as a free and an allocation.
///
/// # Safety
/// As for `GlobalAlloc::realloc`, with `new` as the new layout.
#[inline(never)]
pub(super) unsafe fn realloc<H: GlobalAlloc>(
    heap: &H,
    block: *mut u8,
    old: Layout,
    new: Layout,
) -> *mut u8 {
    let sizes = (round_up(old.size()), round_up(new.size()));
    let resize = || {
        lane::resize_last(
            current_route(),
            block.addr(),
            sizes.0,
            sizes.1,
            watch::any_handles_inside_chunks,
        )
        .unwrap_or_else(|| {
            let _backing = ActingAs::new(Caller::Backing);
            // SAFETY: the caller's contract.
            unsafe { Implicit::new(Watched(heap)).resize(block, old, new) }
        })
    };
    let resized = if WITNESSED.may_have(block.addr()) {
        witness::follow(block.addr(), [old, new], &resize)
    } else {
        resize()
    };
    if here().is_counting() {
        batch::shelve();
        if !resized.is_null() && is_users_request() {
            here().count_free(old.size());
            here().announce(new.size());
        }
    }
    resized
}
