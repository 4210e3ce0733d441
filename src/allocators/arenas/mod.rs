//! Arenas: a cursor moves up through memory, and everything is freed at once.
//!
//! `bump` is the cursor, and the arenas differ in where its memory comes from. `typed` and
//! `checkpoint` hold the methods that all of them have.

mod bump;
mod checkpoint;
mod chunks;
mod dynamic;
pub(crate) mod typed;

pub use checkpoint::{ArenaFrame, Checkpoint};
pub use dynamic::DynamicArena;

const CAPABILITIES: crate::Capabilities = crate::Capabilities {
    single_frees: false,
    reset: true,
    resize_in_place: true,
    max_block_size: None,
};

fn contains(region: core::ptr::NonNull<[u8]>, block: core::ptr::NonNull<u8>) -> bool {
    block.addr().get().wrapping_sub(region.addr().get()) < region.len()
}
