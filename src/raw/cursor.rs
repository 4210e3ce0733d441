//! Cursor arithmetic on plain integers.
//!
//! Positions are addresses, or offsets from a base that is at least as aligned as any request.
#![forbid(unsafe_code)]

use core::alloc::Layout;

/// The bytes from `at` up to the next multiple of `align`, a power of two.
#[inline(always)]
pub(crate) const fn padding(at: usize, align: usize) -> usize {
    at.wrapping_neg() & (align - 1)
}

/// Whether `at` is a multiple of `align`, a power of two.
#[inline(always)]
pub(crate) const fn is_aligned(at: usize, align: usize) -> bool {
    at & (align - 1) == 0
}

/// The first multiple of `align` at or above `at`, if there is one.
#[inline(always)]
pub(crate) const fn align_up(at: usize, align: usize) -> Option<usize> {
    at.checked_add(padding(at, align))
}

/// The last multiple of `align` at or below `at`.
#[inline(always)]
pub(crate) const fn align_down(at: usize, align: usize) -> usize {
    at & !(align - 1)
}

/// Where the lowest block of `layout` in `cursor..limit` starts. Needs `cursor <= limit`.
#[inline(always)]
#[cfg(any(test, all(feature = "std", any(unix, windows))))]
pub(crate) const fn fit_up(cursor: usize, limit: usize, layout: Layout) -> Option<usize> {
    let padding = padding(cursor, layout.align());
    // A layout's size plus less than its alignment is at most `isize::MAX`.
    if padding + layout.size() <= limit - cursor { Some(cursor + padding) } else { None }
}

/// `fit_up` for inclusive bounds: `last` is the last byte taken and `limit` the last on offer.
/// Gives the block's last byte. Needs `last <= limit`. This form aligns in one instruction.
#[inline(always)]
pub(crate) const fn bump(last: usize, limit: usize, layout: Layout) -> Option<usize> {
    let new = (last | (layout.align() - 1)).wrapping_add(layout.size());
    // The step is a size plus less than its alignment, so it is exact even if the sum wrapped.
    if new.wrapping_sub(last) <= limit - last { Some(new) } else { None }
}

/// The bytes that hold `layout` wherever they start, given a start aligned to `base_align`.
#[inline(always)]
pub(crate) const fn worst_case(layout: Layout, base_align: usize) -> usize {
    // As in `fit_up`, the sum is at most `isize::MAX`.
    layout.size() + layout.align().saturating_sub(base_align)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fits_agree_with_a_search_at_both_ends_of_the_address_space() {
        for base in [0, usize::MAX - 40] {
            for (low, high) in (0..=40).flat_map(|low| (low..=40).map(move |high| (low, high))) {
                let (low, high) = (base + low, base + high);
                for (size, align) in [(0, 1), (1, 1), (3, 4), (8, 8), (17, 16), (1, 64)] {
                    let layout = Layout::from_size_align(size, align).unwrap();
                    let starts = (low..=high).filter(|at| at % align == 0 && size <= high - at);
                    assert_eq!(fit_up(low, high, layout), starts.clone().min());
                    if low > 0 && size > 0 {
                        let last = starts.clone().min().map(|start| start + size - 1);
                        assert_eq!(bump(low - 1, high - 1, layout), last);
                    }
                }
            }
        }
    }
}
