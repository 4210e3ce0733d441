//! Scopes, under `Implicit`.

mod model;

#[global_allocator]
static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
