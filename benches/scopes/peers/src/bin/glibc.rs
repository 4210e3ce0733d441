//! Runs the light workloads on glibc.

#[global_allocator]
static ALLOCATOR: std::alloc::System = std::alloc::System;

fn main() {
    scopes_work::serve(scopes_work::ALL, scopes_work::Bare::boxed);
}
