//! `Logging`: a `tracing` event for each call to another allocator.

use core::alloc::Layout;
use core::any::type_name;
use core::cell::Cell;
use core::ptr::NonNull;

use tracing::Level;
use tracing::level_filters::LevelFilter;

use crate::allocators::common::abort::without_unwinding;
use crate::allocators::common::{Block, derive_inspect};
use crate::raw::notice::{self, Notice};
use crate::raw::route::past_context;
use crate::{Allocator, Capabilities, Heap, Inspect, Owns, Stats};

std::thread_local! {
    static IS_EMITTING: Cell<bool> = const { Cell::new(false) };
}

/// Emits a `tracing` event for each call to another allocator.
///
/// Events have the level `TRACE` and the target `tacit_alloc`. The message is the method's name.
/// The fields are `allocator` (the type `A`), `size`, `align`, `address` (absent if the request was
/// refused), and for a resize `old_address` and `old_size`.
///
/// Used explicitly, it emits at once. In a [`Handle`](crate::Handle), where the subscriber itself
/// may be the caller, events wait until the thread next leaves a scope; past 65,536 they are only
/// counted. The calls that a subscriber makes while it handles one of these events are not logged.
/// If the subscriber panics on one, the process aborts.
///
/// ```
/// use tacit_alloc::{Box, Heap, Logging};
///
/// tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).init();
/// let logging = Logging::new(Heap);
/// drop(Box::new_in(7_u32, &logging)); // "allocate .. size=4 align=4", then "deallocate .."
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Logging<A = Heap> {
    inner: A,
}

#[derive(Clone, Copy)]
enum Method {
    Allocate,
    AllocateZeroed,
    Deallocate,
    Grow,
    GrowZeroed,
    Shrink,
}

const NAMES: [&str; 6] =
    ["allocate", "allocate_zeroed", "deallocate", "grow", "grow_zeroed", "shrink"];

fn emit<A>(&[method, address, size, align, old_address, old_size]: &[usize; 6]) {
    let old_size = (old_address != 0).then_some(old_size);
    let [address, old_address] = [address, old_address].map(core::num::NonZeroUsize::new);
    let was_emitting = IS_EMITTING.replace(true);
    without_unwinding(|| {
        past_context(|| {
            tracing::trace!(
                target: "tacit_alloc",
                allocator = type_name::<A>(), size, align, address, old_size, old_address,
                "{}", NAMES[method]
            );
        });
    });
    IS_EMITTING.set(was_emitting);
}

impl<A> Logging<A> {
    /// Wraps `inner`.
    pub const fn new(inner: A) -> Self {
        Self { inner }
    }

    /// The inner allocator.
    pub const fn inner(&self) -> &A {
        &self.inner
    }

    /// The inner allocator, as for a reset.
    pub const fn inner_mut(&mut self) -> &mut A {
        &mut self.inner
    }

    /// Takes the inner allocator out.
    pub fn into_inner(self) -> A {
        self.inner
    }

    /// Logs a call that gave `block`, and passes that on.
    #[inline]
    fn log(method: Method, old: Option<(NonNull<u8>, Layout)>, new: Layout, block: Block) -> Block {
        if Level::TRACE <= LevelFilter::current() && !IS_EMITTING.get() {
            let address = block.map_or(0, |block| block.addr().get());
            let old = old.map_or((0, 0), |(block, layout)| (block.addr().get(), layout.size()));
            let figures = [method as usize, address, new.size(), new.align(), old.0, old.1];
            notice::post(Notice { emit: emit::<A>, figures });
        }
        block
    }
}

impl<A: Inspect> Logging<A> {
    /// The inner allocator's memory use.
    pub fn stats(&self) -> Stats {
        self.inner.stats()
    }

    /// What the inner allocator supports.
    pub fn capabilities(&self) -> Capabilities {
        self.inner.capabilities()
    }

    fn scan(&self) {
        self.inner.check_invariants();
    }
}

derive_inspect!([A: Inspect] Logging<A>);

// SAFETY: every call goes to the inner allocator, which only `&mut self` can reset or replace.
unsafe impl<A: Allocator> Allocator for Logging<A> {
    fn allocate(&self, layout: Layout) -> Block {
        Self::log(Method::Allocate, None, layout, self.inner.allocate(layout))
    }

    fn allocate_zeroed(&self, layout: Layout) -> Block {
        Self::log(Method::AllocateZeroed, None, layout, self.inner.allocate_zeroed(layout))
    }

    unsafe fn deallocate(&self, block: NonNull<u8>, layout: Layout) {
        // First, so that it comes before the event of whoever gets the address next.
        let whole = NonNull::slice_from_raw_parts(block, layout.size());
        _ = Self::log(Method::Deallocate, None, layout, Ok(whole));
        // SAFETY: the caller's contract.
        unsafe { self.inner.deallocate(block, layout) }
    }

    unsafe fn grow(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's contract.
        let grown = unsafe { self.inner.grow(block, old, new) };
        Self::log(Method::Grow, Some((block, old)), new, grown)
    }

    unsafe fn grow_zeroed(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's contract.
        let grown = unsafe { self.inner.grow_zeroed(block, old, new) };
        Self::log(Method::GrowZeroed, Some((block, old)), new, grown)
    }

    unsafe fn shrink(&self, block: NonNull<u8>, old: Layout, new: Layout) -> Block {
        // SAFETY: the caller's contract.
        let shrunk = unsafe { self.inner.shrink(block, old, new) };
        Self::log(Method::Shrink, Some((block, old)), new, shrunk)
    }
}

// SAFETY: its blocks and its memory are those of the inner allocator, which it holds by value.
unsafe impl<A: Owns> Owns for Logging<A> {
    fn owns(&self, block: NonNull<u8>) -> bool {
        self.inner.owns(block)
    }
}
