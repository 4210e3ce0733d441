//! Workloads that run unmodified crates. Each builds a tree from its input and drops it.
//!
//! They have workers of their own, since linking them with fat LTO takes a while.

use scopes_work::{Job, Setup, scoped};
use std::hint::black_box;

/// A [`Suite`](scopes_work::Suite) of single-threaded workloads that keep nothing from one
/// iteration to the next, but for statics that the first one fills.
pub fn job(setup: &Setup) -> Option<Job> {
    let text = setup.input;
    Some(match &*setup.workload {
        "serde_json" => scoped(move || json_len(&black_box(parse_json(text)))),
        "serde_json clone" => {
            let value = parse_json(text);
            scoped(move || json_len(&black_box(value.clone())))
        }
        "syn" => scoped(move || black_box(syn::parse_file(text).unwrap()).items.len()),
        "toml" => scoped(move || black_box(text.parse::<toml::Table>().unwrap()).len()),
        "regex-syntax" => scoped(move || {
            black_box(regex_syntax::parse(text).unwrap()).properties().explicit_captures_len()
        }),
        "yaml-rust2" => {
            scoped(move || black_box(yaml_rust2::YamlLoader::load_from_str(text).unwrap()).len())
        }
        "xmltree" => scoped(move || {
            black_box(xmltree::Element::parse(text.as_bytes()).unwrap()).children.len()
        }),
        _ => return None,
    })
}

fn parse_json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}

fn json_len(value: &serde_json::Value) -> usize {
    value.as_object().map_or(0, serde_json::Map::len)
}
