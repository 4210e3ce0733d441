//! An arena for each request, with the entries of the cache left in the arenas that made them.

use tacit_alloc::{Implicit, tower::ArenaLayer};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

fn main() -> std::io::Result<()> {
    server::serve(server::router(false).layer(ArenaLayer::new()))
}
