//! How many empty chunks keep their pages.
//!
//! Work that comes in bursts would give pages to the OS only to ask for them again, so the limit
//! rises by whatever had to be asked for again. A burst too large to keep puts it back.
#![forbid(unsafe_code)]

use core::sync::atomic::AtomicUsize;
use core::sync::atomic::Ordering::Relaxed;

use super::chunk::Class;

const fn chunks(mebibytes: usize, class: Class) -> usize {
    (mebibytes << 20) / class.len()
}

const LEAST: usize = chunks(20, Class::Full);
const MOST: usize = chunks(64, Class::Full);

/// The limit for full chunks. Races on these two only blur a heuristic.
static LIMIT: AtomicUsize = AtomicUsize::new(LEAST);
/// Full chunks given to the OS and not asked for again.
static COOLED: AtomicUsize = AtomicUsize::new(0);

pub(super) fn limit(class: Class) -> usize {
    if class == Class::Full { LIMIT.load(Relaxed) } else { chunks(2, class) }
}

pub(super) fn note_cooled(class: Class, count: usize) {
    if class == Class::Full && COOLED.fetch_add(count, Relaxed) > MOST {
        COOLED.store(MOST + 1, Relaxed);
        LIMIT.store(LEAST, Relaxed);
    }
}

pub(super) fn note_warmed(class: Class, count: usize) {
    let again = COOLED.load(Relaxed).min(count);
    if class == Class::Full && again != 0 {
        COOLED.store(COOLED.load(Relaxed).saturating_sub(again), Relaxed);
        LIMIT.store(MOST.min(LIMIT.load(Relaxed) + again), Relaxed);
    }
}
