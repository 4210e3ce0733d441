//! Chunks that a lane holds for its whole life, so that using them calls neither heap nor OS.

use allocator_api2::vec::Vec;

use super::chunk::{Class, Held};
use super::observers::bookkeeping;
use super::region::{MOST_SPANS, STRIDE};
use super::{bitset, parked, pool};
use crate::Heap;
use crate::raw::poison;

/// The most filled chunks that one search looks at.
const LOOK_AT: usize = 256;
/// No system has smaller pages.
const PAGE: usize = 4096;

/// The lane has the chunk that it is filling. Both lists have room for all the others.
#[derive(Debug)]
pub(super) struct Capacity {
    empty: Vec<Held, Heap>,
    filled: Vec<Held, Heap>,
    /// The filled chunk at which the next search starts.
    hand: usize,
    len: usize,
    most: usize,
}

impl Capacity {
    /// Has no chunks yet, and will take enough for `bytes`.
    pub(super) const fn new(bytes: usize) -> Self {
        // One more makes up for the ends of chunks, which a request may not fit.
        let most = bytes.div_ceil(Class::Full.capacity()) + (bytes > STRIDE / 2) as usize;
        Self { empty: Vec::new_in(Heap), filled: Vec::new_in(Heap), hand: 0, len: 0, most }
    }

    /// Takes all its chunks now, and makes their pages resident.
    pub(super) fn fill(&mut self) -> bool {
        if self.most > MOST_SPANS * bitset::WORD {
            return false;
        }
        while let Some(chunk) = self.grow() {
            self.empty.push(chunk);
        }
        for chunk in self.empty.iter().take_while(|_| self.len == self.most) {
            for offset in (0..STRIDE).step_by(PAGE) {
                poison::mark_live(chunk.at(offset), 1);
                // SAFETY: the chunk is held and empty, and its last page starts within its capacity.
                unsafe { chunk.at(offset).write_volatile(0) };
            }
        }
        self.len == self.most
    }

    fn grow(&mut self) -> Option<Held> {
        if self.len == self.most {
            return None;
        }
        for list in [&mut self.empty, &mut self.filled] {
            bookkeeping(|| list.try_reserve(self.len + 1 - list.len())).ok()?;
        }
        pool::take(Class::Full).inspect(|_| self.len += 1)
    }

    #[inline]
    pub(super) fn is_none(&self) -> bool {
        self.most == 0
    }

    /// An empty chunk, or else the one whose holes promise most.
    pub(super) fn take(&mut self, size: usize) -> Option<Held> {
        if let Some(chunk) = self.empty.pop() {
            return Some(chunk);
        }
        let len = self.filled.len();
        let mut best = None;
        for _ in 0..len.min(LOOK_AT) {
            self.hand = (self.hand + 1) % len;
            let (chunk, state) = (&self.filled[self.hand], self.filled[self.hand].state());
            if state.is_all_dead() {
                return Some(self.filled.swap_remove(self.hand));
            }
            best = best.max(parked::promise(**chunk, state, size).map(|share| (share, self.hand)));
        }
        self.grow().or_else(|| best.map(|(_, index)| self.filled.swap_remove(index)))
    }

    /// Takes back a chunk whose every byte is live or on its dead list.
    pub(super) fn put_filled(&mut self, chunk: Held) {
        self.filled.push(chunk);
    }

    /// Sets aside the chunks that have died, and shows the others to `visit`.
    pub(super) fn reclaim(&mut self, mut visit: impl FnMut(&mut Held)) {
        for index in (0..self.filled.len()).rev() {
            if self.filled[index].state().is_all_dead() {
                self.empty.push(self.filled.swap_remove(index));
            } else {
                visit(&mut self.filled[index]);
            }
        }
    }
}

impl Drop for Capacity {
    fn drop(&mut self) {
        // SAFETY: an empty chunk is all dead, and a filled one has no room to hand out.
        unsafe {
            self.empty.drain(..).for_each(|chunk| pool::give(chunk));
            self.filled.drain(..).for_each(|chunk| parked::orphan(chunk));
        }
    }
}
