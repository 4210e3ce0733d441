//! What a thread may do while it is inside a handle's allocator.
//!
//! That allocator may allocate, and may free any block. To rule out deadlock, a thread that has one
//! handle's lock waits only for the locks of older handles, which is the direction in which
//! allocators are stacked. A free that needs any other lock is put off until the thread has none.

use core::alloc::Layout;
use core::cell::Cell;
use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::HandleCore;
use crate::allocators::common::abort::without_unwinding;
use crate::raw::notice;
use crate::raw::route::past_context;
use crate::{Heap, Vec};

/// The place of a handle in the order of their making.
pub(super) type Age = u64;

const OUTSIDE: Age = Age::MAX;

/// Something that needs a handle's lock.
pub(super) enum Chore {
    Free(NonNull<u8>, Layout),
    Release(NonNull<HandleCore>),
}

struct Nesting {
    innermost: Cell<Age>,
    any_put_off: Cell<bool>,
    /// Empty, with no memory, whenever the thread is outside. So it needs no destructor.
    put_off: Cell<ManuallyDrop<Vec<Chore, Heap>>>,
}

const NONE_PUT_OFF: ManuallyDrop<Vec<Chore, Heap>> = ManuallyDrop::new(Vec::new_in(Heap));

std::thread_local! {
    static NESTING: Nesting = const {
        Nesting { innermost: Cell::new(OUTSIDE), any_put_off: Cell::new(false), put_off: Cell::new(NONE_PUT_OFF) }
    };
}

#[inline]
pub(super) fn may_lock(age: Age) -> bool {
    NESTING.with(|nesting| age < nesting.innermost.get())
}

struct Leave {
    outer: Age,
    was_inside: bool,
}

impl Drop for Leave {
    #[inline(always)]
    fn drop(&mut self) {
        notice::set_inside_allocator(self.was_inside);
        NESTING.with(|nesting| {
            nesting.innermost.set(self.outer);
            if nesting.any_put_off.get() && self.outer == OUTSIDE {
                nesting.catch_up();
            }
        });
    }
}

/// Runs `f`, which takes and releases the lock of the handle of this age. Its requests go to the
/// heap, and its events wait.
#[inline(always)]
pub(super) fn inside<R>(age: Age, f: impl FnOnce() -> R) -> R {
    let outer = NESTING.with(|nesting| nesting.innermost.replace(age));
    let _leave = Leave { outer, was_inside: notice::set_inside_allocator(true) };
    past_context(f)
}

/// [`inside`] for a thread that is outside, and whose route is this same handle. There is nothing
/// to save, and its requests reach the heap because the handle turns them away. A panic aborts.
#[inline(always)]
pub(super) fn inside_own_scope<R>(age: Age, f: impl FnOnce() -> R) -> R {
    NESTING.with(|nesting| nesting.innermost.set(age));
    notice::set_inside_allocator(true);
    let result = without_unwinding(f);
    drop(Leave { outer: OUTSIDE, was_inside: false });
    result
}

/// # Safety
/// The block or the reference is the caller's to give up.
#[cold]
pub(super) unsafe fn put_off(chore: Chore) {
    NESTING.with(|nesting| {
        let mut put_off = nesting.put_off.replace(NONE_PUT_OFF);
        put_off.push(chore);
        nesting.put_off.set(put_off);
        nesting.any_put_off.set(true);
    });
}

impl Nesting {
    /// A loop, not recursion, however many frees lead to further ones.
    #[cold]
    fn catch_up(&self) {
        let was_inside = notice::set_inside_allocator(true);
        // Old enough for every lock, and still not outside.
        self.innermost.set(OUTSIDE - 1);
        while self.any_put_off.take() {
            for chore in ManuallyDrop::into_inner(self.put_off.replace(NONE_PUT_OFF)) {
                // SAFETY: the contract of `put_off`.
                unsafe {
                    match chore {
                        Chore::Free(block, layout) => _ = super::try_free(block.as_ptr(), layout),
                        Chore::Release(core) => super::release(core),
                    }
                }
            }
        }
        self.innermost.set(OUTSIDE);
        notice::set_inside_allocator(was_inside);
    }
}
