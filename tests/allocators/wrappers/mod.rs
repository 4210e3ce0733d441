//! The allocators that wrap another.

mod compat;
mod fallback;
mod locked;
mod sanitized;
