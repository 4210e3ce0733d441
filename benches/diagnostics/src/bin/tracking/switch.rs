//! Three global allocators in one program, so that they can be timed in turn.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use tacit_alloc::Implicit;

#[derive(Clone, Copy)]
pub enum Global {
    Implicit,
    System,
    Dhat,
}

static CHOSEN: AtomicU8 = AtomicU8::new(Global::Implicit as u8);

/// Runs `f` under another global allocator. `f` must free no block of a scope.
pub fn under<R>(global: Global, f: impl FnOnce() -> R) -> R {
    CHOSEN.store(global as u8, Relaxed);
    let result = f();
    CHOSEN.store(Global::Implicit as u8, Relaxed);
    result
}

struct Switch;

#[global_allocator]
static ALLOCATOR: Switch = Switch;

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),*) -> $result:ty;)*) => {$(
        #[inline]
        unsafe fn $method(&self, $($name: $type),*) -> $result {
            // SAFETY: the caller's contract.
            unsafe {
                match CHOSEN.load(Relaxed) {
                    0 => Implicit::system().$method($($name),*),
                    1 => System.$method($($name),*),
                    _ => dhat::Alloc.$method($($name),*),
                }
            }
        }
    )*};
}

// SAFETY: outside a scope all three give blocks of `System`, so any of them can free those.
unsafe impl GlobalAlloc for Switch {
    forward! {
        alloc(layout: Layout) -> *mut u8;
        alloc_zeroed(layout: Layout) -> *mut u8;
        dealloc(block: *mut u8, layout: Layout) -> ();
        realloc(block: *mut u8, layout: Layout, size: usize) -> *mut u8;
    }
}
