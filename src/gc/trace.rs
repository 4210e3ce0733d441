//! `Trace`: how the collector finds the pointers in a value.

use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;
use core::{fmt, mem};

use super::Brand;
use super::copier::Copier;

/// A type that can live in the heap whose brand is `'gc`. Derive it.
///
/// ```
/// use tacit_alloc::gc::{Gc, Trace};
///
/// #[derive(Trace)]
/// enum Tree<'gc, T> {
///     Leaf(T),
///     Branch(Vec<Gc<'gc, Tree<'gc, T>>>),
///     Pending {
///         #[trace(skip)] // for any `'static` type, which can hold no pointer
///         source: std::fs::File,
///     },
/// }
/// ```
///
/// The brand is the type's only lifetime, or else the one named `'gc`.
///
/// A type with a lifetime or a traced type parameter cannot also implement `Drop`, because its
/// destructor could follow a pointer to a dead object. Its fields are still dropped, so put the
/// destructor on a field that holds no pointers.
///
/// # Safety
///
/// 1. `trace` passes each [`Gc`](super::Gc), [`Weak`](super::Weak) and cell in the value to
///    [`Tracer::visit`], directly or inside a larger part, exactly once and where it lies.
///    All have the brand `'gc`, and no other value shares them.
/// 2. Neither `trace` nor the destructor follows a pointer, or calls code that could, such as
///    the `Hash` or `Ord` of a type parameter.
/// 3. Through a shared reference, those parts can be changed or moved only by one of this
///    module's cells around them.
/// 4. The value borrows nothing for less than `'static`.
///
/// The derive visits every field, so it keeps these rules if the fields' types do. A skipped field
/// must be `'static`, and no pointer is. If `trace` panics in a collection, the collector is
/// poisoned.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot live in a collected heap",
    note = "derive `Trace` for it; if it is `'static`, mark the field `#[trace(skip)]` or wrap it in `Untraced`"
)]
pub unsafe trait Trace<'gc> {
    /// Shows the value's pointers to the collector, which updates them. A value that needs
    /// dropping is also traced as it is allocated, to learn what it [owns](Tracer::owns).
    fn trace(&mut self, tracer: &mut Tracer<'gc>);
}

/// What a collection passes to [`Trace::trace`].
///
/// ```
/// use tacit_alloc::gc::{Gc, Trace, Tracer};
///
/// struct Pair<'gc>(Gc<'gc, str>, u32);
///
/// // SAFETY: the one pointer is visited once, and is neither mutable nor used by a destructor.
/// unsafe impl<'gc> Trace<'gc> for Pair<'gc> {
///     fn trace(&mut self, tracer: &mut Tracer<'gc>) {
///         tracer.visit(&mut self.0);
///     }
/// }
/// ```
#[repr(transparent)]
pub struct Tracer<'gc> {
    pub(super) copier: Copier,
    brand: Brand<'gc>,
}

impl<'gc> Tracer<'gc> {
    #[inline(always)]
    pub(super) fn branded(copier: &mut Copier) -> &mut Self {
        // SAFETY: the type is a transparent wrapper.
        unsafe { NonNull::from_mut(copier).cast().as_mut() }
    }

    /// Traces one part of the value.
    #[inline(always)]
    pub fn visit<T: Trace<'gc> + ?Sized>(&mut self, part: &mut T) {
        part.trace(self);
    }

    /// Reports a buffer that dropping the value would free, so that collections keep pace with
    /// it. The standard containers report theirs.
    #[inline(always)]
    pub fn owns(&mut self, bytes: usize) {
        self.copier.owned_bytes = self.copier.owned_bytes.saturating_add(bytes);
    }

    /// Notes that a cell's buffers come to `bytes`, where they came to `before` when last traced.
    #[inline]
    pub(super) fn resized(&mut self, before: &mut usize, bytes: usize) {
        let gain = bytes.saturating_sub(mem::replace(before, bytes));
        self.copier.grown_bytes = self.copier.grown_bytes.saturating_add(gain);
    }

    /// The bytes in the buffers of a value that is entering the nursery. Its cells are disarmed.
    #[inline(always)]
    pub(super) fn measure<T: Trace<'gc> + ?Sized>(value: &mut T) -> usize {
        let mut copier = Copier::new();
        Self::branded(&mut copier).visit(value);
        copier.owned_bytes
    }

    /// Does nothing, and compiles only if `part` can hold no pointer.
    #[inline(always)]
    pub fn skip<T: ?Sized + 'static>(&mut self, part: &T) {
        let _ = part;
    }
}

impl fmt::Debug for Tracer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tracer").finish_non_exhaustive()
    }
}

/// Lets any `'static` value live in a collected heap, such as one from another crate.
///
/// ```
/// use tacit_alloc::gc::{Collector, Untraced};
///
/// Collector::new().mutate(|m| {
///     let address = m.alloc(Untraced(std::net::Ipv4Addr::LOCALHOST));
///     assert!(address.is_loopback());
/// });
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Untraced<T: ?Sized>(pub T);

// SAFETY: a `'static` value holds no pointer.
unsafe impl<'gc, T: ?Sized + 'static> Trace<'gc> for Untraced<T> {
    #[inline]
    fn trace(&mut self, _: &mut Tracer<'gc>) {}
}

impl<T: ?Sized> Deref for Untraced<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: ?Sized> DerefMut for Untraced<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}
