//! Values that a guard provides, for work that no closure can be put around.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::cell::RefCell;
use core::marker::PhantomData;
use core::ptr;

use super::{Layer, SharedValue, with_scoped, with_top};
use crate::raw::route::past_context;

type Values = Option<Arc<[SharedValue]>>;

struct Slot {
    /// The address of the layer that was on top. The values stand in for it whenever it is.
    over: usize,
    values: Values,
}

std::thread_local! {
    /// Innermost last. A guard that ends out of order leaves a gap, but never at the end.
    static SLOTS: RefCell<Vec<Option<Slot>>> = const { RefCell::new(Vec::new()) };
}

fn address(layer: Option<&Layer<'_>>) -> usize {
    layer.map_or(0, |layer| ptr::from_ref(layer).addr())
}

/// The values that stand in for `top`, if a guard has hidden it.
#[inline]
pub(super) fn over(top: Option<&Layer<'_>>) -> Option<Values> {
    let values = SLOTS.try_with(|slots| {
        let slots = slots.borrow();
        let slot = slots.last()?.as_ref()?;
        (slot.over == address(top)).then(|| slot.values.clone())
    });
    values.ok().flatten()
}

/// Replaces the thread's values until it is dropped.
pub(in crate::context) struct Held {
    index: usize,
    _this_thread: PhantomData<*const ()>,
}

impl Held {
    /// `None` if there is nothing to provide and nothing to hide.
    #[inline]
    pub(in crate::context) fn new(values: &Values) -> Option<Self> {
        if values.is_none() && with_top(|top| top.is_none()) {
            return None;
        }
        let slot = Slot { over: with_scoped(address), values: values.clone() };
        let push = |slots: &RefCell<Vec<_>>| {
            let mut slots = slots.borrow_mut();
            slots.push(Some(slot));
            Self { index: slots.len() - 1, _this_thread: PhantomData }
        };
        past_context(|| SLOTS.try_with(push).ok())
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        // The slot is dropped after the borrow, since a value's destructor may look for values.
        let _slot = SLOTS.try_with(|slots| {
            let mut slots = slots.borrow_mut();
            let slot = slots[self.index].take();
            while slots.pop_if(|slot| slot.is_none()).is_some() {}
            slot
        });
    }
}
