//! Takes samples of several contenders in turn, so that noise falls on all of them alike.

use crate::Options;
use std::hint::black_box;
use std::time::{Duration, Instant};

/// One named way to do a row's work.
pub struct Contender<'a> {
    pub(crate) name: String,
    run: Box<dyn FnMut(u64) -> Duration + 'a>,
}

impl<'a> Contender<'a> {
    /// Times calls of `work`, with the drop of what it returns.
    pub fn new<R>(name: &str, mut work: impl FnMut() -> R + 'a) -> Self {
        Self::self_timed(name, move |iterations| {
            let start = Instant::now();
            for _ in 0..iterations {
                black_box(work());
            }
            start.elapsed()
        })
    }

    /// `run` does the work the given number of times and says how long that took, which lets it
    /// leave its set-up out.
    pub fn self_timed(name: &str, run: impl FnMut(u64) -> Duration + 'a) -> Self {
        Self { name: name.into(), run: Box::new(run) }
    }

    /// Warms up, and finds how many iterations fill a sample.
    fn calibrate(&mut self, sample: Duration) -> u64 {
        // A cold first iteration says nothing of the later ones, unless it is very long.
        if (self.run)(1) >= 20 * sample {
            return 1;
        }
        let mut iterations = 1;
        loop {
            let elapsed = (self.run)(iterations);
            // The cap ends the search for work that the optimiser has removed.
            if elapsed >= sample / 2 || iterations >= 1 << 32 {
                return iterations;
            }
            iterations *= (sample.div_duration_f64(elapsed) as u64).clamp(2, 16);
        }
    }
}

/// Seconds per iteration for each contender.
pub(crate) fn race(contenders: &mut [Contender], options: &Options) -> Vec<f64> {
    let (sample, least_rounds, budget) = if options.quick {
        (Duration::from_millis(1), 2, Duration::from_millis(25))
    } else {
        (Duration::from_millis(4), 5, Duration::from_millis(150))
    };
    let iterations: Vec<u64> = contenders.iter_mut().map(|c| c.calibrate(sample)).collect();
    let mut samples = vec![Vec::new(); contenders.len()];
    let deadline = Instant::now() + budget * contenders.len() as u32;
    for round in 0.. {
        if round >= least_rounds && Instant::now() >= deadline {
            break;
        }
        for (index, contender) in contenders.iter_mut().enumerate() {
            let elapsed = (contender.run)(iterations[index]);
            samples[index].push(elapsed.as_secs_f64() / iterations[index] as f64);
        }
    }
    samples.iter_mut().map(|samples| options.summarize(samples)).collect()
}
