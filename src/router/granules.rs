//! Bitmaps with one bit for each granule of a chunk. Positions are byte offsets.
#![forbid(unsafe_code)]

use core::ops::Range;

use super::node::GRANULE;

/// The bytes that one word covers.
pub(super) const PER_WORD: usize = 64 * GRANULE;

#[inline]
pub(super) fn contains(map: &[u64], offset: usize) -> bool {
    map[offset / PER_WORD] >> (offset / GRANULE % 64) & 1 != 0
}

/// Sets the bits of a range that is not empty.
#[inline]
pub(super) fn fill(map: &mut [u64], range: Range<usize>) {
    let (first, last) = (range.start / GRANULE, range.end / GRANULE - 1);
    let (from_first, to_last) = (u64::MAX << (first % 64), u64::MAX >> (63 - last % 64));
    match &mut map[first / 64..=last / 64] {
        [only] => *only |= from_first & to_last,
        [front, middle @ .., back] => {
            *front |= from_first;
            middle.fill(u64::MAX);
            *back |= to_last;
        }
        [] => {}
    }
}

/// Flips the bits at both ends of a range. Where disjoint ranges touch, their ends cancel, so the
/// bits left set are the edges of the merged ranges.
#[inline]
pub(super) fn flip_edges(map: &mut [u64], range: Range<usize>) {
    for offset in [range.start, range.end] {
        map[offset / PER_WORD] ^= 1 << (offset / GRANULE % 64);
    }
}

/// Calls `f` with each merged range of a map of edges, from the highest down.
#[inline]
pub(super) fn for_each_between_edges(map: &[u64], mut f: impl FnMut(Range<usize>)) {
    let mut end = None;
    for (index, &word) in map.iter().enumerate().rev() {
        let mut edges = word;
        while edges != 0 {
            let bit = edges.ilog2() as usize;
            edges ^= 1 << bit;
            let offset = index * PER_WORD + bit * GRANULE;
            match end.take() {
                Some(end) => f(offset..end),
                None => end = Some(offset),
            }
        }
    }
}
