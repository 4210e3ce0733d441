//! `Mutator`: the handle through which objects are made.

use core::marker::PhantomData;
use core::ptr::NonNull;
use core::{fmt, mem};

use super::generations::Generations;
use super::object::{Kind, Object, WORD};
use super::{Brand, Gc, OutOfMemory, Root, Rootable, Trace, or_panic};

/// Access to a heap for one call of [`mutate`](super::Collector::mutate). Pass it by value.
///
/// No method collects, so every pointer stays good for the whole call. Each `alloc` method panics
/// if the heap is out of memory, and has a `try_` twin that gives an error instead.
///
/// ```
/// use tacit_alloc::gc::{Collector, Gc, Mutator};
///
/// fn words<'gc>(m: Mutator<'gc>, text: &str) -> Vec<Gc<'gc, str>> {
///     text.split(' ').map(|word| m.alloc_str(word)).collect()
/// }
///
/// assert_eq!(Collector::new().mutate(|m| words(m, "one two").len()), 2);
/// ```
#[derive(Clone, Copy)]
pub struct Mutator<'gc> {
    pub(super) heap: &'gc Generations,
    brand: Brand<'gc>,
}

impl<'gc> Mutator<'gc> {
    /// # Safety
    /// No other heap has the brand, and the caller collects only after all that has it is gone.
    #[inline(always)]
    pub(super) unsafe fn new(heap: &'gc Generations) -> Self {
        Self { heap, brand: PhantomData }
    }

    /// Moves `value` into the heap.
    #[inline(always)]
    #[track_caller]
    pub fn alloc<T: Trace<'gc>>(self, value: T) -> Gc<'gc, T> {
        // A small value goes to the slow path in registers, so the caller need not save any.
        if size_of::<T>() > 2 * WORD {
            return or_panic(self.try_alloc(value));
        }
        let kind = Kind::of::<T>();
        match self.heap.take_quickly(kind, 1) {
            // SAFETY: the block is new, and taken for a `T`.
            Some(block) => or_panic(unsafe { self.fill(Object::create(block, kind, 1), value) }),
            None => self.alloc_slowly(value),
        }
    }

    #[cold]
    #[inline(never)]
    #[track_caller]
    fn alloc_slowly<T: Trace<'gc>>(self, value: T) -> Gc<'gc, T> {
        or_panic(self.try_alloc(value))
    }

    /// Like [`alloc`](Self::alloc), but a refusal is an error.
    #[inline(always)]
    pub fn try_alloc<T: Trace<'gc>>(self, value: T) -> Result<Gc<'gc, T>, OutOfMemory> {
        let object = self.heap.allocate(Kind::of::<T>(), 1)?;
        // SAFETY: the object is new, and made for a `T`.
        unsafe { self.fill(object, value) }
    }

    /// # Safety
    /// `object` is new, and made for a `T`.
    #[inline(always)]
    unsafe fn fill<T: Trace<'gc>>(
        self,
        object: Object,
        value: T,
    ) -> Result<Gc<'gc, T>, OutOfMemory> {
        // SAFETY: the caller's contract. A new object is young.
        unsafe {
            object.value().write(value);
            self.heap.adopt(object, object.value::<T>())?;
            Ok(Gc::new(object.pointer(true), object.value()))
        }
    }

    /// Copies `text` into the heap.
    #[inline]
    #[track_caller]
    pub fn alloc_str(self, text: &str) -> Gc<'gc, str> {
        or_panic(self.try_alloc_str(text))
    }

    /// Like [`alloc_str`](Self::alloc_str), but a refusal is an error.
    #[inline]
    pub fn try_alloc_str(self, text: &str) -> Result<Gc<'gc, str>, OutOfMemory> {
        let object = self.heap.allocate(Kind::of_slice::<u8>(), text.len())?;
        // SAFETY: the object is new, young and made for the bytes, and so has the text's metadata.
        unsafe {
            object.value::<u8>().as_ptr().copy_from_nonoverlapping(text.as_ptr(), text.len());
            Ok(Gc::new(object.pointer(true), NonNull::from_ref(text)))
        }
    }

    /// Clones `items` into the heap.
    #[inline]
    #[track_caller]
    pub fn alloc_slice<T: Trace<'gc> + Clone>(self, items: &[T]) -> Gc<'gc, [T]> {
        or_panic(self.try_alloc_slice(items))
    }

    /// Like [`alloc_slice`](Self::alloc_slice), but a refusal is an error.
    #[inline]
    pub fn try_alloc_slice<T: Trace<'gc> + Clone>(
        self,
        items: &[T],
    ) -> Result<Gc<'gc, [T]>, OutOfMemory> {
        self.try_alloc_slice_with(items.len(), |index| items[index].clone())
    }

    /// Makes a slice of `item(0)` to `item(len - 1)`. `item` may allocate.
    #[inline]
    #[track_caller]
    pub fn alloc_slice_with<T: Trace<'gc>>(
        self,
        len: usize,
        item: impl FnMut(usize) -> T,
    ) -> Gc<'gc, [T]> {
        or_panic(self.try_alloc_slice_with(len, item))
    }

    /// Like [`alloc_slice_with`](Self::alloc_slice_with), but a refusal is an error.
    #[inline]
    pub fn try_alloc_slice_with<T: Trace<'gc>>(
        self,
        len: usize,
        mut item: impl FnMut(usize) -> T,
    ) -> Result<Gc<'gc, [T]>, OutOfMemory> {
        let object = self.heap.allocate(Kind::of_slice::<T>(), len)?;
        let mut filled = Filled { start: object.value::<T>(), len: 0 };
        while filled.len < len {
            // SAFETY: the object has room for `len` items. Nothing can reach it yet.
            unsafe { filled.start.add(filled.len).write(item(filled.len)) };
            filled.len += 1;
        }
        let items = mem::ManuallyDrop::new(filled).items();
        // SAFETY: the object is new and young, and holds the items.
        unsafe {
            self.heap.adopt(object, items)?;
            Ok(Gc::new(object.pointer(true), items))
        }
    }

    /// Keeps `target` alive after this call of `mutate`. The result's type must be written out,
    /// with [`Root!`](super::Root!).
    #[inline]
    pub fn root<R: Rootable<'gc>>(self, target: Gc<'gc, R::Value>) -> Root<R> {
        Root::new(self, target)
    }

    /// Whether the next call of `mutate` will collect. Until this call returns, the heap only grows.
    #[inline]
    pub fn should_collect(self) -> bool {
        self.heap.is_due()
    }

    /// Brings collections nearer for `bytes` that the collector has not seen: those behind an `Rc`
    /// or an untraced value, or just added to a buffer in a cell. They do not count towards the limit.
    pub fn charge(self, bytes: usize) {
        self.heap.spend(bytes);
        self.heap.charged.update(|charged| charged.saturating_add(bytes));
    }
}

impl fmt::Debug for Mutator<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Mutator").finish_non_exhaustive()
    }
}

/// The items of an unfinished slice, which are dropped if making the next one panics.
struct Filled<T> {
    start: NonNull<T>,
    len: usize,
}

impl<T> Filled<T> {
    fn items(&self) -> NonNull<[T]> {
        NonNull::slice_from_raw_parts(self.start, self.len)
    }
}

impl<T> Drop for Filled<T> {
    fn drop(&mut self) {
        // SAFETY: they were written, and the object is never adopted or traced.
        unsafe { self.items().drop_in_place() }
    }
}
