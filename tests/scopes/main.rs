//! Scopes, under `Implicit`.

mod arena;
mod block;
mod checks;
mod destructors;
mod futures;
mod misuse;
mod model;
mod nesting;
mod runtime;
mod stress;
mod support;
mod survivors;
mod temp;
mod threads;
mod values;

#[global_allocator]
static ALLOCATOR: tacit_alloc::Implicit = tacit_alloc::Implicit::system();
