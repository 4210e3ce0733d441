//! Empty chunks: a few in each thread's cache, a bounded number warm, and the rest with no pages.
//!
//! There is no lock, so a thread that is suspended, or missing after a `fork`, blocks nobody.

use core::cell::Cell;

use super::bitset::{WORD, members};
use super::chunk::{Chunk, Class, Held};
use super::region::{self, ChunkSet};
use super::{pressure, retention, thread_exit};

/// Chunks of each class in a thread's cache.
const CACHED: usize = 16;
/// From this much live data on, pages are taken a span at a time, which costs far less per byte.
const BULK: usize = 8 << 20;

static WARM: [ChunkSet; 3] = [const { ChunkSet::new() }; 3];
static COLD: ChunkSet = ChunkSet::new();
/// Every chunk that has been opened.
static OPEN: ChunkSet = ChunkSet::new();

struct Cache {
    len: Cell<usize>,
    numbers: [Cell<u32>; CACHED],
}

std::thread_local! {
    static CACHES: [Cache; 3] = const {
        [const { Cache { len: Cell::new(0), numbers: [const { Cell::new(0) }; CACHED] } }; 3]
    };
}

/// A chunk that is all dead, unless address space or memory has run out.
pub(super) fn take(class: Class) -> Option<Held> {
    let number = take_cached(class)
        .or_else(|| WARM[class as usize].take())
        .or_else(|| take_span(class))
        .or_else(|| take_cold(class))
        .or_else(|| {
            Class::ALL
                .into_iter()
                .find_map(|any| take_cached(any).or_else(|| WARM[any as usize].take()))
        })?;
    // SAFETY: the pool has only open chunks with nothing live, and this one has just left it.
    unsafe {
        let mut chunk = Held::from_pool(Chunk::numbered(number));
        chunk.declare_empty(class);
        Some(chunk)
    }
}

/// # Safety
/// The chunk is all dead.
pub(super) unsafe fn give(chunk: Held) {
    let class = chunk.class();
    let is_cached = thread_exit::is_armed()
        && CACHES.with(|caches| {
            let cache = &caches[class as usize];
            let Some(slot) = cache.numbers.get(cache.len.get()) else { return false };
            slot.set(chunk.number() as u32);
            cache.len.set(cache.len.get() + 1);
            true
        });
    if !is_cached {
        make_warm(chunk.number(), class);
    }
}

fn take_cached(class: Class) -> Option<usize> {
    CACHES.with(|caches| {
        let cache = &caches[class as usize];
        cache.len.set(cache.len.get().checked_sub(1)?);
        Some(cache.numbers[cache.len.get()].get() as usize)
    })
}

pub(super) fn empty_thread_cache() {
    for class in Class::ALL {
        while let Some(number) = take_cached(class) {
            make_warm(number, class);
        }
    }
}

fn make_warm(number: usize, class: Class) {
    let warm = &WARM[class as usize];
    warm.insert(number);
    while warm.len() > retention::limit(class) {
        let count @ 1.. = cool_some(warm) else { break };
        retention::note_cooled(class, count);
    }
}

/// Gives the OS a whole span if there is one, which keeps huge pages whole, or else part of one.
/// Says how many chunks that was.
#[cold]
fn cool_some(warm: &ChunkSet) -> usize {
    let highest_first = || (0..warm.end()).rev();
    let whole = warm.take_full_word(highest_first()).map(|span| (span, u32::MAX));
    let part = || {
        highest_first()
            .find(|&span| warm.word(span) != 0)
            .map(|span| (span, warm.remove_all(span, u32::MAX)))
    };
    let Some((span, bits)) = whole.or_else(part) else { return 0 };
    let mut rest = u64::from(bits);
    while rest != 0 {
        let first = rest.trailing_zeros() as usize;
        let end = first + (rest >> first).trailing_ones() as usize;
        // SAFETY: these chunks were warm, so empty, and this thread has taken them.
        unsafe { region::discard(span * WORD + first..span * WORD + end) };
        rest &= u64::MAX << end;
    }
    COLD.insert_all(span, bits);
    bits.count_ones() as usize
}

/// Makes a whole span resident, takes its first chunk and leaves the others warm.
#[cold]
fn take_span(class: Class) -> Option<usize> {
    if class != Class::Full || pressure::live() < BULK {
        return None;
    }
    let span = COLD.take_full_word(COLD.words_from(0)).or_else(|| {
        // Left alone, the cold chunks of spans in use would never be used again.
        (COLD.len() < 4 * WORD).then(open_span)??;
        COLD.take_full_word((0..COLD.end()).rev())
    })?;
    // SAFETY: this thread has taken all its chunks.
    unsafe { region::populate(span) };
    WARM[Class::Full as usize].insert_all(span, u32::MAX << 1);
    retention::note_warmed(class, WORD);
    Some(span * WORD)
}

#[cold]
fn take_cold(class: Class) -> Option<usize> {
    retention::note_warmed(class, 1);
    loop {
        match COLD.take() {
            None => open_span()?,
            number => return number,
        }
    }
}

fn open_span() -> Option<()> {
    let (span, bits) = region::open_span()?;
    OPEN.insert_all(span, bits);
    COLD.insert_all(span, bits);
    Some(())
}

/// Every chunk that may have pages, whoever has it.
pub(super) fn resident_chunks() -> impl Iterator<Item = Chunk> {
    let numbers =
        (0..OPEN.end()).flat_map(|span| members(span, OPEN.word(span) & !COLD.word(span)));
    // SAFETY: they are open.
    numbers.map(|number| unsafe { Chunk::numbered(number) })
}
