//! Runs unmodified crates on `Implicit` over mimalloc.

use mimalloc::MiMalloc;
use tacit_alloc::Implicit;

#[global_allocator]
static ALLOCATOR: Implicit<MiMalloc> = Implicit::new(MiMalloc);

fn main() {
    scopes_ours::serve(scopes_crates::job);
}
