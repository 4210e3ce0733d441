//! Runs unmodified crates on glibc.

#[global_allocator]
static ALLOCATOR: std::alloc::System = std::alloc::System;

fn main() {
    scopes_work::serve(scopes_crates::job, scopes_work::Bare::boxed);
}
