//! Flame graphs, drawn by `inferno`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use std::io;

use inferno::flamegraph::{self, Options};

use crate::diagnostics::sites::Figures;

/// What the widths in a flame graph stand for.
///
/// ```
/// assert_eq!(tacit_alloc::Metric::default(), tacit_alloc::Metric::AllocatedBytes);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Metric {
    /// The sizes of all blocks, freed or not.
    #[default]
    AllocatedBytes,
    /// The number of blocks, freed or not.
    Allocations,
    /// The bytes that were live when the total was highest.
    PeakBytes,
    /// The bytes that were live when the profile was taken.
    LiveBytes,
}

impl Metric {
    pub(super) fn of(self, figures: &Figures) -> u64 {
        match self {
            Self::AllocatedBytes => figures.total.bytes,
            Self::Allocations => figures.total.blocks,
            Self::PeakBytes => figures.at_peak.bytes,
            Self::LiveBytes => figures.live.bytes,
        }
    }

    fn title_and_unit(self) -> (&'static str, &'static str) {
        match self {
            Self::AllocatedBytes => ("Allocated bytes", "bytes"),
            Self::Allocations => ("Allocations", "blocks"),
            Self::PeakBytes => ("Bytes at the peak", "bytes"),
            Self::LiveBytes => ("Live bytes", "bytes"),
        }
    }
}

/// `inferno` escapes XML, but its input has no escapes for its own separators, and Rust names have
/// both (`[u8; 4]`). They pass through it as private-use characters.
const SEMICOLON: char = '\u{E000}';
const SPACE: char = '\u{E001}';

fn disguise(character: char) -> char {
    match character {
        ';' => SEMICOLON,
        ' ' => SPACE,
        SEMICOLON | SPACE | '\u{FFFE}' | '\u{FFFF}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() || character.is_whitespace() => char::REPLACEMENT_CHARACTER,
        _ => character,
    }
}

/// Each stack is its functions, outermost first, and its weight.
pub(super) fn render(
    metric: Metric,
    stacks: impl Iterator<Item = (impl Iterator<Item = String>, u64)>,
) -> io::Result<String> {
    let lines = Vec::from_iter(stacks.filter(|&(_, weight)| weight != 0).map(|(names, weight)| {
        let names = Vec::from_iter(names.map(|name| String::from_iter(name.chars().map(disguise))));
        if names.is_empty() {
            format!("[std] {weight}")
        } else {
            format!("{} {weight}", names.join(";"))
        }
    }));
    let (title, unit) = metric.title_and_unit();
    if lines.is_empty() {
        let reason = format!("the profile has no {unit} to draw for `Metric::{metric:?}`");
        return Err(io::Error::new(io::ErrorKind::InvalidInput, reason));
    }
    let mut options = Options::default();
    (options.title, options.count_name, options.deterministic) = (title.into(), unit.into(), true);
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)?;
    Ok(String::from_utf8_lossy(&svg).replace(SEMICOLON, ";").replace(SPACE, " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text() {
        let names = ["# 1", "<&'a [u8; 4] as \"T\">::f", "</title><script>\n", "ends in 7"];
        let stacks = [(names.into_iter().map(String::from), 100)];
        let svg = render(Metric::AllocatedBytes, stacks.into_iter()).unwrap();
        for escaped in [
            "# 1",
            "&lt;&amp;&apos;a [u8; 4] as &quot;T&quot;&gt;::f",
            "&lt;/title&gt;&lt;script&gt;\u{FFFD}",
            "ends in 7",
        ] {
            assert!(svg.contains(&format!("<title>{escaped} (100 bytes")), "{escaped}");
        }
    }
}
