//! The bottom layer: arithmetic, pages, a lock and the way to the heap.

#[cfg(feature = "std")]
pub(crate) mod cache;
#[cfg(feature = "std")]
pub(crate) mod chain;
pub(crate) mod cursor;
pub(crate) mod lock;
#[cfg(feature = "std")]
pub(crate) mod notice;
#[cfg(all(feature = "std", any(unix, windows)))]
pub(crate) mod pages;
pub(crate) mod poison;
#[cfg(feature = "std")]
pub(crate) mod route;
#[cfg(feature = "std")]
pub(crate) mod stack;
#[cfg(all(
    feature = "std",
    target_os = "linux",
    target_arch = "x86_64",
    target_pointer_width = "64"
))]
mod unwind;
