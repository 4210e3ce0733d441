//! The allocators for any size. `WasmHeap` is tested in `tests/wasm`.

mod buddy;
mod free_list;

use std::alloc::Layout;

use tacit_alloc::Allocator;

/// Frees a block that lies between two live ones, then overwrites it.
pub fn scribble_on_a_freed_block(allocator: &impl Allocator, layout: Layout) {
    let [_, block, _] = [(); 3].map(|()| allocator.allocate(layout).unwrap().cast::<u8>());
    // SAFETY: the block is live, and its bytes stay inside the allocator's own memory.
    unsafe {
        allocator.deallocate(block, layout);
        block.write_bytes(0x48, layout.size());
    }
}
