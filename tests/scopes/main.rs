//! Scopes, under `Implicit`.

mod block;
mod model;

#[global_allocator]
static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
