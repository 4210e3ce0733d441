//! Sends a lane's requests to the heap while its holes are too small to be worth the time.

use core::cell::Cell;

use super::pressure;
use super::tenancy::SweepOutcome;

/// The bytes between looks at the pressure, and the length of the first stay on the heap.
const STEP: usize = 64 * 1024;
/// Each further stay in a row is twice as long, up to this many doublings.
const MOST_DOUBLINGS: u8 = 8;

#[derive(Debug)]
pub(super) struct Fallback {
    bytes_left: Cell<usize>,
    doublings: Cell<u8>,
}

fn is_called_for() -> bool {
    pressure::is_high() && !pressure::is_severe()
}

impl Fallback {
    pub(super) const fn new() -> Self {
        Self { bytes_left: Cell::new(0), doublings: Cell::new(0) }
    }

    /// Whether the heap is to serve a request of `size` bytes.
    #[inline]
    pub(super) fn takes(&self, size: usize) -> bool {
        let before = self.bytes_left.get();
        if before == 0 {
            return false;
        }
        let after = before.saturating_sub(size);
        self.bytes_left.set(after);
        if before / STEP != after / STEP {
            self.review();
        }
        true
    }

    #[cold]
    fn review(&self) {
        pressure::note_hardship(STEP);
        if !is_called_for() {
            self.end();
        }
    }

    /// Learns how a sweep turned out, and says whether a stay on the heap has begun.
    pub(super) fn follows(&self, sweep: SweepOutcome) -> bool {
        if sweep.has_paid {
            self.doublings.set(self.doublings.get() / 2);
        } else if pressure::is_high() {
            pressure::note_hardship(sweep.bytes);
            if is_called_for() {
                self.bytes_left.set(STEP << self.doublings.get());
                self.doublings.set(MOST_DOUBLINGS.min(self.doublings.get() + 1));
            }
        }
        self.bytes_left.get() != 0
    }

    pub(super) fn end(&self) {
        self.bytes_left.set(0);
    }
}
