//! `no_heap!`: a ban on calls to the heap and the OS.

use core::marker::PhantomData;
use core::mem;

use crate::Policy;
use crate::context::panic::end_scope;
use crate::router::observers::{Ban, replace_ban};
use crate::router::require_installed;

/// The guard of `no_heap!`.
#[derive(Debug)]
pub struct NoHeap {
    outer: Ban,
    _this_thread: PhantomData<*const ()>,
}

impl NoHeap {
    /// Starts the ban.
    #[track_caller]
    pub fn enter(policy: Policy) -> Self {
        require_installed("`no_heap!`");
        Self::with(Some(policy))
    }

    /// Lifts any ban.
    pub(super) fn lifted() -> Self {
        Self::with(None)
    }

    fn with(policy: Option<Policy>) -> Self {
        Self { outer: replace_ban(Ban { policy, log: None }), _this_thread: PhantomData }
    }
}

impl Drop for NoHeap {
    fn drop(&mut self) {
        if let Some(log) = replace_ban(mem::take(&mut self.outer)).log {
            // The report is no violation of an enclosing ban.
            let _lifted = Self::lifted();
            end_scope(&{ log }, true);
        }
    }
}

/// Runs `f` under a ban on the heap: [`no_heap!`](crate::no_heap!) for a closure.
///
/// ```
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
/// let mut samples = vec![0.5_f32; 64];
/// tacit_alloc::no_heap(|| samples.iter_mut().for_each(|sample| *sample *= 2.0));
/// ```
#[track_caller]
pub fn no_heap<R>(f: impl FnOnce() -> R) -> R {
    no_heap_with(Policy::panic(), f)
}

/// Like [`no_heap`](fn@no_heap), with a choice of what a violation does.
///
/// ```
/// use tacit_alloc::{Policy, no_heap_with};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// assert_eq!(no_heap_with(Policy::abort(), || [3, 4].iter().sum::<u32>()), 7);
/// ```
#[track_caller]
pub fn no_heap_with<R>(policy: Policy, f: impl FnOnce() -> R) -> R {
    let _ban = NoHeap::enter(policy);
    super::opaque(f)
}
