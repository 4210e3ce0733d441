//! A thread's two stacks of frames: one for the allocator and one for the temp allocator.
//!
//! A frame lives in its scope's guard, pinned, so entering a scope needs no memory. Pinning also
//! means that a forgotten frame stays valid. It owns its source, and unlinks itself from wherever
//! it is in the stack, so guards may end in any order.

use core::cell::Cell;
use core::marker::PhantomPinned;
use core::pin::Pin;
use core::ptr::NonNull;

use super::source::Source;
use crate::raw::route::{self, Route};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Allocator,
    /// An allocator frame that hides the one below it, for `context::outer`.
    Outer,
    /// An allocator frame that hides all those below it, since they belong to other work.
    Root,
    /// A temp guard's region.
    Region,
    /// A temp allocator that the user chose.
    Replacement,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stack {
    Allocator,
    Temp,
}

type Link = Cell<Option<NonNull<Frame>>>;

std::thread_local! {
    static TOPS: [Link; 2] = const { [Cell::new(None), Cell::new(None)] };
}

#[derive(Debug)]
pub(super) struct Frame {
    pub(super) source: Source,
    pub(super) role: Role,
    route: NonNull<Route>,
    below: Link,
    _pinned: PhantomPinned,
}

impl Frame {
    #[inline(always)]
    pub(super) fn new(source: Source, role: Role) -> Self {
        Self { route: source.route(), source, role, below: Cell::new(None), _pinned: PhantomPinned }
    }

    /// # Safety
    /// The frame is not linked yet, and [`unlink`](Self::unlink) is called with the same stack
    /// before it is dropped.
    #[inline(always)]
    pub(super) unsafe fn link(self: Pin<&Self>, stack: Stack) {
        self.below.set(TOPS.with(|tops| tops[stack as usize].replace(Some(NonNull::from(&*self)))));
        if stack == Stack::Allocator {
            // SAFETY: the frame keeps its source until `unlink` has set another route.
            unsafe { route::set(self.route) };
        }
    }

    /// Takes the frame out of its stack, if it is in it.
    #[inline(always)]
    pub(super) fn unlink(&self, stack: Stack) {
        TOPS.with(|tops| {
            let top = &tops[stack as usize];
            if top.get() != Some(NonNull::from(self)) {
                return self.unlink_buried(stack);
            }
            top.set(self.below.get());
            if stack == Stack::Allocator {
                // SAFETY: a linked frame is alive, and keeps its source as `link` says.
                unsafe {
                    route::set(top.get().map_or(route::DEFAULT.route(), |it| it.as_ref().route))
                };
            }
        });
    }

    #[cold]
    fn unlink_buried(&self, stack: Stack) {
        let this = Some(NonNull::from(self));
        stack.find(|above| (above.below.get() == this).then(|| above.below.set(self.below.get())));
    }
}

impl Stack {
    /// The first answer that `f` gives for the frames, from the top down. `f` must end no scope.
    #[inline]
    pub(super) fn find<R>(self, mut f: impl FnMut(&Frame) -> Option<R>) -> Option<R> {
        let mut next = TOPS.with(|tops| tops[self as usize].get());
        while let Some(frame) = next {
            // SAFETY: a linked frame is pinned, and unlinks itself before it is dropped.
            let frame = unsafe { frame.as_ref() };
            if let Some(answer) = f(frame) {
                return Some(answer);
            }
            next = frame.below.get();
        }
        None
    }

    #[inline]
    pub(super) fn top<R>(self, f: impl Fn(&Frame) -> R) -> Option<R> {
        self.find(|frame| Some(f(frame)))
    }
}
