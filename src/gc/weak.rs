//! `Weak`: a pointer that does not keep its target alive.

use core::fmt;
use core::ptr::NonNull;

use super::object::Pointer;
use super::{Gc, Mutator, Trace, Tracer};

/// A pointer that does not keep its target alive.
///
/// It upgrades until a collection finds the target dead, which for an old target is a full one.
///
/// ```
/// use tacit_alloc::gc::{Collector, Root, Weak};
///
/// let mut collector = Collector::new();
/// let cache: Root![Weak<'_, str>] = collector.mutate(|m| {
///     let weak = Weak::new(m, m.alloc_str("fleeting"));
///     assert_eq!(weak.upgrade().as_deref(), Some("fleeting"));
///     m.root(m.alloc(weak))
/// });
/// collector.collect_minor();
/// collector.mutate(|m| assert!(cache.get(m).upgrade().is_none()));
/// ```
pub struct Weak<'gc, T: ?Sized>(Gc<'gc, Link<T>>);

/// The object that the copies of a weak pointer share. Being an object, it is traced once in a
/// collection and then stays where it is, so its target can be updated at the end.
struct Link<T: ?Sized> {
    target: Option<Pointer>,
    /// For its metadata alone.
    like: NonNull<T>,
}

impl<'gc, T: ?Sized> Weak<'gc, T> {
    /// Points weakly to `target`. It allocates a small object, which copies of the result share.
    ///
    /// # Panics
    /// If the heap is out of memory.
    #[track_caller]
    pub fn new(m: Mutator<'gc>, target: Gc<'gc, T>) -> Self {
        super::or_panic(Self::try_new(m, target))
    }

    /// Like [`new`](Self::new), but a refusal is an error.
    pub fn try_new(m: Mutator<'gc>, target: Gc<'gc, T>) -> Result<Self, super::OutOfMemory> {
        m.try_alloc(Link { target: Some(target.pointer()), like: target.tagged }).map(Self)
    }

    /// The target, unless it has been collected.
    #[inline]
    pub fn upgrade(self) -> Option<Gc<'gc, T>> {
        // SAFETY: each collection that condemns the target either updates or clears the link.
        self.0.target.map(|target| unsafe { Gc::new(target, self.0.like) })
    }
}

// SAFETY: a link is only ever a whole object in its target's heap, and the mutator never changes it.
unsafe impl<'gc, T: ?Sized> Trace<'gc> for Link<T> {
    fn trace(&mut self, tracer: &mut Tracer<'gc>) {
        tracer.copier.visit_weak(NonNull::from_mut(&mut self.target));
    }
}

// SAFETY: it is one pointer.
unsafe impl<'gc, T: ?Sized> Trace<'gc> for Weak<'gc, T> {
    #[inline]
    fn trace(&mut self, tracer: &mut Tracer<'gc>) {
        tracer.visit(&mut self.0);
    }
}

impl<T: ?Sized> Clone for Weak<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Weak<'_, T> {}

impl<T: ?Sized> fmt::Debug for Weak<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Weak").field("is_live", &self.0.target.is_some()).finish()
    }
}
