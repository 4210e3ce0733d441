//! An axum server that gives each request an arena.
//!
//! ```sh
//! cargo run --release --features tower --example server [ADDRESS]
//! curl 127.0.0.1:3000/invoices --json \
//!     '{"customer": 7, "items": [{"name": "Blue pen", "quantity": 3, "cents": 150}]}'
//! ```
//!
//! axum, serde_json and tracing allocate from the arena without knowing of it. The application
//! names an allocator once, to put the entries of its cache on the heap.

#[path = "server/app.rs"]
mod app;

use tacit_alloc::Implicit;
use tacit_alloc::tower::ArenaLayer;

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

fn main() -> std::io::Result<()> {
    let cache_on_heap = true;
    app::serve(app::router(cache_on_heap).layer(ArenaLayer::new()))
}
