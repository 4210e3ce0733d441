//! Holds the figures against the project's targets.

use crate::contenders::Profile;
use crate::groups::{self, Group, Kind};
use crate::measure::Figures;
use harness::{Table, geometric_mean};
use std::fmt;

const MIB: f64 = (1 << 20) as f64;

const MALLOCS: [&str; 3] = ["mimalloc", "jemalloc", "snmalloc"];

#[derive(Clone, Copy)]
enum Bound {
    AtLeast(f64),
    AtMost(f64),
}

use Bound::{AtLeast, AtMost};

/// The lines of the table of targets. A target whose contenders did not run has none.
#[derive(Default)]
pub struct Verdicts {
    lines: Vec<String>,
    group: &'static str,
}

impl Verdicts {
    pub fn judge(&mut self, group: &Group, Figures { time, memory }: &Figures, profile: Profile) {
        self.group = group.name;
        match group.kind {
            Kind::Allocation => self.allocation(time, profile),
            Kind::Crates => self.crates(time),
            Kind::Checks => {
                self.mean(time, "ours-measure", "ours", AtMost(1.1));
                self.mean(time, "idle-measure", "ours-idle", AtMost(1.1));
                self.mean(time, "roomy-no-heap", "ours-roomy", AtMost(1.1));
                self.mean(time, "ours-budget", "ours", AtMost(1.15));
                self.mean(time, "idle-budget", "ours-idle", AtMost(1.15));
            }
            Kind::Handles => {
                for ours in ["ours-pool", "ours-slab", "ours-list"] {
                    self.mean(time, ours, "glibc", AtMost(1.0));
                }
            }
            Kind::Entry => {
                self.mean(time, "ours", "glibc", AtMost(1.0));
                self.mean(time, "ours-temp", "glibc", AtMost(1.0));
            }
            Kind::Threads => {
                let [one, two] =
                    [groups::ONE_THREAD, groups::TWO_THREADS].map(|row| time.get(row, "ours"));
                let speed_up = one.zip(two).map(|(one, two)| 2.0 * one / two);
                self.add("throughput of two threads / one", speed_up, AtLeast(1.9));
            }
            Kind::Handoff => {
                self.mean(time, "mimalloc", "ours", AtLeast(2.0));
                let [short, long] = [groups::SHORT_HANDOFF, groups::LONG_HANDOFF]
                    .map(|row| memory.get(row, "ours"));
                let growth = short.zip(long).map(|(short, long)| (long - short) / MIB);
                self.add("MiB gained at ten times the length", growth, AtMost(1.0));
            }
            Kind::Hostile => self.hostile(time, memory),
            Kind::Resident => {
                for (row, most) in [(groups::TASKS, 64.0), (groups::RELEASE, 32.0)] {
                    let mib = memory.get(row, "ours").map(|bytes| bytes / MIB);
                    self.add(&format!("MiB, {row}"), mib, AtMost(most));
                }
            }
        }
    }

    fn allocation(&mut self, time: &Table, profile: Profile) {
        if profile == Profile::Release {
            return self.mean(time, "mimalloc", "ours", AtLeast(1.5));
        }
        let fastest_over = |base| {
            geometric_mean(time.rows().filter_map(|row| {
                let [a, b, c] = MALLOCS.map(|peer| time.ratio(row, peer, base));
                Some(a?.min(b?).min(c?))
            }))
        };
        let ceiling = fastest_over("floor").map(|ratio| format!(" (the floor reaches {ratio:.2})"));
        let what = format!("fastest malloc of each row / ours{}", ceiling.unwrap_or_default());
        self.add(&what, fastest_over("ours"), AtLeast(2.0));
        self.mean(time, "glibc", "ours", AtLeast(4.0));
        self.mean(time, "rallocator", "ours", AtLeast(10.0));
        self.idle(time, AtMost(1.2));
    }

    fn crates(&mut self, time: &Table) {
        self.mean(time, "ours", "floor", AtMost(1.05));
        self.worst(time, "ours / mimalloc", 1.0, |row| time.ratio(row, "ours", "mimalloc"));
        self.idle(time, AtMost(1.03));
    }

    fn idle(&mut self, time: &Table, bound: Bound) {
        self.mean(time, "ours-idle", "glibc", bound);
        self.mean(time, "ours-mi-idle", "mimalloc", bound);
    }

    fn hostile(&mut self, time: &Table, memory: &Table) {
        for ours in ["ours", "ours-fresh", "ours-temp"] {
            self.worst(time, &format!("{ours} / glibc"), 1.3, |row| time.ratio(row, ours, "glibc"));
            self.worst(memory, &format!("peak of {ours} / (1.5 × glibc + 8 MiB)"), 1.0, |row| {
                Some(memory.get(row, ours)? / (1.5 * memory.get(row, "glibc")? + 8.0 * MIB))
            });
        }
    }

    /// Judges the geometric mean of one contender's figures over another's.
    fn mean(&mut self, table: &Table, contender: &str, base: &str, bound: Bound) {
        self.add(&format!("{contender} / {base}"), table.mean_ratio(contender, base), bound);
    }

    /// Judges the row with the highest figure.
    fn worst(&mut self, table: &Table, what: &str, most: f64, of: impl Fn(&str) -> Option<f64>) {
        let figures = table.rows().filter_map(|row| Some((row, of(row)?)));
        if let Some((row, figure)) = figures.max_by(|a, b| a.1.total_cmp(&b.1)) {
            self.add(&format!("{what}, at worst: {row}"), Some(figure), AtMost(most));
        }
    }

    fn add(&mut self, what: &str, figure: Option<f64>, bound: Bound) {
        let Some(figure) = figure else { return };
        let (sign, limit, is_met) = match bound {
            AtLeast(limit) => ('≥', limit, figure >= limit),
            AtMost(limit) => ('≤', limit, figure <= limit),
        };
        let (group, verdict) = (self.group, if is_met { "met" } else { "MISSED" });
        self.lines
            .push(format!("| {verdict:6} | {figure:8.3} | {sign} {limit:<4} | {group}: {what} |"));
    }
}

impl fmt::Display for Verdicts {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.lines.is_empty() {
            return Ok(());
        }
        writeln!(out, "### Targets\n")?;
        writeln!(out, "|        | Measured | Target | Of the rows that ran |")?;
        writeln!(out, "| ------ | -------: | ------ | -------------------- |")?;
        writeln!(out, "{}\n", self.lines.join("\n"))
    }
}
