//! The procedural macros of `tacit-alloc`. Use them through that crate.
