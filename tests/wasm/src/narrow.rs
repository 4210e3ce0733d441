//! The allocators whose layout depends on the width of a pointer, here 32 bits.

use tacit_alloc::{Buddy, FreeList, Pool, Slab};

use crate::conformance::edges::between_canaries;
use crate::conformance::{layout, model};

tests! {
    fn free_list_follows_the_model() {
        model::run(&FreeList::with_capacity(12_001), 0);
        model::run_over_backings(|backing| Some(FreeList::new_in(backing)));
        between_canaries(|buffer, exercise| exercise(&FreeList::from_buffer(buffer)));
    }

    fn buddy_follows_the_model() {
        model::run(&Buddy::with_capacity(3 << 20), 0);
        between_canaries(|buffer, exercise| exercise(&Buddy::from_buffer(buffer)));
    }

    fn pool_and_slab_follow_the_model() {
        model::run(&Pool::new(layout(9, 1)), 0);
        model::run_over_backings(|backing| Some(Slab::new_in(backing)));
    }
}
