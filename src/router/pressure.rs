//! Decides when holes must be reused before more memory is taken.
//!
//! Threads keep their changes to the totals to themselves until these are large, so that they do
//! not share a cache line for every chunk.

use core::cell::Cell;
use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicI64, AtomicUsize};

use super::thread_exit;
use crate::raw::notice::{self, Notice};

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
/// Dead bytes in pinned chunks that are tolerated however little is live.
const FREE_WASTE: usize = 5 * MIB;
/// With more than this in chunks that lanes are filling, a lane stays small where it can.
const CROWDED: usize = 16 * MIB;
const MOST_UNPUBLISHED: u64 = 512 * KIB as u64;
/// What each pardon lets the pinned chunks grow by.
const PARDON: usize = 512 * KIB;
/// The hardship before the first pardon. Each later one takes twice as much in all.
const FIRST_PATIENCE: usize = 16 * MIB;

#[derive(Clone, Copy)]
pub(super) enum Total {
    /// The capacity of parked and orphaned chunks.
    Pinned,
    /// The dead bytes in them.
    Waste,
    /// The capacity of the chunks that lanes are filling.
    Filling,
    /// Bytes that lanes have sent to the heap, ever.
    Spilled,
}

#[repr(align(128))]
struct Totals([AtomicI64; 4]);

static TOTALS: Totals = Totals([const { AtomicI64::new(0) }; 4]);
/// Bytes served from small holes or the heap since there was last room to spare.
static HARDSHIP: AtomicUsize = AtomicUsize::new(0);
/// While less than this is pinned there is no pressure, whatever the waste.
static PARDONED: AtomicUsize = AtomicUsize::new(0);

std::thread_local! {
    static UNPUBLISHED: [Cell<i64>; 4] = const { [const { Cell::new(0) }; 4] };
}

impl Total {
    #[inline]
    pub(super) fn add(self, bytes: usize) {
        self.change(bytes as i64);
    }

    #[inline]
    pub(super) fn subtract(self, bytes: usize) {
        self.change(-(bytes as i64));
    }

    #[inline]
    fn change(self, by: i64) {
        UNPUBLISHED.with(|unpublished| {
            let change = &unpublished[self as usize];
            change.set(change.get().wrapping_add(by));
            if change.get().unsigned_abs() > MOST_UNPUBLISHED || !thread_exit::is_armed() {
                TOTALS.0[self as usize].fetch_add(change.take(), Relaxed);
            }
        });
    }

    #[inline]
    pub(super) fn get(self) -> u64 {
        let own = UNPUBLISHED.with(|unpublished| unpublished[self as usize].get());
        TOTALS.0[self as usize].load(Relaxed).wrapping_add(own).max(0) as u64
    }

    fn bytes(self) -> usize {
        self.get() as usize
    }
}

pub(super) fn publish() {
    UNPUBLISHED.with(|unpublished| {
        for (total, change) in TOTALS.0.iter().zip(unpublished) {
            total.fetch_add(change.take(), Relaxed);
        }
    });
}

/// Live bytes in pinned chunks.
pub(super) fn live() -> usize {
    Total::Pinned.bytes().saturating_sub(Total::Waste.bytes())
}

pub(super) fn is_crowded() -> bool {
    Total::Filling.bytes() > CROWDED
}

/// Whether holes must be used before fresh chunks.
pub(super) fn is_high() -> bool {
    let (pinned, waste) = (Total::Pinned.bytes(), Total::Waste.bytes());
    let budget = FREE_WASTE + live() / 16 * 5;
    if waste <= budget / 2 && HARDSHIP.load(Relaxed) != 0 {
        HARDSHIP.store(0, Relaxed);
        PARDONED.store(0, Relaxed);
    }
    if waste <= budget {
        return false;
    }
    // A pardon shrinks with the memory that it was for.
    let pardoned = PARDONED.load(Relaxed);
    if pardoned > pinned + FREE_WASTE {
        PARDONED.store(pinned + FREE_WASTE, Relaxed);
    }
    pinned >= pardoned
}

/// Whether holes must be used before the heap, however poor they are. Otherwise data that is
/// replaced at random would move to the heap and leave its chunks pinned, doubling the memory.
pub(super) fn is_severe() -> bool {
    Total::Waste.bytes() > FREE_WASTE + 2 * MIB + live() / 16 * 7
}

/// Notes that survivors have made `bytes` slow to serve.
///
/// Their waste may stay for good while the work turns clean, and only fresh chunks can show that
/// it has. So now and then the waste is pardoned, with a little room on top. Clean work reuses that
/// room and never comes back here. Hostile work pins it, which costs one pardon for each doubling
/// of the work's length.
pub(super) fn note_hardship(bytes: usize) {
    let before = HARDSHIP.fetch_add(bytes, Relaxed);
    let pardons = |hardship: usize| (hardship / FIRST_PATIENCE).checked_ilog2();
    let is_pardon = pardons(before) != pardons(before.wrapping_add(bytes));
    if is_pardon {
        PARDONED.store(Total::Pinned.bytes() + PARDON, Relaxed);
    }
    if is_pardon || before == 0 {
        notice::defer(Notice { emit: warn, figures: [Total::Pinned.bytes(), live(), 0, 0, 0, 0] });
    }
}

fn warn(&[pinned_bytes, live_bytes, ..]: &[usize; 6]) {
    tracing::warn!(
        target: "tacit_alloc",
        pinned_bytes,
        live_bytes,
        "long-lived blocks are scattered through arena memory, which slows allocation; \
         make values that outlive their scope under `context::outer` or `Heap`"
    );
}
