//! How an object lies in memory.
//!
//! ```text
//! [filler] [length] header value [filler]
//! ```
//!
//! Only a slice has a length, and only an over-aligned value has filler. Both have their low bit
//! set and a live header does not, so a to-space can be read from end to end.

use core::alloc::Layout;
use core::ptr::{self, NonNull};

use super::copier::Copier;
use super::{Trace, Tracer};
use crate::raw::cursor;

/// The size of a header. Every block's address and size is a multiple of it.
pub(super) const WORD: usize = size_of::<usize>();
/// An object of this many bytes has an allocation of its own, and never moves.
pub(super) const LARGE: usize = 32 << 10;

/// In a pointer: the object is in the nursery. A minor collection need not touch an old object
/// to learn that it is old.
const YOUNG: usize = 2;

/// In a header: the rest of the word is the pointer to the object's copy.
const FORWARDED: usize = 1;
/// In a header: the object has survived a minor collection.
pub(super) const AGED: usize = 2;
/// In a header: the object is in the remembered set.
pub(super) const REMEMBERED: usize = 4;
/// In a header: the object is large, and this collection has reached it.
pub(super) const MARKED: usize = 8;
const FLAGS: usize = align_of::<Kind>() - 1;

const FILLER: usize = 1;

/// What the collector knows of a type. A header points to one.
#[repr(align(16))]
pub(super) struct Kind {
    /// Traces the value and gives its size in whole words, as bytes.
    scan: unsafe fn(Object, &mut Copier) -> usize,
    destroy: unsafe fn(Object),
    is_slice: bool,
    /// Of the value, or of one element.
    layout: Layout,
}

impl Kind {
    #[inline(always)]
    pub(super) const fn of<'gc, T: Trace<'gc>>() -> &'static Self {
        const {
            &Self {
                // SAFETY: the caller passes an object of this kind that nothing else refers to.
                scan: |object, copier| scan(unsafe { object.value::<T>().as_mut() }, copier),
                // SAFETY: likewise, and only once.
                destroy: |object| unsafe { object.value::<T>().drop_in_place() },
                is_slice: false,
                layout: Layout::new::<T>(),
            }
        }
    }

    #[inline(always)]
    pub(super) const fn of_slice<'gc, T: Trace<'gc>>() -> &'static Self {
        const {
            &Self {
                // SAFETY: the caller passes an object of this kind that nothing else refers to.
                scan: |object, copier| scan(unsafe { object.slice::<T>().as_mut() }, copier),
                // SAFETY: likewise, and only once.
                destroy: |object| unsafe { object.slice::<T>().drop_in_place() },
                is_slice: true,
                layout: Layout::new::<T>(),
            }
        }
    }

    /// The shape of an object of `len` elements, or of one value.
    #[inline(always)]
    pub(super) fn shape(&self, len: usize) -> Option<Shape> {
        let size = self.layout.size().checked_mul(len)?;
        // The length word needs a spare bit, which matters for elements of no size.
        let value = Layout::from_size_align(size, self.layout.align()).ok();
        value.filter(|_| len <= usize::MAX >> 1).map(|value| Shape::new(value, self.is_slice))
    }
}

#[inline(always)]
fn scan<'gc, T: Trace<'gc> + ?Sized>(value: &mut T, copier: &mut Copier) -> usize {
    value.trace(Tracer::branded(copier));
    size_of_val(value).next_multiple_of(WORD)
}

/// The sizes of an object's parts.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    /// The header, and the length if there is one.
    prefix: usize,
    value: usize,
    /// The most that aligning the value can skip. It is always taken, so that an object has the
    /// same size wherever it lies, and a to-space as large as its from-space is enough.
    slack: usize,
}

impl Shape {
    #[inline(always)]
    pub(super) const fn new(value: Layout, is_slice: bool) -> Self {
        Self {
            prefix: if is_slice { 2 * WORD } else { WORD },
            value: value.size().next_multiple_of(WORD),
            slack: value.align().saturating_sub(WORD),
        }
    }

    /// The size of the block. A layout's size and alignment are too small to overflow it.
    #[inline(always)]
    pub(super) const fn size(self) -> usize {
        self.prefix + self.value + self.slack
    }

    #[inline(always)]
    pub(super) const fn is_large(self) -> bool {
        self.size() >= LARGE
    }

