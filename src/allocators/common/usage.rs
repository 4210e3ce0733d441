//! Bytes in use and their peak, for one subtraction per request.

use core::cell::Cell;

use crate::Stats;

/// `used = peak - headroom`, so the peak is touched only when it rises.
pub(crate) struct Usage {
    headroom: Cell<usize>,
    peak: Cell<usize>,
}

impl Usage {
    pub(crate) const fn new() -> Self {
        Self { headroom: Cell::new(0), peak: Cell::new(0) }
    }

    #[inline(always)]
    pub(crate) fn add(&self, bytes: usize) {
        let (headroom, is_new_peak) = self.headroom.get().overflowing_sub(bytes);
        self.headroom.set(headroom);
        if is_new_peak {
            core::hint::cold_path();
            self.peak.set(self.peak.get().wrapping_sub(self.headroom.replace(0)));
        }
    }

    #[inline(always)]
    pub(crate) fn remove(&self, bytes: usize) {
        self.headroom.set(self.headroom.get() + bytes);
    }

    pub(crate) fn used(&self) -> usize {
        self.peak.get() - self.headroom.get()
    }

    pub(crate) fn clear(&self) {
        self.headroom.set(self.peak.get());
    }

    pub(crate) fn stats(&self, reserved: usize) -> Stats {
        Stats { used: self.used(), reserved, peak: self.peak.get() }
    }
}
