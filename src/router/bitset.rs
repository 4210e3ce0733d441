//! A lock-free set of chunk numbers.
//!
//! Clearing a member's bit is what makes a thread its holder, so each member is taken once.

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{AtomicIsize, AtomicU32, AtomicUsize};

/// Members per word.
pub(super) const WORD: usize = 32;

/// The members that `bits` stand for in a word.
pub(super) fn members(word: usize, mut bits: u32) -> impl Iterator<Item = usize> {
    core::iter::from_fn(move || {
        let bit = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(word * WORD + bit)
    })
}

#[derive(Debug)]
#[repr(C, align(64))]
pub(super) struct Bitset<const WORDS: usize> {
    /// Trails the bits, so it may be off by the operations in flight, and even negative.
    pub(super) len: AtomicIsize,
    /// The word at which a search starts. Low members go first, so high words can empty.
    pub(super) first: AtomicUsize,
    /// No word from here on has had a member.
    pub(super) end: AtomicUsize,
    pub(super) words: [AtomicU32; WORDS],
}

impl<const WORDS: usize> Bitset<WORDS> {
    pub(super) fn len(&self) -> usize {
        self.len.load(Relaxed).max(0) as usize
    }

    pub(super) fn end(&self) -> usize {
        self.end.load(Relaxed)
    }

    pub(super) fn word(&self, word: usize) -> u32 {
        self.words[word].load(Acquire)
    }

    pub(super) fn insert(&self, member: usize) {
        self.insert_all(member / WORD, 1 << (member % WORD));
    }

    pub(super) fn insert_all(&self, word: usize, bits: u32) {
        if word >= self.end() {
            self.end.fetch_max(word + 1, Relaxed);
        }
        self.words[word].fetch_or(bits, Release);
        self.len.fetch_add(bits.count_ones() as isize, Relaxed);
        if word < self.first.load(Relaxed) {
            self.first.store(word, Relaxed);
        }
    }

    pub(super) fn remove(&self, member: usize) -> bool {
        self.remove_all(member / WORD, 1 << (member % WORD)) != 0
    }

    /// Removes `bits` from a word, and gives those that were in it.
    pub(super) fn remove_all(&self, word: usize, bits: u32) -> u32 {
        let removed = self.words[word].fetch_and(!bits, Acquire) & bits;
        self.len.fetch_sub(removed.count_ones() as isize, Relaxed);
        removed
    }

    /// Every word in use, from `start` round to just before it.
    pub(super) fn words_from(&self, start: usize) -> impl Iterator<Item = usize> {
        let end = if self.len() == 0 { 0 } else { self.end() };
        (start..end).chain(0..start.min(end))
    }

    pub(super) fn take(&self) -> Option<usize> {
        let first = self.first.load(Relaxed);
        for word in self.words_from(first) {
            while let bits @ 1.. = self.word(word) {
                let member = word * WORD + bits.trailing_zeros() as usize;
                if self.remove(member) {
                    if word != first {
                        self.first.store(word, Relaxed);
                    }
                    return Some(member);
                }
            }
        }
        None
    }

    /// Takes all the members of a full word, if there is one, and gives the word.
    pub(super) fn take_full_word(&self, mut among: impl Iterator<Item = usize>) -> Option<usize> {
        let word = among.find(|&word| {
            self.word(word) == u32::MAX
                && self.words[word].compare_exchange(u32::MAX, 0, Acquire, Relaxed).is_ok()
        })?;
        self.len.fetch_sub(WORD as isize, Relaxed);
        Some(word)
    }
}