    /// The filler at the start of `block`.
    #[inline(always)]
    fn lead(self, block: NonNull<u8>) -> usize {
        if self.slack == 0 {
            return 0;
        }
        cursor::padding(block.addr().get() + self.prefix, self.slack + WORD)
    }

    /// The object in `block`.
    ///
    /// # Safety
    /// `block` is word-aligned and of this shape's size.
    #[inline(always)]
    pub(super) unsafe fn place(self, block: NonNull<u8>) -> Object {
        // SAFETY: the lead is at most the slack.
        Object(unsafe { block.add(self.lead(block) + self.prefix) })
    }
}

/// What a [`Gc`](super::Gc) holds: the address of a value, and whether it is young.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Pointer(pub(super) NonNull<u8>);

impl Pointer {
    /// Bits of which every pointer has one.
    pub(super) const ANY: usize = usize::MAX;
    /// Bits of which only a pointer to a young object has one.
    pub(super) const YOUNG: usize = YOUNG;

    #[inline(always)]
    pub(super) fn matches(self, bits: usize) -> bool {
        self.0.addr().get() & bits != 0
    }

    #[inline(always)]
    pub(super) fn is_young(self) -> bool {
        self.matches(YOUNG)
    }

    #[inline(always)]
    pub(super) fn object(self) -> Object {
        Object(untagged(self.0))
    }

    /// The address in a thin or wide pointer, to read or replace it. Stable Rust has no other way
    /// to give a wide pointer a new provenance.
    #[inline(always)]
    pub(super) fn within<T: ?Sized>(pointer: &mut NonNull<T>) -> &mut Self {
        let address = pointer.addr();
        // SAFETY: a pointer is one or two words, and the check shows the first to be the address.
        let first = unsafe { NonNull::from_mut(pointer).cast::<Self>().as_mut() };
        assert!(first.0.addr() == address, "a wide pointer does not start with its address");
        first
    }
}

/// The value that the pointer in a [`Gc`](super::Gc) stands for.
#[inline(always)]
pub(super) fn untagged<T: ?Sized>(pointer: NonNull<T>) -> NonNull<T> {
    // SAFETY: what is left is the address of a value, which follows its header.
    unsafe { NonNull::new_unchecked(pointer.as_ptr().map_addr(|address| address & !YOUNG)) }
}

/// The address of a value, with provenance over its whole block.
///
/// One is used only while its block is allocated. Headers are never borrowed.
#[derive(Clone, Copy)]
pub(super) struct Object(NonNull<u8>);

impl Object {
    /// The object whose header is the word at `position`, or `None` for a length or filler.
    ///
    /// # Safety
    /// `position` is in the filled part of a to-space, and not in a value.
    #[inline(always)]
    pub(super) unsafe fn at(position: NonNull<u8>) -> Option<Self> {
        // SAFETY: the caller's contract.
        unsafe {
            let word = position.cast::<*mut u8>().read();
            (word.addr() & FILLER == 0).then(|| Self(position.add(WORD)))
        }
    }

    /// # Safety
    /// `value` came from [`value`](Self::value), and its block is still allocated.
    pub(super) unsafe fn from_value(value: NonNull<u8>) -> Self {
        Self(value)
    }

    /// Makes an object with no value yet. `len` is 1 unless `kind` is a slice.
    ///
    /// # Safety
    /// `block` is new, word-aligned, and the size of the shape that `kind` gives for `len`.
    #[inline(always)]
    pub(super) unsafe fn create(block: NonNull<u8>, kind: &'static Kind, len: usize) -> Self {
        // SAFETY: the caller's contract.
        let object = unsafe { kind.shape(len).unwrap_unchecked().place(block) };
        object.set_header(ptr::from_ref(kind).cast_mut().cast());
        if kind.is_slice {
            // SAFETY: a slice's shape has this word.
            unsafe { object.value::<usize>().sub(2).write(len << 1 | FILLER) };
        }
        object
    }

    #[inline(always)]
    pub(super) fn value<T>(self) -> NonNull<T> {
        self.0.cast()
    }

    #[inline(always)]
    pub(super) fn pointer(self, is_young: bool) -> Pointer {
        let tag = if is_young { YOUNG } else { 0 };
        // SAFETY: the address is word-aligned, so the sum does not wrap.
        Pointer(unsafe { NonNull::new_unchecked(self.0.as_ptr().wrapping_add(tag)) })
    }

    #[inline(always)]
    fn header(self) -> *mut u8 {
        // SAFETY: the type's invariant.
        unsafe { self.value::<*mut u8>().sub(1).read() }
    }

