//! The allocators that wrap another.

mod compat;
mod diagnostic;
mod fallback;
mod locked;
mod sanitized;
