//! Checkpoints: roll an arena back to where it stood.

use core::marker::PhantomData;
use core::ops::Deref;
use core::{fmt, mem};

use allocator_api2::alloc::Allocator;

use super::typed::typed_methods;

/// An arena that can go back to an earlier state. It cannot be named outside this crate.
pub trait Rewind: Allocator {
    /// Where the arena stood.
    type Mark: Copy;

    /// Where the arena stands.
    fn mark(&self) -> Self::Mark;

    /// Frees what was allocated since `mark`.
    ///
    /// # Safety
    /// `mark` is from this arena, which has not been reset or rewound past it since. No block
    /// that was allocated or resized since is used again, and no other thread is using the arena.
    unsafe fn rewind(&self, mark: Self::Mark);
}

/// Rolls an arena back when it is dropped, unless it is [kept](Self::keep).
///
/// It dereferences to the arena. Blocks borrow the checkpoint, so none outlives the rollback.
/// To hold references across a checkpoint, allocate them from an [`ArenaFrame`].
///
/// ```
/// let mut arena = tacit_alloc::DynamicArena::new();
/// arena.alloc(1_u64);
///
/// let checkpoint = arena.checkpoint();
/// checkpoint.alloc_str("scratch work");
/// drop(checkpoint);
/// assert_eq!(arena.stats().used, 8);
/// ```
///
/// ```compile_fail,E0505
/// let mut arena = tacit_alloc::DynamicArena::new();
/// let checkpoint = arena.checkpoint();
/// let text = checkpoint.alloc_str("rolled back");
/// drop(checkpoint);
/// println!("{text}");
/// ```
#[must_use = "a checkpoint rolls back as soon as it is dropped"]
pub struct Checkpoint<'a, A: Rewind> {
    arena: &'a A,
    mark: A::Mark,
    exclusive: PhantomData<&'a mut A>,
}

impl<'a, A: Rewind> Checkpoint<'a, A> {
    /// # Safety
    /// For `'a`, the arena is reached only through the checkpoint.
    #[inline]
    pub(super) unsafe fn new(arena: &'a A) -> Self {
        Self { arena, mark: arena.mark(), exclusive: PhantomData }
    }

    /// Ends the checkpoint without rolling back. Its blocks stay until an enclosing checkpoint or
    /// a reset frees them.
    pub fn keep(self) {
        mem::forget(self);
    }

    checkpoint_methods!(A);
}

impl<A: Rewind> Deref for Checkpoint<'_, A> {
    type Target = A;

    #[inline]
    fn deref(&self) -> &A {
        self.arena
    }
}

impl<A: Rewind> Drop for Checkpoint<'_, A> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: all use of the arena since the mark borrowed this checkpoint, and has ended.
        // Shared access cannot reset, and inner checkpoints have later marks.
        unsafe { self.arena.rewind(self.mark) }
    }
}

impl<A: Rewind + fmt::Debug> fmt::Debug for Checkpoint<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Checkpoint").field(self.arena).finish()
    }
}

/// A view of an arena whose values stay usable across the checkpoints made through it.
///
/// Its typed methods return references that borrow the arena, not the frame, which leaves the
/// frame free to lend itself to a checkpoint.
///
/// ```
/// let mut arena = tacit_alloc::DynamicArena::new();
/// let mut frame = arena.frame();
/// let total = frame.alloc(0);
/// for line in ["a b", "c d e"] {
///     let scratch = frame.checkpoint();
///     *total += scratch.alloc_iter(line.split(' ')).len();
/// }
/// assert_eq!(*total, 5);
/// ```
///
/// ```compile_fail,E0505
/// let mut arena = tacit_alloc::DynamicArena::new();
/// let mut checkpoint = arena.checkpoint();
/// let text = checkpoint.frame().alloc_str("rolled back");
/// drop(checkpoint);
/// println!("{text}");
/// ```
#[derive(Debug)]
pub struct ArenaFrame<'a, A> {
    arena: &'a A,
    exclusive: PhantomData<&'a mut A>,
}

impl<'a, A: Rewind> ArenaFrame<'a, A> {
    /// # Safety
    /// For `'a`, the arena is reached only through the frame.
    #[inline]
    pub(super) unsafe fn new(arena: &'a A) -> Self {
        Self { arena, exclusive: PhantomData }
    }

    typed_methods!('a, |frame| frame.arena.into());
    checkpoint_methods!(A);
}

impl<A> Deref for ArenaFrame<'_, A> {
    type Target = A;

    #[inline]
    fn deref(&self) -> &A {
        self.arena
    }
}

/// Writes `checkpoint` and `frame` for a type that is `$arena`, or has sole use of one and
/// dereferences to it.
macro_rules! checkpoint_methods {
    ($arena:ty) => {
        /// Marks where the arena stands. Dropping the result frees all that was allocated since.
        #[inline]
        pub fn checkpoint(&mut self) -> $crate::Checkpoint<'_, $arena> {
            // SAFETY: the result holds the exclusive borrow of `self`.
            unsafe { $crate::Checkpoint::<$arena>::new(self) }
        }

        /// A view of the arena whose values stay usable across checkpoints.
        #[inline]
        pub fn frame(&mut self) -> $crate::ArenaFrame<'_, $arena> {
            // SAFETY: the result holds the exclusive borrow of `self`.
            unsafe { $crate::ArenaFrame::<$arena>::new(self) }
        }
    };
}
pub(super) use checkpoint_methods;
