//! Entering and leaving scopes.

use core::marker::PhantomData;
use core::pin::{Pin, pin};

use super::frame::{Frame, Role, Stack};
use super::source::{Origin, ScopeAllocator, Source};
use crate::raw::{notice, route};
use crate::router::observers::{bookkeeping, is_heap_banned};
use crate::{Heap, router};

/// Makes a source the context's allocator, or with `IS_TEMP` its temp allocator, from
/// [`enter`](Self::enter) until it is dropped.
#[derive(Debug)]
pub struct Scope<'a, const IS_TEMP: bool = false> {
    frame: Frame,
    /// Inside the allocator, or for a report that belongs to another scope, leaving does no more.
    is_quiet: bool,
    is_entered: bool,
    _allocator: PhantomData<&'a ()>,
}

impl<'a> Scope<'a> {
    /// A scope of `allocator`, not yet entered.
    #[inline(always)]
    #[track_caller]
    pub fn new<A: ScopeAllocator + ?Sized>(allocator: &'a A) -> Self {
        Self::of(allocator.source(), Role::Allocator)
    }
}

impl<const IS_TEMP: bool> Scope<'_, IS_TEMP> {
    const STACK: Stack = if IS_TEMP { Stack::Temp } else { Stack::Allocator };

    #[inline(always)]
    pub(super) fn of(source: Source, role: Role) -> Self {
        debug_assert_eq!(IS_TEMP, matches!(role, Role::Region | Role::Replacement));
        Self {
            frame: Frame::new(source, role),
            is_quiet: false,
            is_entered: false,
            _allocator: PhantomData,
        }
    }

    /// Makes leaving neither panic nor emit events.
    #[inline(always)]
    pub(super) fn quiet(mut self) -> Self {
        self.is_quiet = true;
        self
    }

    /// Enters the scope, the first time that it is called.
    #[inline(always)]
    pub fn enter(self: Pin<&mut Self>) {
        // SAFETY: nothing is moved, so the frame is pinned with the scope. It is linked only once,
        // and `drop` unlinks it.
        unsafe {
            let this = self.get_unchecked_mut();
            if !core::mem::replace(&mut this.is_entered, true) {
                Pin::new_unchecked(&this.frame).link(Self::STACK);
            }
        }
    }

    #[inline(always)]
    pub(super) fn run<R>(self, f: impl FnOnce() -> R) -> R {
        let mut scope = pin!(self);
        scope.as_mut().enter();
        f()
    }

    /// Runs `f` on this crate's own account, perhaps inside an allocator or a subscriber.
    #[inline(always)]
    pub(super) fn run_unnoticed<R>(self, f: impl FnOnce() -> R) -> R {
        route::keeping_bypass(|| self.quiet().run(f))
    }

    #[cold]
    fn speak(&self) {
        if self.is_quiet {
            return;
        }
        // Chores are not the caller's doing. They wait out an allocator's lock or a ban on the
        // heap, and are not counted.
        let may_do_chores = !notice::is_inside_allocator() && !is_heap_banned();
        if may_do_chores {
            bookkeeping(router::drop_retired_allocators);
        }
        match &self.frame.source.0 {
            Origin::Panic { log, is_first } => super::panic::end_scope(log, *is_first),
            // These may be in use by a subscriber, or by code that must not wait for one.
            Origin::Heap | Origin::Nil => {}
            _ if may_do_chores => bookkeeping(emit_notices),
            _ => {}
        }
    }
}

impl<const IS_TEMP: bool> Drop for Scope<'_, IS_TEMP> {
    #[inline(always)]
    fn drop(&mut self) {
        self.frame.unlink(Self::STACK);
        if !IS_TEMP && let Origin::Lane(entry) = &self.frame.source.0 {
            router::flush();
            entry.lane.publish_room();
        }
        if notice::any_deferred() || matches!(self.frame.source.0, Origin::Panic { .. }) {
            self.speak();
        }
    }
}

/// Emits the events that were raised inside the allocator.
pub(super) fn emit_notices() {
    let (notices, dropped) = notice::take();
    with_allocator(Heap, || {
        for notice in notices {
            (notice.emit)(&notice.figures);
        }
        if dropped != 0 {
            tracing::warn!(target: "tacit_alloc", dropped, "one scope raised too many events to queue");
        }
    });
}

/// Runs `f` with `allocator` as the context's: [`with_allocator!`](crate::with_allocator!) for a
/// closure.
///
/// ```
/// use tacit_alloc::{Arena, context};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let arena = Arena::new();
/// let text = context::with_allocator(&arena, || std::hint::black_box(42.to_string()));
/// assert_eq!((text.as_str(), arena.stats().allocations), ("42", 1));
/// ```
#[inline(always)]
#[track_caller]
pub fn with_allocator<R>(allocator: impl ScopeAllocator, f: impl FnOnce() -> R) -> R {
    Scope::new(&allocator).run(f)
}

/// Runs `f` with `allocator` in place of the temp allocator. Temp guards inside take their memory
/// from it too.
///
/// ```
/// use tacit_alloc::{Arena, context, tformat};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let arena = Arena::new();
/// let text = context::with_temp(&arena, || tformat!("{}", std::hint::black_box(42)));
/// assert_eq!((text.as_str(), arena.stats().allocations), ("42", 1));
/// ```
#[track_caller]
pub fn with_temp<R>(allocator: impl ScopeAllocator, f: impl FnOnce() -> R) -> R {
    Scope::<true>::of(allocator.source(), Role::Replacement).run(f)
}

/// Runs `f` under the allocator of the scope that encloses the current one.
///
/// This is how code in an arena hands a result to its caller without leaving a survivor. A call
/// inside `f` goes one scope further out. Past the outermost is the thread's default.
#[inline]
pub fn outer<R>(f: impl FnOnce() -> R) -> R {
    let mut to_hide = 1_usize;
    let enclosing = Stack::Allocator.find(|frame| {
        match (frame.role, to_hide) {
            (Role::Outer, _) => to_hide += 1,
            (_, 0) => return Some(frame.source.clone()),
            (Role::Root, _) => return Some(Source::unchosen()),
            _ => to_hide -= 1,
        }
        None
    });
    Scope::<false>::of(enclosing.unwrap_or_else(Source::unchosen), Role::Outer).quiet().run(f)
}
