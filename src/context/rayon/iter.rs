//! The adapter for parallel iterators.
//!
//! Rayon splits the work into pieces, and runs each one without waiting. A piece has one folder
//! for each adapter in the chain, or one sequential iterator, and ours holds the context for as
//! long as it lives. That covers the closures of its neighbours too, and costs nothing per item.

use alloc::boxed::Box;
use core::pin::Pin;

use ::rayon::iter::plumbing::{
    Consumer, Folder, Producer, ProducerCallback, Reducer, UnindexedConsumer,
};
use ::rayon::iter::{IndexedParallelIterator, ParallelIterator};

use super::visit::Visit;
use super::{in_context, in_rayon};
use crate::context::{Context, capture};

/// Carries the context into a parallel iterator.
///
/// ```
/// use rayon::prelude::*;
/// use tacit_alloc::rayon::ParallelIteratorExt;
/// use tacit_alloc::{Arena, with_allocator};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// let arena = Arena::new();
/// let boxes: Vec<Box<u32>> = with_allocator!(&arena, {
///     (0..100).into_par_iter().map(Box::new).in_current_context().collect()
/// });
/// assert_eq!((*boxes[99], arena.stats().allocations), (99, 101));
/// ```
pub trait ParallelIteratorExt: ParallelIterator {
    /// Makes the chain run in the context that is current now. It stays indexed if it was.
    ///
    /// Put it last, just before `collect`, `for_each` or the like. It then covers the closures
    /// before it and those of the final call, and enters the context once for each piece of work.
    ///
    /// - `flat_map` and `flatten` start parallel iterators of their own, so an adapter after them
    ///   does not reach the closures before them. Put one before them and one on each inner
    ///   iterator, or use `flat_map_iter` and `flatten_iter`, which need nothing.
    /// - Earlier in the chain it covers what follows as well, unless a later adapter pulls items
    ///   by index, as `zip`, `enumerate` and `with_min_len` do. Then it covers the calls for each
    ///   item, but not those that start a piece or combine two, and nothing after `chunks`.
    /// - What rayon does while it splits the work is never covered: the clones of `map_with`, the
    ///   closure of `split`, and the items that `skip` passes over.
    fn in_current_context(self) -> InContext<Self> {
        InContext { base: self, context: capture() }
    }
}

impl<I: ParallelIterator> ParallelIteratorExt for I {}

/// A parallel iterator that runs in a captured context, from [`ParallelIteratorExt`].
#[derive(Clone, Debug)]
#[must_use = "iterator adapters are lazy and do nothing unless consumed"]
pub struct InContext<I> {
    base: I,
    context: Context,
}

impl<I: ParallelIterator> ParallelIterator for InContext<I> {
    type Item = I::Item;

    fn drive_unindexed<C: UnindexedConsumer<I::Item>>(self, consumer: C) -> C::Result {
        in_rayon(|| self.base.drive_unindexed(Carrier { base: consumer, context: &self.context }))
    }

    fn opt_len(&self) -> Option<usize> {
        self.base.opt_len()
    }
}

impl<I: IndexedParallelIterator> IndexedParallelIterator for InContext<I> {
    fn len(&self) -> usize {
        self.base.len()
    }

    fn drive<C: Consumer<I::Item>>(self, consumer: C) -> C::Result {
        in_rayon(|| self.base.drive(Carrier { base: consumer, context: &self.context }))
    }

    fn with_producer<C: ProducerCallback<I::Item>>(self, callback: C) -> C::Output {
        in_rayon(|| self.base.with_producer(Carrier { base: callback, context: &self.context }))
    }
}

/// Takes the context along with a part of rayon's plumbing, as that is split among threads.
struct Carrier<'a, T> {
    base: T,
    context: &'a Context,
}

impl<T> Carrier<'_, T> {
    fn piece<U>(self, start: impl FnOnce(T) -> U) -> Piece<U> {
        let visit = Visit::of(self.context).begin();
        Piece { base: start(self.base), visit }
    }
}

