//! Runs of memory from a backing allocator, all given back on drop.

use core::alloc::Layout;
use core::cell::Cell;
use core::iter;
use core::ptr::NonNull;

use allocator_api2::alloc::Allocator;

use super::{expose, grow_or_shrink, request, spans, widen};
use crate::raw::poison;

type Link = Option<NonNull<Trailer>>;

/// Follows a chunk's bytes, where a large alignment costs no padding.
struct Trailer {
    newer: Link,
    older: Link,
    start: NonNull<u8>,
    layout: Layout,
}

/// A doubly linked list of chunks, newest first. Every chunk is [exposed](expose).
pub(crate) struct ChunkList<A: Allocator> {
    newest: Cell<Link>,
    /// This chunk and all older ones have been unused since `recycle`.
    spare: Cell<Link>,
    reserved: Cell<usize>,
    backing: A,
}

// SAFETY: the chunks belong to this value alone, and go back through `A`.
unsafe impl<A: Allocator + Send> Send for ChunkList<A> {}

fn trailer_offset(layout: Layout) -> usize {
    layout.size().next_multiple_of(align_of::<Trailer>())
}

/// What the backing is asked for.
fn with_trailer(layout: Layout) -> Option<Layout> {
    Some(layout.extend(Layout::new::<Trailer>()).ok()?.0)
}

impl<A: Allocator> ChunkList<A> {
    pub(crate) const fn new(backing: A) -> Self {
        Self { newest: Cell::new(None), spare: Cell::new(None), reserved: Cell::new(0), backing }
    }

    /// The bytes taken from the backing.
    pub(crate) fn reserved(&self) -> usize {
        self.reserved.get()
    }

    /// Takes a new chunk from the backing.
    pub(crate) fn push(&self, layout: Layout, zeroed: bool) -> Option<NonNull<u8>> {
        let start = request(&self.backing, with_trailer(layout)?, zeroed)?;
        // SAFETY: the backing has just allocated it with a trailer.
        unsafe { self.link(start, layout) };
        Some(start)
    }

    /// Gives a chunk back.
    ///
    /// # Safety
    /// The chunk is in this list with `layout`, is not spare, and is not used again.
    pub(crate) unsafe fn remove(&self, chunk: NonNull<u8>, layout: Layout) {
        // SAFETY: the caller's contract.
        unsafe {
            let (start, whole) = self.unlink(chunk, layout);
            poison::mark_live(start, whole.size());
            self.backing.deallocate(start, whole);
        }
    }

    /// Has the backing resize a chunk, which may move. A refusal leaves it as it was.
    ///
    /// # Safety
    /// The chunk is in this list with the layout `old`, and is not spare.
    pub(crate) unsafe fn resize(
        &self,
        chunk: NonNull<u8>,
        old: Layout,
        new: Layout,
    ) -> Option<NonNull<u8>> {
        /// Lists the chunk again, also if the backing unwinds.
        struct Unlinked<'a, A: Allocator>(&'a ChunkList<A>, NonNull<u8>, Layout);

