//! The arenas.

mod buffer;
mod checkpoints;
mod dynamic;
mod shared;
mod typed;
#[cfg(any(unix, windows))]
mod virtual_memory;
