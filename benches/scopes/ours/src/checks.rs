//! Regions with a check around them.

use scopes_work::Region;
use std::hint::black_box;
use tacit_alloc::{Budget, Policy, Recorder, measure, no_heap};

pub struct Measured<R>(pub R);

impl<R: Region> Region for Measured<R> {
    fn run(&mut self, work: &mut dyn FnMut()) {
        black_box(measure(|| self.0.run(work)));
    }
}

/// Blocks too large for a chunk spill even from a roomy arena. Recording them is part of the time.
pub struct Banned<R>(pub R);

impl<R: Region> Region for Banned<R> {
    fn run(&mut self, work: &mut dyn FnMut()) {
        static LOG: Recorder = Recorder::new();
        no_heap!(Policy::record(&LOG), { self.0.run(work) });
    }
}

pub struct Budgeted<R>(pub R, pub Budget);

/// A tenant within a process.
pub fn unlimited() -> Budget {
    Budget::new(usize::MAX).child(usize::MAX)
}

impl<R: Region> Region for Budgeted<R> {
    fn run(&mut self, work: &mut dyn FnMut()) {
        self.1.enter(|| self.0.run(work));
    }
}
