//! Figures by row and contender, shown as Markdown.

use crate::Options;
use crate::timing::{Contender, race};
use std::collections::HashMap;
use std::fmt;

/// A row for each workload and a column for each contender.
///
/// Each figure is shown with its ratio to the first column, so above 1 the first column wins.
/// A table with no rows shows as nothing.
pub struct Table {
    title: String,
    options: Options,
    show: fn(f64) -> String,
    rows: Vec<String>,
    columns: Vec<String>,
    figures: HashMap<(String, String), f64>,
}

impl Table {
    /// A table of seconds.
    pub fn times(title: &str, options: &Options) -> Self {
        Self::new(title, options, |seconds| scaled(seconds * 1e9, 1e3, &["ns", "µs", "ms", "s"]))
    }

    /// A table of bytes.
    pub fn sizes(title: &str, options: &Options) -> Self {
        Self::new(title, options, |bytes| scaled(bytes, 1024.0, &["B", "KiB", "MiB", "GiB"]))
    }

    /// A table whose figures `show` formats.
    pub fn new(title: &str, options: &Options, show: fn(f64) -> String) -> Self {
        let (rows, columns, figures) = Default::default();
        Self { title: title.into(), options: options.clone(), show, rows, columns, figures }
    }

    /// Whether the command line selects `row`. Ask before a costly set-up.
    pub fn selects(&self, row: &str) -> bool {
        self.options.selects_row(&self.title, row)
    }

    /// Times the selected contenders in turn, and records each one's time per iteration.
    pub fn time<'a>(&mut self, row: &str, contenders: impl IntoIterator<Item = Contender<'a>>) {
        self.time_per(row, 1, contenders);
    }

    /// Like [`time`](Self::time), but per operation, where an iteration does `operations`.
    pub fn time_per<'a>(
        &mut self,
        row: &str,
        operations: usize,
        contenders: impl IntoIterator<Item = Contender<'a>>,
    ) {
        if !self.selects(row) {
            return;
        }
        let mut contenders = Vec::from_iter(contenders);
        contenders.retain(|contender| self.options.selects_contender(&contender.name));
        let times = race(&mut contenders, &self.options);
        for (contender, seconds) in contenders.iter().zip(times) {
            self.record(row, &contender.name, seconds / operations as f64);
        }
    }

    /// Records a figure that the caller measured.
    pub fn record(&mut self, row: &str, contender: &str, figure: f64) {
        for (names, name) in [(&mut self.rows, row), (&mut self.columns, contender)] {
            if !names.iter().any(|known| known == name) {
                names.push(name.into());
            }
        }
        self.figures.insert((row.into(), contender.into()), figure);
    }

    /// The names of the rows that hold a figure.
    pub fn rows(&self) -> impl Iterator<Item = &str> {
        self.rows.iter().map(String::as_str)
    }

    /// The figure in one cell.
    pub fn get(&self, row: &str, contender: &str) -> Option<f64> {
        self.figures.get(&(row.into(), contender.into())).copied()
    }

    /// One contender's figure over another's, in one row.
    pub fn ratio(&self, row: &str, contender: &str, base: &str) -> Option<f64> {
        Some(self.get(row, contender)? / self.get(row, base)?)
    }

    /// The geometric mean of [`ratio`](Self::ratio), over the rows that hold both figures.
    pub fn mean_ratio(&self, contender: &str, base: &str) -> Option<f64> {
        geometric_mean(self.rows().filter_map(|row| self.ratio(row, contender, base)))
    }

    fn cell(&self, row: &str, column: &str) -> String {
        let Some(figure) = self.get(row, column) else { return String::new() };
        match self.ratio(row, column, &self.columns[0]) {
            Some(ratio) if column != self.columns[0] => {
                format!("{} ({ratio:.2}×)", (self.show)(figure))
            }
            _ => (self.show)(figure),
        }
    }

    fn line(&self, label: &str, cell: impl Fn(&str) -> String) -> Vec<String> {
        [label.into()].into_iter().chain(self.columns.iter().map(|column| cell(column))).collect()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(base) = self.columns.first() else { return Ok(()) };
        let mut lines = vec![self.line("", str::to_string)];
        lines.extend(self.rows().map(|row| self.line(row, |column| self.cell(row, column))));
        if self.rows.len() > 1 && self.columns.len() > 1 {
            lines.push(self.line("geometric mean", |column| {
                self.mean_ratio(column, base).map_or(String::new(), |mean| format!("{mean:.2}×"))
            }));
        }
        let widths: Vec<usize> = (0..=self.columns.len())
            .map(|column| lines.iter().map(|line| line[column].chars().count()).fold(3, usize::max))
            .collect();
        let mut rule: Vec<String> =
            widths.iter().map(|width| "-".repeat(width - 1) + ":").collect();
        rule[0] = "-".repeat(widths[0]);
        lines.insert(1, rule);

        writeln!(out, "### {}\n", self.title)?;
        for line in lines {
            write!(out, "| {:1$} |", line[0], widths[0])?;
            for (cell, width) in line.iter().zip(&widths).skip(1) {
                write!(out, " {cell:>width$} |")?;
            }
            writeln!(out)?;
        }
        writeln!(out)
    }
}

/// The geometric mean, or `None` of nothing.
pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let logs: Vec<f64> = values.into_iter().map(f64::ln).collect();
    (!logs.is_empty()).then(|| (logs.iter().sum::<f64>() / logs.len() as f64).exp())
}

/// `value` to three figures, in the largest unit that keeps it above 1.
fn scaled(mut value: f64, step: f64, units: &[&str]) -> String {
    let mut unit = 0;
    while value >= step && unit + 1 < units.len() {
        value /= step;
        unit += 1;
    }
    let decimals = usize::from(value < 100.0) + usize::from(value < 10.0);
    format!("{value:.decimals$} {}", units[unit])
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    #[test]
    fn shows_times_with_ratios_and_their_geometric_mean() {
        let taking = |name, micros: u64| {
            Contender::self_timed(name, move |iterations| {
                Duration::from_micros(micros * iterations)
            })
        };
        let mut table = Table::times("T", &Options { quick: true, ..Options::default() });
        table.time("x", [taking("a", 1), taking("b", 2)]);
        table.time_per("y", 10, [taking("a", 5), taking("b", 40)]);
        let expected = "### T

|                |       a |               b |
| -------------- | ------: | --------------: |
| x              | 1.00 µs | 2.00 µs (2.00×) |
| y              |  500 ns | 4.00 µs (8.00×) |
| geometric mean |   1.00× |           4.00× |

";
        assert_eq!(table.to_string(), expected);
    }
}
