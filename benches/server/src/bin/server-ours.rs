//! An arena for each request, over the system heap.

use tacit_alloc::{Implicit, tower::ArenaLayer};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

fn main() -> std::io::Result<()> {
    server::serve(server::router(true).layer(ArenaLayer::new()))
}
