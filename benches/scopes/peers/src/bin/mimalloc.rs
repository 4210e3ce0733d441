//! Runs the light workloads on mimalloc.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    scopes_work::serve(scopes_work::ALL, scopes_work::Bare::boxed);
}
