//! Runs the light workloads on `Implicit` over the system heap.

use tacit_alloc::Implicit;

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

fn main() {
    scopes_ours::serve(scopes_work::ALL);
}
