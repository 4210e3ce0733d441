//! Virtual memory: reserve, commit, discard, decommit and release.
//!
//! A reserved page may not be touched. A committed page may be read and written, and is zero
//! until it is first written. Every range passed in starts and ends on a page boundary.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod os;

pub(crate) use os::*;
