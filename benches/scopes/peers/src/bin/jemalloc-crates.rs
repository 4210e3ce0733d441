//! Runs unmodified crates on jemalloc.

#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() {
    scopes_work::serve(scopes_crates::job, scopes_work::Bare::boxed);
}
