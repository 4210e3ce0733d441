//! Version 2 of the file format of Valgrind's DHAT.

use alloc::collections::BTreeMap;
use alloc::string::{String, ToString};
use alloc::vec::Vec;
use alloc::{format, vec};

use serde_json::{Value, json};

use super::Stacks;

/// A block that lives for fewer allocations than this is short-lived to the viewer.
const SHORT_LIFE: u64 = 10;
/// Stands for a stack that never leaves std.
const ONLY_STD: usize = 1;

pub(super) fn render(stacks: &Stacks, time: u64, peak_time: u64) -> String {
    let mut frames = vec!["[root]".to_string(), "[std]".to_string()];
    let mut numbers = BTreeMap::new();
    let mut points = Vec::<Value>::new();
    for (callers, figures) in stacks {
        let numbered = callers.iter().map(|caller| {
            *numbers.entry(caller).or_insert_with(|| {
                frames.push(match &caller.location {
                    Some(location) => format!("{} ({location})", caller.function_name()),
                    None => caller.function_name(),
                });
                frames.len() - 1
            })
        });
        points.push(json!({
            "fs": Vec::from_iter(numbered.chain(callers.is_empty().then_some(ONLY_STD))),
            "tb": figures.total.bytes, "tbk": figures.total.blocks, "tl": figures.lifetimes,
            "mb": figures.most.bytes, "mbk": figures.most.blocks,
            "gb": figures.at_peak.bytes, "gbk": figures.at_peak.blocks,
            "eb": figures.live.bytes, "ebk": figures.live.blocks,
        }));
    }
    let command = Vec::from_iter(std::env::args_os()).join(" ".as_ref() as &std::ffi::OsStr);
    let mut file = json!({
        "dhatFileVersion": 2, "mode": "rust-heap", "verb": "Allocated",
        "bklt": true, "bkacc": false,
        "tu": "allocations", "Mtu": "million allocations", "tuth": SHORT_LIFE,
        "cmd": command.to_string_lossy(), "pid": std::process::id(),
        "tg": peak_time, "te": time, "ftbl": frames,
    });
    file["pps"] = Value::Array(points);
    file.to_string()
}
