//! The arenas.

mod dynamic;