    #[inline(always)]
    fn set_header(self, header: *mut u8) {
        // SAFETY: the type's invariant.
        unsafe { self.value::<*mut u8>().sub(1).write(header) }
    }

    /// The pointer to this object's copy, if it has one.
    #[inline(always)]
    pub(super) fn forwarded(self) -> Option<Pointer> {
        let header = self.header();
        // SAFETY: such a header is a pointer plus the flag.
        let copy = || Pointer(unsafe { NonNull::new_unchecked(header.wrapping_sub(FORWARDED)) });
        (header.addr() & FORWARDED != 0).then(copy)
    }

    /// The new pointer to a condemned object, if the collection has reached it.
    #[inline(always)]
    pub(super) fn survivor(self) -> Option<Pointer> {
        self.forwarded().or_else(|| self.has(MARKED).then(|| self.pointer(false)))
    }

    /// Whether the header, which is not forwarded, has this flag.
    #[inline(always)]
    pub(super) fn has(self, flag: usize) -> bool {
        self.header().addr() & flag != 0
    }

    /// Sets a flag of a header that is not forwarded, and says whether it was clear.
    #[inline(always)]
    pub(super) fn raise(self, flag: usize) -> bool {
        let was_clear = !self.has(flag);
        self.set_header(self.header().map_addr(|header| header | flag));
        was_clear
    }

    #[inline(always)]
    pub(super) fn lower(self, flag: usize) {
        self.set_header(self.header().map_addr(|header| header & !flag));
    }

    /// # Safety
    /// The object is not forwarded.
    #[inline(always)]
    unsafe fn kind(self) -> &'static Kind {
        // SAFETY: such a header is a `&'static Kind` plus flags.
        unsafe { &*self.header().map_addr(|header| header & !FLAGS).cast() }
    }

    /// # Safety
    /// The object is a slice.
    #[inline(always)]
    unsafe fn slice<T>(self) -> NonNull<[T]> {
        // SAFETY: `create` wrote the word.
        let len = unsafe { self.value::<usize>().sub(2).read() } >> 1;
        NonNull::slice_from_raw_parts(self.value(), len)
    }

    /// # Safety
    /// The object is not forwarded.
    #[inline]
    pub(super) unsafe fn shape(self) -> Shape {
        // SAFETY: the caller's contract. The same call gave a shape when the object was made.
        unsafe {
            let kind = self.kind();
            let len = if kind.is_slice { self.slice::<()>().len() } else { 1 };
            kind.shape(len).unwrap_unchecked()
        }
    }

    /// Moves the object to `block`, and leaves a forwarding pointer. A young copy is aged.
    ///
    /// # Safety
    /// The object has this shape and is neither forwarded nor borrowed. `block` is free,
    /// word-aligned and of the shape's size.
    #[inline(always)]
    pub(super) unsafe fn move_to(self, block: NonNull<u8>, shape: Shape, young: bool) -> Pointer {
        // SAFETY: the caller's contract. The filler lies just before and just after the copy.
        let copy = unsafe {
            let (copy, lead) = (shape.place(block), shape.lead(block));
            let start = |object: Self| object.0.sub(shape.prefix);
            start(copy).copy_from_nonoverlapping(start(self), shape.prefix + shape.value);
            for (filler, bytes) in [(block, lead), (copy.0.add(shape.value), shape.slack - lead)] {
                (0..bytes / WORD).for_each(|word| filler.cast::<usize>().add(word).write(FILLER));
            }
            copy
        };
        if young {
            copy.raise(AGED);
        }
        let pointer = copy.pointer(young);
        self.set_header(pointer.0.as_ptr().wrapping_add(FORWARDED));
        pointer
    }

    /// Traces the value, and gives the address just past it.
    ///
    /// # Safety
    /// The object holds a value, and is neither forwarded nor borrowed.
    #[inline(always)]
    pub(super) unsafe fn scan(self, copier: &mut Copier) -> NonNull<u8> {
        // SAFETY: the caller's contract.
        unsafe { self.0.add((self.kind().scan)(self, copier)) }
    }

    /// Runs the value's destructor.
    ///
    /// # Safety
    /// As for [`scan`](Self::scan), and the value is never used again.
    #[inline]
    pub(super) unsafe fn destroy(self) {
        // SAFETY: the caller's contract.
        unsafe { (self.kind().destroy)(self) }
    }
}
