//! The chunk protocol under loom, which runs the shipped source through its interleavings.
//!
//! A loom cell stands for each block's memory, so loom fails any access that the protocol's
//! orderings do not place after the last one.

#[allow(dead_code)]
#[path = "../src/router/bitset.rs"]
mod bitset;
#[allow(dead_code)]
#[path = "../src/router/state.rs"]
mod state;

use std::sync::Arc;

use bitset::{Bitset, WORD};
use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicIsize, AtomicU32, AtomicU64, AtomicUsize};
use loom::thread::{self, JoinHandle};
use state::{Phase, SharedState, Spliced, State};

const BLOCK: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Content {
    Data,
    Node { next: Option<usize> },
}

/// Blocks are named by their numbers.
struct Chunk {
    state: SharedState,
    blocks: Vec<UnsafeCell<Content>>,
    /// Stands for what only the holder may touch.
    tally: UnsafeCell<usize>,
}

// SAFETY: loom checks every access to the cells.
unsafe impl Sync for Chunk {}

impl Chunk {
    /// A held chunk whose blocks are all live.
    fn new(blocks: usize) -> Arc<Self> {
        let blocks = (0..blocks).map(|_| UnsafeCell::new(Content::Data)).collect();
        let chunk = Self { state: SharedState::default(), blocks, tally: UnsafeCell::new(0) };
        chunk.refill();
        Arc::new(chunk)
    }

    fn write(&self, block: usize, content: Content) {
        // SAFETY: loom checks the access.
        self.blocks[block].with_mut(|cell| unsafe { *cell = content });
    }

    fn act_as_holder(&self) {
        // SAFETY: loom checks the access.
        self.tally.with_mut(|tally| unsafe { *tally += 1 });
    }

    /// Starts afresh and hands every block out.
    fn refill(&self) {
        self.act_as_holder();
        self.state.restart(self.blocks.len() * BLOCK, 0);
        (0..self.blocks.len()).for_each(|block| self.write(block, Content::Data));
    }

    fn park(&self, phase: Phase) -> Option<State> {
        self.act_as_holder();
        self.state.park(phase)
    }

    /// Frees the blocks as one batch.
    fn free(&self, batch: &[usize]) -> Spliced {
        for pair in batch.windows(2) {
            self.write(pair[0], Content::Node { next: Some(pair[1] * BLOCK) });
        }
        let link_tail = |next| self.write(batch[batch.len() - 1], Content::Node { next });
        self.state.splice(batch[0] * BLOCK, batch.len() * BLOCK, link_tail)
    }

    /// The dead list of `state`, checked against its count of bytes.
    fn dead_list(&self, state: State) -> Vec<usize> {
        // SAFETY: loom checks the access.
        let next = |offset: &usize| match self.blocks[offset / BLOCK].with(|cell| unsafe { *cell })
        {
            Content::Node { next } => next,
            Content::Data => panic!("a live block is on the dead list"),
        };
        let offsets = std::iter::successors(state.head(), next).take(self.blocks.len() + 1);
        let list: Vec<_> = offsets.map(|offset| offset / BLOCK).collect();
        assert_eq!(list.len() * BLOCK, state.dead());
        list
    }

    /// Takes the dead list and hands its blocks out again.
    fn sweep(&self) -> Vec<usize> {
        self.act_as_holder();
        let holes = self.dead_list(self.state.take_dead());
        holes.iter().for_each(|&block| self.write(block, Content::Data));
        holes
    }

    /// Frees the batch, and reuses the chunk if it dies of that. Says whether it did.
    fn free_and_reuse(&self, batch: &[usize]) -> bool {
        let has_died = matches!(self.free(batch), Spliced::Died(_));
        if has_died {
            assert_eq!(self.dead_list(self.state.load()).len(), self.blocks.len());
            self.refill();
        }
        has_died
    }
}

