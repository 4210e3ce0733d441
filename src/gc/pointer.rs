//! `Gc`: the pointer to a collected object.

use core::cmp::Ordering;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::NonNull;

use super::object::{Pointer, untagged};
use super::{Brand, Trace, Tracer};

/// A pointer to an object in the heap whose brand is `'gc`.
///
/// It is `Copy`, and the size of a reference, in an `Option` too. Like `Rc`, it compares and hashes
/// by value. An object's address changes between calls of [`mutate`](super::Collector::mutate), so
/// the only question about identity is [`ptr_eq`](Self::ptr_eq).
///
/// ```
/// use tacit_alloc::gc::{Collector, Gc};
///
/// Collector::new().mutate(|m| {
///     let (a, b) = (m.alloc_str("same"), m.alloc_str("same"));
///     assert!(a == b && a.len() == 4);
///     assert!(Gc::ptr_eq(a, a) && !Gc::ptr_eq(a, b));
/// });
/// ```
pub struct Gc<'gc, T: ?Sized> {
    /// A [`Pointer`], with the metadata of `T`.
    pub(super) tagged: NonNull<T>,
    brand: Brand<'gc>,
}

impl<'gc, T: ?Sized> Gc<'gc, T> {
    /// # Safety
    /// `pointer` is current in the heap `'gc`, and with the metadata of `like` it leads to a `T`.
    #[inline(always)]
    pub(super) unsafe fn new(pointer: Pointer, mut like: NonNull<T>) -> Self {
        *Pointer::within(&mut like) = pointer;
        Self { tagged: like, brand: PhantomData }
    }

    #[inline(always)]
    pub(super) fn pointer(self) -> Pointer {
        Pointer(self.tagged.cast())
    }

    /// Borrows the value until the end of this call of `mutate`, instead of from the pointer.
    #[inline(always)]
    pub fn get_ref(this: Self) -> &'gc T {
        // SAFETY: no collection runs during `'gc`, and only a collection frees, moves or mutably
        // borrows an object.
        unsafe { untagged(this.tagged).as_ref() }
    }

    /// Whether both point to the same object.
    #[inline]
    pub fn ptr_eq<U: ?Sized>(this: Self, other: Gc<'gc, U>) -> bool {
        this.pointer().0 == other.pointer().0
    }

    /// The back end of [`unsize!`](super::unsize).
    ///
    /// # Safety
    /// `coerce` returns its argument, changed by a coercion at most.
    #[doc(hidden)]
    #[inline]
    pub unsafe fn __coerce<U: ?Sized>(
        this: Self,
        _: PhantomData<U>,
        coerce: impl FnOnce(NonNull<T>) -> NonNull<U>,
    ) -> Gc<'gc, U> {
        Gc { tagged: coerce(this.tagged), brand: PhantomData }
    }
}

/// Turns a [`Gc`](crate::gc::Gc) into one to a trait object, or one to an array into one to a slice.
///
/// ```
/// use std::fmt::Display;
/// use tacit_alloc::gc::{Collector, unsize};
///
/// Collector::new().mutate(|m| {
///     let shown = [unsize!(m.alloc(7) => dyn Display), unsize!(m.alloc('x') => dyn Display)];
///     assert_eq!(format!("{}{}", shown[0], shown[1]), "7x");
///     assert_eq!(unsize!(m.alloc([1, 2, 3]) => [u8]).len(), 3);
/// });
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! __gc_unsize {
    ($gc:expr => $type:ty) => {{
        let (gc, to) = ($gc, ::core::marker::PhantomData::<$type>);
        // SAFETY: the closure only coerces. No coercion of a `NonNull` changes its address.
        unsafe { $crate::gc::Gc::__coerce(gc, to, |pointer| pointer) }
    }};
}

// SAFETY: it is the one pointer, and has no destructor.
unsafe impl<'gc, T: ?Sized> Trace<'gc> for Gc<'gc, T> {
    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer<'gc>) {
        tracer.copier.visit(&mut self.tagged);
    }
}

impl<T: ?Sized> Deref for Gc<'_, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: as in `get_ref`.
        unsafe { untagged(self.tagged).as_ref() }
    }
}

impl<T: ?Sized> Clone for Gc<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Gc<'_, T> {}

impl<T: PartialEq + ?Sized> PartialEq for Gc<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        T::eq(self, other)
    }
}

impl<T: Eq + ?Sized> Eq for Gc<'_, T> {}

impl<T: PartialOrd + ?Sized> PartialOrd for Gc<'_, T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        T::partial_cmp(self, other)
    }
}

impl<T: Ord + ?Sized> Ord for Gc<'_, T> {
    fn cmp(&self, other: &Self) -> Ordering {
        T::cmp(self, other)
    }
}

impl<T: Hash + ?Sized> Hash for Gc<'_, T> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        T::hash(self, state);
    }
}

impl<T: fmt::Debug + ?Sized> fmt::Debug for Gc<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: fmt::Display + ?Sized> fmt::Display for Gc<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
