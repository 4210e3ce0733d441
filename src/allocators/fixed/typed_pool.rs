//! `TypedPool`: a pool for one type, whose boxes return their slots.

use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator};

use crate::allocators::common::{derive_inspect, out_of_memory};
use crate::{Box, Capabilities, Heap, Inspect, Pool, Stats};

/// A [`Pool`] of values of one type. Dropping a box drops its value and frees its slot.
///
/// ```
/// let pool = tacit_alloc::TypedPool::with_slots(1);
/// let first = pool.boxed(String::from("first"));
/// assert!(pool.try_boxed(String::from("no room")).is_err());
/// drop(first);
/// assert_eq!(*pool.boxed(String::from("second")), "second");
/// ```
pub struct TypedPool<'a, T, A: Allocator = Heap> {
    pool: Pool<'a, A>,
    // The boxes own the values.
    values: PhantomData<fn() -> T>,
}

impl<'a, T> TypedPool<'a, T> {
    /// Takes chunks from the heap as it needs them.
    pub const fn new() -> Self {
        Self::new_in(Heap)
    }

    /// As many slots as fit in `buffer`, which may have any length and alignment.
    pub const fn from_buffer(buffer: &'a mut [MaybeUninit<u8>]) -> Self {
        Self::over(Pool::from_buffer(Layout::new::<T>(), buffer))
    }

    /// Exactly `count` slots, in one buffer from the heap.
    ///
    /// # Panics
    /// If the heap refuses.
    #[track_caller]
    pub fn with_slots(count: usize) -> Self {
        Self::over(Pool::with_capacity(Layout::new::<T>(), Self::bytes_for(count)))
    }

    /// Like [`with_slots`](Self::with_slots), but a refusal is an error.
    pub fn try_with_slots(count: usize) -> Result<Self, AllocError> {
        Pool::try_with_capacity(Layout::new::<T>(), Self::bytes_for(count)).map(Self::over)
    }

    fn bytes_for(count: usize) -> usize {
        size_of::<T>().next_multiple_of(size_of::<usize>()).saturating_mul(count)
    }
}

impl<'a, T, A: Allocator> TypedPool<'a, T, A> {
    /// Takes chunks from `backing` as it needs them.
    pub const fn new_in(backing: A) -> Self {
        Self::over(Pool::new_in(Layout::new::<T>(), backing))
    }

    const fn over(pool: Pool<'a, A>) -> Self {
        Self { pool, values: PhantomData }
    }

    /// Moves `value` into a slot.
    ///
    /// # Panics
    /// If no slot is left and the pool cannot grow.
    #[inline]
    #[track_caller]
    pub fn boxed(&self, value: T) -> Box<T, &Pool<'a, A>> {
        let Ok(boxed) = self.try_boxed(value) else { out_of_memory(size_of::<T>()) };
        boxed
    }

    /// Like [`boxed`](Self::boxed), but gives `value` back if there is no slot for it.
    #[inline]
    pub fn try_boxed(&self, value: T) -> Result<Box<T, &Pool<'a, A>>, T> {
        let slot = match size_of::<T>() {
            0 => NonNull::dangling(),
            _ => match self.pool.take_slot() {
                Some(slot) => slot.cast(),
                None => return Err(value),
            },
        };
        // SAFETY: the slots were made for `T`. An empty value needs none, and frees none.
        unsafe {
            slot.write(value);
            Ok(Box::from_raw_in(slot.as_ptr(), &self.pool))
        }
    }

    /// The pool beneath, which is an [`Allocator`].
    pub const fn as_pool(&self) -> &Pool<'a, A> {
        &self.pool
    }

    /// Frees the slots of boxes that were leaked, without dropping their values.
    pub fn reset(&mut self) {
        self.pool.reset();
    }

    /// The bytes used and reserved now, and the most ever used, as [`Pool::stats`] counts them.
    pub fn stats(&self) -> Stats {
        self.pool.stats()
    }

    /// What the pool supports.
    pub const fn capabilities(&self) -> Capabilities {
        self.pool.capabilities()
    }

    fn scan(&self) {
        self.pool.check_invariants();
    }
}

derive_inspect!([T, A: Allocator] TypedPool<'_, T, A>);

impl<T, A: Allocator + Default> Default for TypedPool<'_, T, A> {
    fn default() -> Self {
        Self::new_in(A::default())
    }
}

impl<T, A: Allocator> fmt::Debug for TypedPool<'_, T, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("TypedPool").field(&self.pool).finish()
    }
}
