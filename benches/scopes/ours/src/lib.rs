//! The ways to use our scopes.

mod checks;

use checks::{Banned, Budgeted, Measured, unlimited};
use scopes_work::{Bare, NewRegion, Region, Suite, Task};
use std::alloc::Layout;
use std::hint::black_box;
use tacit_alloc::{
    Arena, FreeList, FutureExt, Handle, Pool, Slab, Temp, runtime, temp_guard, with_allocator,
};

/// Serves the driver, with the region that the first argument names.
pub fn serve(suite: Suite) {
    let new_region: NewRegion = match std::env::args().nth(1).as_deref() {
        Some("arena") => || Box::new(LongLived(Arena::new())),
        Some("fresh") => || Box::new(Fresh),
        Some("temp") => || Box::new(Guarded),
        Some("bare") => Bare::boxed,
        Some("arena-measure") => || Box::new(Measured(LongLived(Arena::new()))),
        Some("bare-measure") => || Box::new(Measured(Bare)),
        Some("arena-budget") => || Box::new(Budgeted(LongLived(Arena::new()), unlimited())),
        Some("bare-budget") => || Box::new(Budgeted(Bare, unlimited())),
        Some("roomy") => || Box::new(roomy()),
        Some("roomy-no-heap") => || Box::new(Banned(roomy())),
        Some("pool") => || Box::new(Through(Handle::new(Pool::new(Layout::new::<[u64; 3]>())))),
        Some("slab") => || Box::new(Through(Handle::new(Slab::new()))),
        Some("free-list") => || Box::new(Through(Handle::new(FreeList::new()))),
        other => panic!("no such region: {other:?}"),
    };
    runtime::run(|| scopes_work::serve(suite, new_region));
}

/// One arena, reset after each scope.
struct LongLived(Arena);

impl Region for LongLived {
    fn run(&mut self, work: &mut dyn FnMut()) {
        with_allocator!(&self.0, { work() });
        self.0.reset();
    }

    fn enter_and_leave(&mut self, times: usize) {
        // An arena in use has a cursor to resume.
        with_allocator!(&self.0, { drop(black_box(Box::new(0_u64))) });
        for _ in 0..times {
            with_allocator!(&self.0, { black_box(()) });
        }
    }

    fn adopt(&self, task: Task) -> Task {
        Box::pin(task.with_allocator(Arena::new()))
    }
}

/// One with room for the whole of any scope, as real-time code would have.
fn roomy() -> LongLived {
    LongLived(Arena::with_capacity(128 << 20))
}

/// A new arena for each scope.
struct Fresh;

impl Region for Fresh {
    fn run(&mut self, work: &mut dyn FnMut()) {
        with_allocator!(&Arena::new(), { work() });
    }
}

/// The temp allocator, with a guard around each scope.
struct Guarded;

impl Region for Guarded {
    fn run(&mut self, work: &mut dyn FnMut()) {
        temp_guard!({ with_allocator!(Temp, { work() }) });
    }

    fn enter_and_leave(&mut self, times: usize) {
        for _ in 0..times {
            temp_guard!({ black_box(()) });
        }
    }
}

/// An explicit allocator behind a handle.
struct Through<A>(Handle<A>);

impl<A> Region for Through<A> {
    fn run(&mut self, work: &mut dyn FnMut()) {
        with_allocator!(&self.0, { work() });
    }
}
