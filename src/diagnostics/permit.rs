//! `permit`: an exemption from the checks around it.

use super::no_heap::lifted;
use super::test::Listening;
use crate::Heap;
use crate::context::with_allocator;
use crate::router::is_under_panic;
use crate::router::witness::{Witnesses, Witnessing};

/// Runs `f` free of the enclosing [`no_heap!`](crate::no_heap!), [`Panic`](crate::Panic) scope and
/// checks of [`#[tacit_alloc::test]`](macro@crate::test).
///
/// What `Panic` would have recorded goes to the heap. A check that starts inside `f` is in force
/// as usual, and [`measure`](crate::measure), [`track`](crate::track) and budgets go on counting.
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
    let _excused = (Witnessing::new(Witnesses::past_permit()), Listening::to(None));
    let f = || super::opaque(f);
    lifted(|| if is_under_panic() { with_allocator(Heap, f) } else { f() })
}
