//! Runs the light workloads on snmalloc.

#[global_allocator]
static ALLOCATOR: snmalloc_rs::SnMalloc = snmalloc_rs::SnMalloc;

fn main() {
    scopes_work::serve(scopes_work::ALL, scopes_work::Bare::boxed);
}
