//! `permit`: an exemption from the checks around it.

use super::no_heap::NoHeap;
use super::test::{Listening, is_checking_leaks};
use crate::Heap;
use crate::context::with_allocator;
use crate::router::is_under_panic;

/// Runs `f` free of the enclosing [`no_heap!`](crate::no_heap!), [`Panic`](crate::Panic) scope and
/// checks of [`#[tacit_alloc::test]`](macro@crate::test).
///
/// What `Panic` would have recorded goes to the heap. A check that starts inside `f` is in force
/// as usual, and [`measure`](crate::measure) and budgets go on counting.
///
/// ```
/// use tacit_alloc::{no_heap, permit};
/// # #[global_allocator] static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
///
/// no_heap!({
///     permit(|| eprintln!("{}", "buffer underrun".to_uppercase()));
/// });
/// ```
pub fn permit<R>(f: impl FnOnce() -> R) -> R {
    let _lifted = (NoHeap::lifted(), Listening::to(None));
    if is_under_panic() || is_checking_leaks() {
        with_allocator(Heap, || super::opaque(f))
    } else {
        super::opaque(f)
    }
}
