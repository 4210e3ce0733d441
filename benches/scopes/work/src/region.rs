//! The one thing that a workload knows about its allocator.

use std::hint::black_box;
use std::pin::Pin;

/// A future that a server might hold.
pub type Task = Pin<Box<dyn Future<Output = ()>>>;

/// Makes a region for the calling thread.
pub type NewRegion = fn() -> Box<dyn Region>;

/// A way to run work in a scope.
pub trait Region {
    /// Runs `work` in a scope, then reclaims what the scope can.
    fn run(&mut self, work: &mut dyn FnMut());

    /// Enters and leaves an empty scope `times` times.
    fn enter_and_leave(&mut self, times: usize) {
        (0..times).for_each(|_| self.run(&mut || {}));
    }

    /// Gives `task` an allocator of its own, if there is such a thing.
    fn adopt(&self, task: Task) -> Task {
        task
    }
}

/// No scope at all.
pub struct Bare;

impl Bare {
    /// A [`NewRegion`].
    pub fn boxed() -> Box<dyn Region> {
        Box::new(Self)
    }
}

impl Region for Bare {
    fn run(&mut self, work: &mut dyn FnMut()) {
        work();
    }

    /// With no scope to enter, this is the yardstick for one: an allocation and its free.
    fn enter_and_leave(&mut self, times: usize) {
        for _ in 0..times {
            drop(black_box(Box::<[u64; 3]>::new_uninit()));
        }
    }
}
