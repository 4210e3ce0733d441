//! The worker's side of its conversation with the driver.
//!
//! The driver writes the workload's name on a line, the input's length on a line, and the input.
//! Each further line is a number of iterations, which the worker answers with the nanoseconds
//! they took and the last one's checksum.

use crate::{NewRegion, Region};
use std::error::Error;
use std::hint::black_box;
use std::io::{self, BufRead, Read};
use std::time::Instant;

/// One iteration of a workload. It returns a checksum that no allocator may change.
pub type Job = Box<dyn FnMut(&mut dyn Region) -> usize>;

/// Prepares the workload that the setup names, if it is one of this suite's.
pub type Suite = fn(&Setup) -> Option<Job>;

/// What the driver asked for.
pub struct Setup {
    /// The workload's name.
    pub workload: String,
    /// A document to parse, or the workload's parameters.
    pub input: &'static str,
    /// For workloads that start threads.
    pub new_region: NewRegion,
}

impl Setup {
    /// The input as `N` numbers. Panics if it is anything else.
    pub fn numbers<const N: usize>(&self) -> [usize; N] {
        let numbers = self.input.split(' ').map(|word| word.parse().expect("a number"));
        Vec::from_iter(numbers).try_into().expect("one number for each parameter")
    }
}

/// A job that runs `work` in one scope.
pub fn scoped(mut work: impl FnMut() -> usize + 'static) -> Job {
    Box::new(move |region| {
        let mut checksum = 0;
        region.run(&mut || checksum = work());
        checksum
    })
}

/// Serves the driver until it closes the pipe.
pub fn serve(suite: Suite, new_region: NewRegion) {
    try_serve(suite, new_region).expect("a worker takes its orders from the `scopes` driver");
}

fn try_serve(suite: Suite, new_region: NewRegion) -> Result<(), Box<dyn Error>> {
    let mut orders = io::stdin().lock();
    let mut next_line = || orders.by_ref().lines().next().ok_or("no orders");
    let workload = next_line()??;
    let mut input = vec![0; next_line()??.parse()?];
    orders.read_exact(&mut input)?;
    let setup = Setup { workload, input: String::from_utf8(input)?.leak(), new_region };

    let mut job = suite(&setup).ok_or("no such workload")?;
    let mut region = new_region();
    for line in orders.lines() {
        let iterations: u64 = line?.parse()?;
        let mut checksum = 0;
        let start = Instant::now();
        for _ in 0..iterations {
            checksum = black_box(job(&mut *region));
        }
        println!("{} {checksum}", start.elapsed().as_nanos());
    }
    // Nobody measures the teardown, and some jobs hold millions of blocks.
    std::process::exit(0)
}
