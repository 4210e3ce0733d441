//! The driver's side of its conversation with a worker process.

use crate::groups::Row;
use anyhow::{Context, Result};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::time::Duration;

/// A process that is ready to run one row.
pub struct Worker {
    process: Child,
    orders: ChildStdin,
    answers: BufReader<ChildStdout>,
}

/// The outcome of some iterations.
pub struct Sample {
    pub elapsed: Duration,
    pub checksum: u64,
}

impl Worker {
    pub fn start(mut command: Command, row: &Row) -> Result<Self> {
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let orders = process.stdin.take().expect("stdin is piped");
        let answers = BufReader::new(process.stdout.take().expect("stdout is piped"));
        let mut worker = Self { process, orders, answers };
        write!(worker.orders, "{}\n{}\n{}", row.workload, row.input.len(), row.input)?;
        Ok(worker)
    }

    pub fn run(&mut self, iterations: u64) -> Result<Sample> {
        self.orders.write_all(format!("{iterations}\n").as_bytes())?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        let Some((nanoseconds, checksum)) = answer.trim_end().split_once(' ') else {
            anyhow::bail!("the worker ended with {}", self.process.wait()?);
        };
        let elapsed = Duration::from_nanos(nanoseconds.parse()?);
        Ok(Sample { elapsed, checksum: checksum.parse()? })
    }

    /// The bytes that a line of the process's status gives, such as `VmRSS`.
    pub fn memory(&self, field: &str) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kib = status.split_whitespace().skip_while(|word| !word.starts_with(field)).nth(1);
        Ok(kib.with_context(|| format!("no {field} in the status"))?.parse::<f64>()? * 1024.0)
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        // Both fail only if the process has already gone.
        _ = self.process.kill();
        _ = self.process.wait();
    }
}
