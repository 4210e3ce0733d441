//! `Trace` for the standard library's types.
//!
//! A part that the collector cannot reach by `&mut`, or that could change without a write barrier,
//! must be `'static`: keys, hashers, allocators, shared owners and std's cells.

use alloc::borrow::{Cow, ToOwned};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet, BinaryHeap, LinkedList, VecDeque};
use alloc::rc::{self, Rc};
use alloc::string::String;
use alloc::sync::{self, Arc};
use alloc::vec::Vec;
use core::cell::{Cell, OnceCell, RefCell};
use core::marker::PhantomData;
use core::num::{NonZero, Saturating, Wrapping};
use core::ops::{Range, RangeInclusive};
use std::collections::{HashMap, HashSet};
use std::sync::{Mutex, OnceLock, RwLock};

use super::{Root, Trace, Tracer};
use crate::Allocator;

macro_rules! without_pointers {
    ($([$($generics:tt)*] $type:ty $(: $count:ident * $item:ty)?),* $(,)?) => {$(
        // SAFETY: a `'static` value holds no pointer and borrows nothing for less.
        unsafe impl<'gc, $($generics)*> Trace<'gc> for $type where Self: 'static {
            #[inline]
            fn trace(&mut self, _tracer: &mut Tracer<'gc>) {
                $(_tracer.owns(self.$count() * size_of::<$item>());)?
            }
        }
    )*};
    ($($type:ty),* $(,)?) => { without_pointers!($([] $type),*); };
}

without_pointers! {
    [T: ?Sized] &'static T,
    [T: ?Sized + ToOwned] Cow<'static, T>,
    [T: ?Sized] Rc<T>,
    [T: ?Sized] rc::Weak<T>,
    [T: ?Sized] Arc<T>,
    [T: ?Sized] sync::Weak<T>,
    [T: ?Sized] Cell<T>,
    [T: ?Sized] RefCell<T>,
    [T: ?Sized] Mutex<T>,
    [T: ?Sized] RwLock<T>,
    [T] OnceCell<T>,
    [T] OnceLock<T>,
    [T] Range<T>,
    [T] RangeInclusive<T>,
    [T] Wrapping<T>,
    [T] Saturating<T>,
    [R] Root<R>,
    [T] BTreeSet<T>: len * T,
    [T] BinaryHeap<T>: capacity * T,
    [T, S] HashSet<T, S>: capacity * T,
    [] String: capacity * u8,
    [] std::path::PathBuf: capacity * u8,
    [] std::ffi::OsString: capacity * u8,
}

without_pointers! {
    (), bool, char, f32, f64, str,
    core::cmp::Ordering, core::convert::Infallible, core::any::TypeId, core::time::Duration,
    std::time::Instant, std::time::SystemTime, std::path::Path,
    std::ffi::CStr, std::ffi::CString, std::ffi::OsStr,
}

macro_rules! integers {
    ($($type:ty)*) => { without_pointers!($($type, NonZero<$type>),*); };
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

// SAFETY: it holds nothing.
unsafe impl<'gc, T: ?Sized> Trace<'gc> for PhantomData<T> {
    #[inline]
    fn trace(&mut self, _: &mut Tracer<'gc>) {}
}

macro_rules! containers {
    ($([$($generics:tt)*] $type:ty $(: $count:ident * $item:ty)? => $items:ident),* $(,)?) => {$(
        // SAFETY: it owns its items, yields each once and in place without calling their code,
        // has no interior mutability, and only drops them. Its other parts are `'static`.
        unsafe impl<'gc, T: Trace<'gc>, $($generics)*> Trace<'gc> for $type {
            #[inline]
            fn trace(&mut self, tracer: &mut Tracer<'gc>) {
                $(tracer.owns(self.$count() * size_of::<$item>());)?
                for item in self.$items() {
                    tracer.visit(item);
                }
            }
        }
    )*};
}

containers! {
    [] [T] => iter_mut,
    [const N: usize] [T; N] => iter_mut,
    [] Vec<T>: capacity * T => iter_mut,
    [] VecDeque<T>: capacity * T => iter_mut,
    [] LinkedList<T>: len * T => iter_mut,
    [K: 'static] BTreeMap<K, T>: len * (K, T) => values_mut,
    [K: 'static, S: 'static] HashMap<K, T, S>: capacity * (K, T) => values_mut,
    [A: Allocator + 'static] crate::Vec<T, A>: capacity * T => iter_mut,
    [A: Allocator + 'static] hashbrown::HashTable<T, A>: capacity * T => iter_mut,
}

// SAFETY: as for the containers.
unsafe impl<'gc, T: Trace<'gc>> Trace<'gc> for Option<T> {
    #[inline(always)]
    fn trace(&mut self, tracer: &mut Tracer<'gc>) {
        if let Some(value) = self {
            tracer.visit(value);
        }
    }
}

// SAFETY: as for the containers.
unsafe impl<'gc, T: Trace<'gc>, E: Trace<'gc>> Trace<'gc> for Result<T, E> {
    #[inline]
    fn trace(&mut self, tracer: &mut Tracer<'gc>) {
        match self {
            Ok(value) => tracer.visit(value),
            Err(error) => tracer.visit(error),
        }
    }
}

// SAFETY: as for the containers.
unsafe impl<'gc, T: Trace<'gc> + ?Sized> Trace<'gc> for Box<T> {
    #[inline]
    fn trace(&mut self, tracer: &mut Tracer<'gc>) {
        tracer.owns(size_of_val::<T>(self));
        tracer.visit::<T>(self);
    }
}

// SAFETY: as for the containers.
unsafe impl<'gc, T: Trace<'gc> + ?Sized, A: Allocator + 'static> Trace<'gc> for crate::Box<T, A> {
    #[inline]
    fn trace(&mut self, tracer: &mut Tracer<'gc>) {
        tracer.owns(size_of_val::<T>(self));
        tracer.visit::<T>(self);
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $($rest:ident)*) => {
        // SAFETY: as for the containers.
        unsafe impl<'gc, $first: Trace<'gc>, $($rest: Trace<'gc>),*> Trace<'gc>
            for ($first, $($rest),*)
        {
            #[inline]
            #[expect(non_snake_case, reason = "each field is named for its type")]
            fn trace(&mut self, tracer: &mut Tracer<'gc>) {
                let ($first, $($rest),*) = self;
                tracer.visit($first);
                $(tracer.visit($rest);)*
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
