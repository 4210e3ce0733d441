//! The application of the example server, which each binary here runs on another allocator.

#[path = "../../../examples/server/app.rs"]
mod app;

pub use app::{router, serve};
