//! Runs unmodified crates on snmalloc.

#[global_allocator]
static ALLOCATOR: snmalloc_rs::SnMalloc = snmalloc_rs::SnMalloc;

fn main() {
    scopes_work::serve(scopes_crates::job, scopes_work::Bare::boxed);
}
