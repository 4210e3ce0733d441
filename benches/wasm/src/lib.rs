//! A module with one of the two heaps. `run.mjs` builds and compares them.
#![no_std]

extern crate alloc;

#[cfg(feature = "ours")]
#[global_allocator]
static HEAP: tacit_alloc::WasmHeap = tacit_alloc::WasmHeap::new();
#[cfg(not(feature = "ours"))]
#[global_allocator]
static HEAP: dlmalloc::GlobalDlmalloc = dlmalloc::GlobalDlmalloc;

#[panic_handler]
fn trap(_: &core::panic::PanicInfo<'_>) -> ! {
    core::arch::wasm32::unreachable()
}

#[cfg(feature = "workloads")]
mod workloads;

/// Keeps all four entry points of the heap in a module that has no other code.
#[cfg(not(feature = "workloads"))]
#[unsafe(no_mangle)]
unsafe extern "C" fn call(
    which: u32,
    block: *mut u8,
    size: usize,
    align: usize,
    new: usize,
) -> *mut u8 {
    use alloc::alloc::{Layout, alloc, alloc_zeroed, dealloc, realloc};
    // SAFETY: the caller keeps the contract of the function that it chooses.
    unsafe {
        let layout = Layout::from_size_align_unchecked(size, align);
        match which {
            0 => alloc(layout),
            1 => alloc_zeroed(layout),
            2 => realloc(block, layout, new),
            _ => {
                dealloc(block, layout);
                block
            }
        }
    }
}
