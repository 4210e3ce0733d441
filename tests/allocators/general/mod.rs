//! The allocators for any size. `WasmHeap` is tested in `tests/wasm`.

mod buddy;
mod free_list;

use std::alloc::Layout;

use tacit_alloc::Allocator;

/// Frees two blocks that lie between live ones, then overwrites both.
pub fn scribble_on_freed_blocks(allocator: &impl Allocator, layout: Layout) {
    let [_, first, _, second, _] =
        [(); 5].map(|()| allocator.allocate(layout).unwrap().cast::<u8>());
    // SAFETY: the blocks are live, and their bytes stay inside the allocator's own memory.
    unsafe {
        [first, second].into_iter().for_each(|block| allocator.deallocate(block, layout));
        [first, second].into_iter().for_each(|block| block.write_bytes(0x48, layout.size()));
    }
}
