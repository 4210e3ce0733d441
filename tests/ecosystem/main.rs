//! The adapters for other crates, under `Implicit`.

mod parallel;
mod requests;
mod stealing;

use std::hint::black_box;

use tacit_alloc::{ArenaMonitor, Implicit};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

/// Too large for an arena, so that marks count apart from what other crates allocate.
const MARK: usize = 1 << 17;

/// Makes a request that the context's arena will count.
fn mark() {
    black_box(Vec::<u8>::with_capacity(MARK));
}

fn marks(monitor: &ArenaMonitor) -> u64 {
    monitor.stats().spilled_bytes / MARK as u64
}

fn pool(threads: usize) -> rayon::ThreadPool {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}
