//! The workloads on gc-arena, paying its debt after every step.

use gc_arena::arena::Root;
use gc_arena::barrier::unlock;
use gc_arena::lock::{GcLock, Lock};
use gc_arena::metrics::Pacing;
use gc_arena::{Arena, Collect, Gc, Mutation, Rootable};

use crate::work::{BATCH, Memory, WINDOW};

#[derive(Collect)]
#[collect(no_drop)]
struct Tree<'gc>(Option<(Gc<'gc, Tree<'gc>>, Gc<'gc, Tree<'gc>>)>);

fn tree<'gc>(m: &Mutation<'gc>, depth: u32) -> Gc<'gc, Tree<'gc>> {
    Gc::new(m, Tree((depth > 0).then(|| (tree(m, depth - 1), tree(m, depth - 1)))))
}

fn count(tree: &Tree) -> u64 {
    1 + tree.0.as_ref().map_or(0, |(left, right)| count(left) + count(right))
}

#[derive(Collect)]
#[collect(no_drop)]
struct Link<'gc> {
    value: u64,
    next: Lock<Option<Gc<'gc, Link<'gc>>>>,
}

/// Incremental, as by default, or stopping the world.
pub struct GcArena<const STOPS: bool>;

impl<const STOPS: bool> GcArena<STOPS> {
    fn arena<R>(root: impl for<'gc> FnOnce(&'gc Mutation<'gc>) -> Root<'gc, R>) -> Arena<R>
    where
        R: for<'gc> Rootable<'gc, Root: Sized>,
    {
        let arena = Arena::new(root);
        arena.metrics().set_pacing(if STOPS { Pacing::STOP_THE_WORLD } else { Pacing::DEFAULT });
        arena
    }
}

impl<const STOPS: bool> Memory for GcArena<STOPS> {
    fn trees(kept: u32, depths: impl Iterator<Item = u32>) -> u64 {
        let mut arena = Self::arena::<Rootable![Option<Gc<'_, Tree<'_>>>]>(|_| None);
        let mut sum = arena.mutate(|m, _| count(&tree(m, kept + 1)));
        arena.collect_debt();
        arena.mutate_root(|m, root| *root = Some(tree(m, kept)));
        for depth in depths {
            arena.collect_debt();
            sum += arena.mutate(|m, _| count(&tree(m, depth)));
        }
        sum + arena.mutate(|_, kept| count(&kept.unwrap()))
    }

    fn updates(records: usize, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let mut arena = Self::arena::<Rootable![Vec<GcLock<'_, Gc<'_, u64>>>]>(|m| {
            (0..records).map(|_| Gc::new(m, Lock::new(Gc::new(m, 0)))).collect()
        });
        let mut sum = 0;
        for batch in batches {
            arena.collect_debt();
            arena.mutate(|m, table| {
                for index in batch {
                    let count = *table[index].get() + 1;
                    table[index].set(m, Gc::new(m, count));
                    sum += count;
                }
            });
        }
        sum
    }

    fn rings(lengths: impl Iterator<Item = u64>) -> Option<u64> {
        let mut arena = Self::arena::<Rootable![()]>(|_| ());
        let ring = |len| {
            arena.collect_debt();
            arena.mutate(|m, _| {
                let link = |value, next| Gc::new(m, Link { value, next: Lock::new(next) });
                let first = link(0, None);
                let last = (1..len).fold(first, |next, value| link(value, Some(next)));
                unlock!(Gc::write(m, first), Link, next).set(Some(last));
                (0..len).fold((0, first), |(sum, at), _| (sum + at.value, at.next.get().unwrap())).0
            })
        };
        Some(lengths.map(ring).sum())
    }

    fn strings(text: &str, batches: impl Iterator<Item = [usize; BATCH]>) -> u64 {
        let mut arena = Self::arena::<Rootable![Vec<Gc<'_, String>>]>(|m| {
            (0..WINDOW).map(|_| Gc::new(m, String::new())).collect()
        });
        let mut sum = 0;
        for batch in batches {
            arena.collect_debt();
            arena.mutate_root(|m, window| {
                for index in batch {
                    sum += window[index].len() as u64;
                    window[index] = Gc::new(m, text.to_owned());
                }
            });
        }
        sum
    }
}