/// Two preemptions keep this to seconds. `LOOM_MAX_PREEMPTIONS` allows more.
fn check(test: impl Fn() + Send + Sync + 'static) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound.get_or_insert(2);
    model.check(test);
}

fn spawn<S: 'static, R: 'static>(
    shared: &Arc<S>,
    f: impl FnOnce(&S) -> R + 'static,
) -> JoinHandle<R> {
    let shared = Arc::clone(shared);
    thread::spawn(move || f(&shared))
}

fn join<R, const N: usize>(threads: [JoinHandle<R>; N]) -> [R; N] {
    threads.map(|thread| thread.join().unwrap())
}

fn sorted(lists: impl IntoIterator<Item = Vec<usize>>) -> Vec<usize> {
    let mut all: Vec<_> = lists.into_iter().flatten().collect();
    all.sort();
    all
}

#[test]
fn parking_against_the_last_frees_leaves_one_holder() {
    check(|| {
        let chunk = Chunk::new(3);
        let frees = [&[0, 1][..], &[2]].map(|batch| spawn(&chunk, |it| it.free_and_reuse(batch)));
        let is_kept = chunk.park(Phase::Parked).is_none();
        if is_kept {
            chunk.refill();
        }
        let holders = join(frees).into_iter().chain([is_kept]).filter(|&holds| holds);
        assert_eq!(holders.count(), 1);
        assert_eq!((chunk.state.load().phase(), chunk.state.load().dead()), (Phase::Held, 0));
    });
}

#[test]
fn a_sweep_against_frees_sees_each_block_once() {
    check(|| {
        let chunk = Chunk::new(4);
        let frees = [&[3, 0][..], &[2]].map(|batch| spawn(&chunk, |it| it.free(batch)));
        let swept = [chunk.sweep(), chunk.sweep()];
        assert_eq!(join(frees), [Spliced::Held; 2]);
        assert_eq!(sorted(swept.into_iter().chain([chunk.sweep()])), [0, 2, 3]);
    });
}

#[test]
fn a_claim_against_the_last_frees_leaves_one_holder() {
    check(|| {
        let chunk = Chunk::new(2);
        let frees = [0, 1].map(|block| spawn(&chunk, move |it| it.free_and_reuse(&[block])));
        let claimed = match chunk.park(Phase::Parked) {
            Some(ticket) => chunk.state.claim(ticket).map(|_| chunk.sweep()),
            None => Some(chunk.sweep()),
        };
        let deaths = join(frees).into_iter().filter(|&has_died| has_died).count();
        assert_eq!(deaths, usize::from(claimed.is_none()));
        if let Some(swept) = claimed {
            assert_eq!(sorted([swept, chunk.sweep()]), [0, 1]);
        }
    });
}

#[test]
fn an_orphan_is_adopted_once() {
    let adopt = |chunk: &Chunk| {
        let seen = Some(chunk.state.load()).filter(|seen| seen.phase() == Phase::Orphaned)?;
        chunk.state.claim(seen).map(|_| chunk.sweep())
    };
    check(move || {
        let chunk = Chunk::new(3);
        let rivals = [spawn(&chunk, adopt), spawn(&chunk, move |it| (it.free(&[1]), adopt(it)).1)];
        chunk.free(&[0]);
        chunk.park(Phase::Orphaned).unwrap();
        let adopted: Vec<_> = join(rivals).into_iter().chain([adopt(&chunk)]).flatten().collect();
        assert_eq!(adopted.len(), 1);
        assert_eq!(sorted(adopted.into_iter().chain([chunk.sweep()])), [0, 1]);
    });
}

#[test]
fn an_orphan_that_was_adopted_and_left_again_may_still_be_claimed() {
    let visit =
        |chunk: &Chunk, seen| chunk.state.claim(seen).and_then(|_| chunk.park(Phase::Orphaned));
    check(move || {
        let chunk = Chunk::new(1);
        let seen = chunk.park(Phase::Orphaned).unwrap();
        let rival = spawn(&chunk, move |it| visit(it, seen));
        let visits = [visit(&chunk, seen), rival.join().unwrap()];
        assert!(visits.contains(&Some(seen)) && chunk.state.load() == seen);
    });
}

