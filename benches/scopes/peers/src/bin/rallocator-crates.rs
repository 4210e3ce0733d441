//! Runs unmodified crates on rallocator.

rallocator::rallocator!();

fn main() {
    scopes_work::serve(scopes_crates::job, scopes_peers::BumpHeap::boxed);
}
