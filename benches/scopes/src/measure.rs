//! Fills a group's tables from its workers.

use crate::contenders::{Contender, Profile};
use crate::groups::{ENTRIES, Group, Kind, Row};
use crate::worker::Worker;
use anyhow::{Context, Result, ensure};
use harness::{Options, Table};

/// Seconds beyond which an iteration gains nothing from starting with warm caches.
const LONG_ITERATION: f64 = 0.05;

/// A group's results. A table that does not apply to the group is empty.
pub struct Figures {
    pub time: Table,
    pub memory: Table,
}

pub fn group(group: &Group, profile: Profile, options: &Options) -> Result<Figures> {
    let memory_title = if group.kind == Kind::Resident { "memory" } else { "peak memory" };
    let mut figures = Figures {
        time: Table::times(group.name, options),
        memory: Table::sizes(&format!("{}: {memory_title}", group.name), options),
    };
    for row in &group.rows {
        let mut trial = Trial { group, row, profile, checksum: None };
        match group.kind {
            Kind::Allocation | Kind::Handles | Kind::Crates | Kind::Checks | Kind::Threads => {
                trial.warm(1, &mut figures)?
            }
            Kind::Entry => trial.warm(ENTRIES, &mut figures)?,
            Kind::Handoff | Kind::Hostile | Kind::Resident => trial.cold(options, &mut figures)?,
        }
    }
    Ok(figures)
}

/// The measurement of one row.
struct Trial<'a> {
    group: &'a Group,
    row: &'a Row,
    profile: Profile,
    checksum: Option<u64>,
}

impl Trial<'_> {
    /// Starts a worker and runs one iteration, which must give the same result as in the others.
    fn first_run(&mut self, contender: &Contender) -> Result<(Worker, f64)> {
        let place = format!("{} on {}/{}", contender.name, self.group.name, self.row.name);
        let command = contender.command(self.group, self.profile)?;
        let mut worker = Worker::start(command, self.row).context(place.clone())?;
        let sample = worker.run(1).context(place.clone())?;
        let expected = *self.checksum.get_or_insert(sample.checksum);
        ensure!(sample.checksum == expected, "{place}: the checksum differs from the others'");
        Ok((worker, sample.elapsed.as_secs_f64()))
    }

    /// Times repeated iterations in one process for each contender.
    fn warm(&mut self, operations: usize, figures: &mut Figures) -> Result<()> {
        let mut contenders = Vec::new();
        for contender in &self.group.contenders {
            let (mut worker, seconds) = self.first_run(contender)?;
            let (name, checksum) = (contender.name, self.checksum);
            contenders.push(harness::Contender::self_timed(name, move |iterations| {
                // The other workers have had the caches since the last sample.
                if seconds < LONG_ITERATION {
                    worker.run(1).expect(name);
                }
                let sample = worker.run(iterations).expect(name);
                assert_eq!(Some(sample.checksum), checksum, "the checksum of {name} changed");
                sample.elapsed
            }));
        }
        figures.time.time_per(&self.row.name, operations, contenders);
        Ok(())
    }

    /// Takes each sample, with its memory, from a new process.
    fn cold(&mut self, options: &Options, figures: &mut Figures) -> Result<()> {
        let (contenders, row) = (&self.group.contenders, &self.row.name);
        let is_resident = self.group.kind == Kind::Resident;
        let rounds = if options.quick || is_resident { 1 } else { 3 };
        let mut samples = vec![(Vec::new(), 0.0_f64); contenders.len()];
        for _ in 0..rounds {
            for (contender, (times, bytes)) in contenders.iter().zip(&mut samples) {
                let (worker, seconds) = self.first_run(contender)?;
                times.push(seconds);
                *bytes = bytes.max(worker.memory(if is_resident { "VmRSS" } else { "VmHWM" })?);
            }
        }
        for (contender, (times, bytes)) in contenders.iter().zip(&mut samples) {
            if !is_resident {
                figures.time.record(row, contender.name, options.summarize(times));
            }
            figures.memory.record(row, contender.name, *bytes);
        }
        Ok(())
    }
}
