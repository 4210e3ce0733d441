//! `GcCell` and `GcRefCell`: std's cells, behind the write barrier.

use core::cell::{BorrowError, BorrowMutError, Ref, RefCell, RefMut};
use core::fmt;

use super::barrier::{Contents, Guarded};
use super::{Mutator, Trace, Tracer};

/// A `Cell` that may hold pointers. It is one word larger than its value.
///
/// A minor collection looks only at the old cells that were written, even within one large slice.
///
/// ```
/// use tacit_alloc::gc::{Collector, GcCell};
///
/// Collector::new().mutate(|m| {
///     let slots = m.alloc_slice_with(100, |_| GcCell::new(None));
///     slots[7].set(m, Some(m.alloc_str("seven")));
///     assert_eq!(slots[7].get().as_deref(), Some("seven"));
/// });
/// ```
pub struct GcCell<'gc, T>(Guarded<'gc, T>);

impl<'gc, T> GcCell<'gc, T> {
    /// A cell that holds `value`.
    pub const fn new(value: T) -> Self {
        Self(Guarded::new(value))
    }

    /// A copy of the value.
    #[inline(always)]
    pub fn get(&self) -> T
    where
        T: Copy,
    {
        // SAFETY: the type is not `Sync`, and lends no reference to its value.
        unsafe { *self.0.value.get() }
    }

    /// The value, out of its cell.
    pub fn into_inner(self) -> T {
        self.0.value.into_inner()
    }
}

impl<'gc, T: Trace<'gc>> GcCell<'gc, T> {
    /// Stores `value` and drops the old one.
    #[inline(always)]
    pub fn set(&self, m: Mutator<'gc>, value: T) {
        self.replace(m, value);
    }

    /// Stores `value` and gives the old one.
    #[inline(always)]
    pub fn replace(&self, m: Mutator<'gc>, value: T) -> T {
        self.0.before_write(m);
        // SAFETY: as in `get`.
        unsafe { self.0.value.get().replace(value) }
    }

    /// Stores the default and gives the old value.
    #[inline]
    pub fn take(&self, m: Mutator<'gc>) -> T
    where
        T: Default,
    {
        self.replace(m, T::default())
    }
}

/// A `RefCell` that may hold pointers.
///
/// After [`borrow_mut`](Self::borrow_mut) on an old cell, the next minor collection traces all that
/// the cell holds. For very many pointers, a [`GcVec`](super::GcVec) pauses less.
///
/// ```
/// use tacit_alloc::gc::{Collector, GcRefCell};
///
/// Collector::new().mutate(|m| {
///     let names = m.alloc(GcRefCell::new(Vec::new()));
///     names.borrow_mut(m).push(m.alloc_str("first"));
///     assert_eq!(&*names.borrow()[0], "first");
/// });
/// ```
pub struct GcRefCell<'gc, T>(Guarded<'gc, Borrowed<T>>);

struct Borrowed<T> {
    cell: RefCell<T>,
    /// The bytes in the value's buffers when it was last traced.
    owned: usize,
}

impl<'gc, T: Trace<'gc>> Contents<'gc> for Borrowed<T> {
    #[inline]
    fn trace_all(&mut self, tracer: &mut Tracer<'gc>) {
        let others = tracer.copier.owned_bytes;
        // A borrow that was leaked cannot outlive `'gc`, so it is never used again.
        tracer.visit(self.cell.get_mut());
        tracer.resized(&mut self.owned, tracer.copier.owned_bytes - others);
    }
}

impl<'gc, T> GcRefCell<'gc, T> {
    /// A cell that holds `value`.
    pub const fn new(value: T) -> Self {
        Self(Guarded::new(Borrowed { cell: RefCell::new(value), owned: 0 }))
    }

    #[inline(always)]
    fn inner(&self) -> &RefCell<T> {
        // SAFETY: only a collection borrows it mutably.
        unsafe { &(*self.0.value.get()).cell }
    }

    /// Borrows the value.
    ///
    /// # Panics
    /// If it is mutably borrowed.
    #[inline]
    #[track_caller]
    pub fn borrow(&self) -> Ref<'_, T> {
        self.inner().borrow()
    }

    /// Like [`borrow`](Self::borrow), but a conflict is an error.
    #[inline]
    pub fn try_borrow(&self) -> Result<Ref<'_, T>, BorrowError> {
        self.inner().try_borrow()
    }

    /// The value, out of its cell.
    pub fn into_inner(self) -> T {
        self.0.value.into_inner().cell.into_inner()
    }
}

impl<'gc, T: Trace<'gc>> GcRefCell<'gc, T> {
    /// Borrows the value mutably.
    ///
    /// # Panics
    /// If it is borrowed.
    #[inline]
    #[track_caller]
    pub fn borrow_mut(&self, m: Mutator<'gc>) -> RefMut<'_, T> {
        self.0.before_write(m);
        self.inner().borrow_mut()
    }

    /// Like [`borrow_mut`](Self::borrow_mut), but a conflict is an error.
    #[inline]
    pub fn try_borrow_mut(&self, m: Mutator<'gc>) -> Result<RefMut<'_, T>, BorrowMutError> {
        self.0.before_write(m);
        self.inner().try_borrow_mut()
    }
}

macro_rules! common_to_cells {
    ($($cell:ident)*) => {$(
        // SAFETY: the value is visited once, and every write to it passes the barrier.
        unsafe impl<'gc, T: Trace<'gc>> Trace<'gc> for $cell<'gc, T> {
            #[inline(always)]
            fn trace(&mut self, tracer: &mut Tracer<'gc>) {
                self.0.trace(tracer);
            }
        }

        impl<T: Default> Default for $cell<'_, T> {
            fn default() -> Self {
                Self::new(T::default())
            }
        }

        impl<T> From<T> for $cell<'_, T> {
            fn from(value: T) -> Self {
                Self::new(value)
            }
        }

        /// Leaves the value out. Every cycle passes through a cell, so printing a graph ends.
        impl<T> fmt::Debug for $cell<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($cell)).finish_non_exhaustive()
            }
        }
    )*};
}

common_to_cells!(GcCell GcRefCell);
