//! Where a `SharedArena`'s local cursors wait between two calls of `local`.
//!
//! A `LocalArena` takes its cursor out, so none is ever shared, whichever thread gets it next.
//! They wait in one list. A thread that finds the list busy gets a slot of its own from then on.

use super::bump::Bump;
use crate::raw::lock::Mutex;
use crate::{Heap, Vec};

type Slot = Mutex<Option<Bump>>;

pub(super) struct Parking {
    list: Mutex<Vec<Bump, Heap>>,
    slots: Slots,
}

impl Parking {
    pub(super) const fn new() -> Self {
        Self { list: Mutex::new(Vec::new_in(Heap)), slots: Slots::new() }
    }

    #[inline]
    pub(super) fn take(&self) -> Bump {
        let own = self.slots.own().and_then(|slot| slot.lock().take());
        own.or_else(|| self.take_listed()).unwrap_or(Bump::empty())
    }

    fn take_listed(&self) -> Option<Bump> {
        if self.list.is_locked() {
            self.slots.add_own();
        }
        self.list.lock().pop()
    }

    /// If the heap has no room to list the cursor, the rest of its piece waits for a reset.
    #[inline]
    pub(super) fn park(&self, bump: Bump) {
        let displaced = match self.slots.own() {
            Some(slot) => slot.lock().replace(bump),
            None => Some(bump),
        };
        if let Some(bump) = displaced {
            let mut list = self.list.lock();
            if list.try_reserve(1).is_ok() {
                list.push(bump);
            }
        }
    }

    /// Forgets every cursor.
    pub(super) fn clear(&self) {
        self.list.lock().clear();
        self.slots.clear();
    }
}

#[cfg(feature = "std")]
struct Slots(thread_local::ThreadLocal<Slot>);

#[cfg(feature = "std")]
impl Slots {
    const fn new() -> Self {
        Self(thread_local::ThreadLocal::new())
    }

    #[inline]
    fn own(&self) -> Option<&Slot> {
        self.0.get()
    }

    /// `get_or` panics late in a thread's exit, and nothing tells of that beforehand. So it is
    /// called only under contention, and only where a panic can be caught.
    #[cold]
    fn add_own(&self) {
        if cfg!(panic = "unwind") {
            let add = std::panic::AssertUnwindSafe(|| _ = self.0.get_or(Slot::default));
            let _ = crate::raw::route::past_context(|| std::panic::catch_unwind(add));
        }
    }

    fn clear(&self) {
        self.0.iter().for_each(|slot| *slot.lock() = None);
    }
}

/// With no way to tell threads apart, none has a slot.
#[cfg(not(feature = "std"))]
struct Slots;

#[cfg(not(feature = "std"))]
impl Slots {
    const fn new() -> Self {
        Self
    }

    fn own(&self) -> Option<&Slot> {
        None
    }

    fn add_own(&self) {}

    fn clear(&self) {}
}
