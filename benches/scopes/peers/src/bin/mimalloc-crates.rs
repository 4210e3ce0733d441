//! Runs unmodified crates on mimalloc.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() {
    scopes_work::serve(scopes_crates::job, scopes_work::Bare::boxed);
}
