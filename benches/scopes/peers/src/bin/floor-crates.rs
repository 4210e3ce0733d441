//! Runs unmodified crates on the floor.

use scopes_peers::Floor;

#[global_allocator]
// SAFETY: neither the worker nor this suite starts a thread.
static ALLOCATOR: Floor = unsafe { Floor::new() };

fn main() {
    // SAFETY: this suite's jobs drop what they allocate.
    unsafe { ALLOCATOR.serve(scopes_crates::job) };
}