        impl<A: Allocator> Drop for Unlinked<'_, A> {
            fn drop(&mut self) {
                // SAFETY: the fields describe a live allocation of the backing, with a trailer.
                unsafe { self.0.link(self.1, self.2) }
            }
        }

        let to = with_trailer(new)?;
        // SAFETY: the caller's contract.
        let (start, from) = unsafe { self.unlink(chunk, old) };
        let mut unlinked = Unlinked(self, start, old);
        // SAFETY: the backing allocated `start` with the layout `from`.
        let resized = unsafe { grow_or_shrink(&self.backing, start, from, to) };
        (unlinked.1, unlinked.2) = (resized.ok()?.cast(), new);
        Some(unlinked.1)
    }

    /// Makes the chunks that `keep` accepts spare, and gives the others back.
    pub(crate) fn recycle(&mut self, keep: impl Fn(Layout) -> bool) {
        self.spare.set(None);
        for (start, layout) in self.chunks().filter(|&(_, layout)| !keep(layout)) {
            // SAFETY: the chunk is listed, and `&mut self` has ended its use.
            unsafe { self.remove(start, layout) };
        }
        self.chunks().for_each(|(start, layout)| poison::mark_dead(start, layout.size()));
        self.spare.set(self.newest.get());
    }

    /// Puts a spare chunk back in use.
    pub(crate) fn take_spare(&self) -> Option<NonNull<[u8]>> {
        // SAFETY: a spare chunk is listed, so its trailer is live.
        let trailer = unsafe { self.spare.get()?.read() };
        self.spare.set(trailer.older);
        Some(NonNull::slice_from_raw_parts(trailer.start, trailer.layout.size()))
    }

    /// The chunk that `block` points into.
    pub(crate) fn find(&self, block: NonNull<u8>) -> Option<NonNull<[u8]>> {
        self.chunks()
            .map(|(start, layout)| NonNull::slice_from_raw_parts(start, layout.size()))
            .find(|&run| spans(run, block))
    }

    /// Each trailer is copied before its chunk is yielded, so that chunk may be removed.
    fn chunks(&self) -> impl Iterator<Item = (NonNull<u8>, Layout)> {
        let mut next = self.newest.get();
        iter::from_fn(move || {
            // SAFETY: a listed chunk's trailer is live.
            let trailer = unsafe { next?.read() };
            next = trailer.older;
            Some((trailer.start, trailer.layout))
        })
    }

    /// Asserts that the links agree both ways and that the chunks add up.
    pub(crate) fn scan(&self) {
        let (mut newer, mut next, mut total) = (None, self.newest.get(), 0);
        while let Some(at) = next {
            // SAFETY: a listed chunk's trailer is live.
            let trailer = unsafe { at.read() };
            let expected = trailer.start.as_ptr().wrapping_add(trailer_offset(trailer.layout));
            let is_intact = trailer.newer == newer && expected == at.as_ptr().cast();
            assert!(is_intact, "the chunk trailer at {at:p} was overwritten");
            total += trailer_offset(trailer.layout) + size_of::<Trailer>();
            (newer, next) = (next, trailer.older);
        }
        assert_eq!(total, self.reserved(), "the chunks do not add up");
    }

    /// # Safety
    /// The backing allocated `start` with `with_trailer(layout)`, and it is not listed.
    unsafe fn link(&self, start: NonNull<u8>, layout: Layout) {
        expose(start);
        let offset = trailer_offset(layout);
        // SAFETY: the trailer lies at that offset, and the listed ones are live.
        unsafe {
            let trailer = start.add(offset).cast();
            let older = self.newest.replace(Some(trailer));
            trailer.write(Trailer { newer: None, older, start, layout });
            if let Some(older) = older {
                (*older.as_ptr()).newer = Some(trailer);
            }
        }
        self.reserved.set(self.reserved() + offset + size_of::<Trailer>());
    }

    /// Returns the backing's own pointer and layout.
    ///
    /// # Safety
    /// The chunk is in this list with `layout`, and is not spare.
    unsafe fn unlink(&self, chunk: NonNull<u8>, layout: Layout) -> (NonNull<u8>, Layout) {
        // SAFETY: the listed trailers are live, and `with_trailer` accepted this layout before.
        unsafe {
            let trailer = widen(chunk).add(trailer_offset(layout)).cast::<Trailer>().read();
            match trailer.newer {
                Some(newer) => (*newer.as_ptr()).older = trailer.older,
                None => self.newest.set(trailer.older),
            }
            if let Some(older) = trailer.older {
                (*older.as_ptr()).newer = trailer.newer;
            }
            let whole = with_trailer(trailer.layout).unwrap_unchecked();
            self.reserved.set(self.reserved() - whole.size());
            (trailer.start, whole)
        }
    }
}

impl<A: Allocator> Drop for ChunkList<A> {
    fn drop(&mut self) {
        self.recycle(|_| false);
    }
}
