//! Tags: the bookkeeping at one edge of each run of bytes.
//!
//! A *run* is live (a block and its tag) or dead (a freed block, padding, or what a shrink cut
//! off). Its *extent* is its whole length, tag included.

use core::ptr::NonNull;

use crate::raw::poison;

/// What a tag says of its run.
#[derive(Clone, Copy)]
pub(super) struct Run {
    /// Zero if the tag is too small to say.
    pub(super) extent: usize,
    pub(super) dead: bool,
}

/// A way to store tags. Each method takes the edge of the run at which its tag lies.
pub(super) trait Tag {
    /// The size of a tag. Edges and extents are multiples of it.
    const SIZE: usize;
    /// Whether the tag is at the upper edge of its run, or else the lower.
    const ABOVE: bool;

    /// # Safety
    /// `edge` is the tagged edge of a run, with provenance over it.
    unsafe fn read(edge: NonNull<u8>) -> Run;

    /// # Safety
    /// The tag's bytes at `edge` are writable.
    unsafe fn write_live(edge: NonNull<u8>, extent: usize);

    /// # Safety
    /// The `extent` bytes that `edge` bounds are writable, and so are the tag's.
    unsafe fn write_dead(edge: NonNull<u8>, extent: usize);

    /// Steps over the padding that usually lies under a block of `align`, if it is there.
    ///
    /// # Safety
    /// As for [`read`](Self::read).
    #[inline(always)]
    unsafe fn skip_usual_padding(edge: NonNull<u8>, _align: usize) -> NonNull<u8> {
        edge
    }

    /// The extent of the live run for a block of `size`, which is at most `isize::MAX`.
    #[inline(always)]
    fn extent(size: usize) -> usize {
        (size + 2 * Self::SIZE - 1) & !(Self::SIZE - 1)
    }
}

/// One aligned word: the extent, with its lowest bit set if the run is dead.
pub(super) struct Word<const ABOVE: bool>;

pub(super) type WordAbove = Word<true>;
pub(super) type WordBelow = Word<false>;

impl<const ABOVE: bool> Word<ABOVE> {
    #[inline(always)]
    fn at(edge: NonNull<u8>) -> *mut usize {
        edge.as_ptr().cast::<usize>().wrapping_sub(usize::from(ABOVE))
    }
}

impl<const ABOVE: bool> Tag for Word<ABOVE> {
    const SIZE: usize = size_of::<usize>();
    const ABOVE: bool = ABOVE;

    #[inline(always)]
    unsafe fn read(edge: NonNull<u8>) -> Run {
        // SAFETY: the caller's contract, and edges are aligned.
        let word = unsafe { poison::read(Self::at(edge)) };
        Run { extent: word & !1, dead: word & 1 != 0 }
    }

    #[inline(always)]
    unsafe fn write_live(edge: NonNull<u8>, extent: usize) {
        // SAFETY: as in `read`.
        unsafe { poison::write(Self::at(edge), extent) }
    }

    #[inline(always)]
    unsafe fn write_dead(edge: NonNull<u8>, extent: usize) {
        // SAFETY: as in `read`.
        unsafe { poison::write(Self::at(edge), extent | 1) }
    }
}

/// One byte above the run: zero if it is live, or else its extent.
///
/// A live run needs no extent, since a free brings the layout. A dead run of `LONG` bytes or more
/// has room to keep its extent in the word before the tag.
pub(super) struct Byte;

impl Byte {
    const LONG: u8 = u8::MAX;

    #[inline(always)]
    fn long_extent(edge: NonNull<u8>) -> *mut [u8; size_of::<usize>()] {
        edge.as_ptr().wrapping_sub(1 + size_of::<usize>()).cast()
    }
}

impl Tag for Byte {
    const SIZE: usize = 1;
    const ABOVE: bool = true;

    #[inline(always)]
    unsafe fn read(edge: NonNull<u8>) -> Run {
        // SAFETY: the caller's contract.
        let byte = unsafe { poison::read(edge.sub(1).as_ptr()) };
        let mut extent = usize::from(byte);
        if byte == Self::LONG {
            core::hint::cold_path();
            // SAFETY: `write_dead` put it there.
            extent = usize::from_ne_bytes(unsafe { poison::read(Self::long_extent(edge)) });
        }
        Run { extent, dead: byte != 0 }
    }

    /// After a block of the same alignment, the padding is all of it but that block's tag. A right
    /// guess lets the next allocation start before the tag has been loaded.
    #[inline(always)]
    unsafe fn skip_usual_padding(edge: NonNull<u8>, align: usize) -> NonNull<u8> {
        let usual = (align - 1) & usize::from(Self::LONG >> 1);
        // SAFETY: the caller's contract. A live tag is zero, so it is not stepped over.
        unsafe {
            if usize::from(poison::read(edge.sub(1).as_ptr())) == usual {
                return edge.sub(usual);
            }
            core::hint::cold_path();
            edge.sub(Self::read(edge).extent)
        }
    }

    #[inline(always)]
    unsafe fn write_live(edge: NonNull<u8>, _: usize) {
        // SAFETY: the caller's contract.
        unsafe { poison::write(edge.sub(1).as_ptr(), 0) }
    }

    #[inline(always)]
    unsafe fn write_dead(edge: NonNull<u8>, extent: usize) {
        // SAFETY: the caller's contract, and a long run is longer than a word and a byte.
        unsafe {
            if extent < usize::from(Self::LONG) {
                poison::write(edge.sub(1).as_ptr(), extent as u8);
            } else {
                poison::write(edge.sub(1).as_ptr(), Self::LONG);
                poison::write(Self::long_extent(edge), extent.to_ne_bytes());
            }
        }
    }
}