impl<'a, T, C: Consumer<T>> Consumer<T> for Carrier<'a, C> {
    type Folder = Piece<C::Folder>;
    type Reducer = Carrier<'a, C::Reducer>;
    type Result = C::Result;

    fn split_at(self, index: usize) -> (Self, Self, Self::Reducer) {
        let (context, (left, right, reducer)) = (self.context, self.base.split_at(index));
        let (left, right) = (Self { base: left, context }, Self { base: right, context });
        (left, right, Carrier { base: reducer, context })
    }

    fn into_folder(self) -> Self::Folder {
        self.piece(C::into_folder)
    }

    fn full(&self) -> bool {
        self.base.full()
    }
}

impl<T, C: UnindexedConsumer<T>> UnindexedConsumer<T> for Carrier<'_, C> {
    fn split_off_left(&self) -> Self {
        Self { base: self.base.split_off_left(), context: self.context }
    }

    fn to_reducer(&self) -> Self::Reducer {
        Carrier { base: self.base.to_reducer(), context: self.context }
    }
}

impl<T, R: Reducer<T>> Reducer<T> for Carrier<'_, R> {
    fn reduce(self, left: T, right: T) -> T {
        in_context(self.context, || self.base.reduce(left, right))
    }
}

impl<T, C: ProducerCallback<T>> ProducerCallback<T> for Carrier<'_, C> {
    type Output = C::Output;

    fn callback<P: Producer<Item = T>>(self, producer: P) -> C::Output {
        self.base.callback(Carrier { base: producer, context: self.context })
    }
}

impl<P: Producer> Producer for Carrier<'_, P> {
    type Item = P::Item;
    type IntoIter = Piece<P::IntoIter>;

    fn into_iter(self) -> Self::IntoIter {
        self.piece(P::into_iter)
    }

    fn min_len(&self) -> usize {
        self.base.min_len()
    }

    fn max_len(&self) -> usize {
        self.base.max_len()
    }

    fn split_at(self, index: usize) -> (Self, Self) {
        let (context, (left, right)) = (self.context, self.base.split_at(index));
        (Self { base: left, context }, Self { base: right, context })
    }

    fn fold_with<F: Folder<P::Item>>(self, folder: F) -> F {
        in_context(self.context, || self.base.fold_with(folder))
    }
}

/// A folder or a sequential iterator, and the context that stays entered while it lives.
struct Piece<T> {
    base: T,
    visit: Pin<Box<Visit>>,
}

impl<T, F: Folder<T>> Folder<T> for Piece<F> {
    type Result = F::Result;

    #[inline]
    fn consume(self, item: T) -> Self {
        Self { base: self.base.consume(item), visit: self.visit }
    }

    #[inline]
    fn consume_iter<I: IntoIterator<Item = T>>(self, items: I) -> Self {
        Self { base: self.base.consume_iter(items), visit: self.visit }
    }

    fn complete(self) -> F::Result {
        self.base.complete()
    }

    #[inline]
    fn full(&self) -> bool {
        self.base.full()
    }
}

impl<I: Iterator> Iterator for Piece<I> {
    type Item = I::Item;

    #[inline]
    fn next(&mut self) -> Option<I::Item> {
        self.base.next()
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        self.base.size_hint()
    }

    #[inline]
    fn nth(&mut self, n: usize) -> Option<I::Item> {
        self.base.nth(n)
    }

    #[inline]
    fn fold<B, F: FnMut(B, I::Item) -> B>(self, first: B, f: F) -> B {
        self.base.fold(first, f)
    }
}

impl<I: DoubleEndedIterator> DoubleEndedIterator for Piece<I> {
    #[inline]
    fn next_back(&mut self) -> Option<I::Item> {
        self.base.next_back()
    }
}

impl<I: ExactSizeIterator> ExactSizeIterator for Piece<I> {}
