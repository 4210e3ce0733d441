//! Allocators for any size, freed in any order.

mod bins;
mod buddy;
mod buddy_tree;
mod free_list;
mod gaps;
mod recent;
mod regions;
mod tlsf;
#[cfg(target_arch = "wasm32")]
mod wasm_heap;

pub use buddy::Buddy;
pub use free_list::FreeList;
#[cfg(target_arch = "wasm32")]
pub use wasm_heap::WasmHeap;
