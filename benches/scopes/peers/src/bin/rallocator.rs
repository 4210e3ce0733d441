//! Runs the light workloads on rallocator.

rallocator::rallocator!();

fn main() {
    scopes_work::serve(scopes_work::ALL, scopes_peers::BumpHeap::boxed);
}