#[test]
fn the_holder_rewinds_only_after_the_writes_of_every_free() {
    check(|| {
        let chunk = Chunk::new(2);
        let frees = [0, 1].map(|block| spawn(&chunk, move |it| it.free(&[block])));
        while !chunk.state.load().is_all_dead() {
            thread::yield_now();
        }
        chunk.refill();
        assert_eq!(join([spawn(&chunk, |it| it.free(&[1]))]), [Spliced::Held]);
        assert_eq!(join(frees), [Spliced::Held; 2]);
        assert_eq!(chunk.sweep(), [1]);
    });
}

#[test]
fn a_ticket_is_void_once_its_chunk_has_died() {
    check(|| {
        let chunk = Chunk::new(1);
        let ticket = chunk.park(Phase::Parked).unwrap();
        let next_lane =
            spawn(&chunk, |it| it.free_and_reuse(&[0]) && it.park(Phase::Parked).is_some());
        let is_claimed = chunk.state.claim(ticket).map(|_| chunk.sweep()).is_some();
        assert_eq!(join([next_lane]), [!is_claimed]);
    });
}

/// A set of chunks, and a cell for the memory of each.
struct Pool {
    set: Bitset<2>,
    memory: Vec<UnsafeCell<()>>,
}

// SAFETY: loom checks every access to the cells.
unsafe impl Sync for Pool {}

impl Pool {
    fn new() -> Arc<Self> {
        let (len, first, end, words) = Default::default();
        let memory = (0..2 * WORD).map(|_| UnsafeCell::new(())).collect();
        Arc::new(Self { set: Bitset { len, first, end, words }, memory })
    }

    fn touch(&self, member: usize) -> usize {
        self.memory[member].with_mut(|_| member)
    }

    fn give(&self, member: usize) {
        self.set.insert(self.touch(member));
    }

    fn take(&self) -> Vec<usize> {
        Vec::from_iter(self.set.take().map(|member| self.touch(member)))
    }
}

#[test]
fn each_member_of_a_set_is_taken_once_and_after_its_last_use() {
    check(|| {
        let pool = Pool::new();
        pool.give(WORD + 1);
        let takers = [(); 2].map(|()| spawn(&pool, Pool::take));
        pool.give(3);
        let taken = join(takers).into_iter().chain([pool.take(), pool.take()]);
        assert_eq!((sorted(taken), pool.set.len()), (vec![3, WORD + 1], 0));
    });
}

#[test]
fn a_member_that_left_and_came_back_is_taken_after_its_last_use() {
    check(|| {
        let pool = Pool::new();
        pool.give(3);
        let taker = spawn(&pool, Pool::take);
        pool.take().into_iter().for_each(|member| pool.give(member));
        assert_eq!(sorted([taker.join().unwrap(), pool.take()]), [3]);
    });
}

#[test]
fn a_full_word_is_taken_whole_or_not_at_all() {
    check(|| {
        let pool = Pool::new();
        pool.set.insert_all(0, u32::MAX << 1);
        let whole = spawn(&pool, |pool| match pool.set.take_full_word(0..2) {
            Some(word) => bitset::members(word, u32::MAX).map(|it| pool.touch(it)).collect(),
            None => Vec::new(),
        });
        pool.give(0);
        let single = pool.take();
        // It may come back, and fill the word again.
        single.iter().for_each(|&member| pool.give(member));
        let [whole] = join([whole]);
        let left: Vec<_> = bitset::members(0, pool.set.word(0)).collect();
        assert_eq!(pool.set.len(), left.len());
        assert_eq!(sorted([whole, left]), Vec::from_iter(0..WORD));
    });
}
