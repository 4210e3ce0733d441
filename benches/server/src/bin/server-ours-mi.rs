//! An arena for each request, over mimalloc.

use mimalloc::MiMalloc;
use tacit_alloc::{Implicit, tower::ArenaLayer};

#[global_allocator]
static ALLOCATOR: Implicit<MiMalloc> = Implicit::new(MiMalloc);

fn main() -> std::io::Result<()> {
    server::serve(server::router(true).layer(ArenaLayer::new()))
}
