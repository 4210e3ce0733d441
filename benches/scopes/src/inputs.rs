//! Documents for the unmodified crates to parse. The generated ones are the same in every run.

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use serde_json::{Value, json};
use std::fs;
use std::path::Path;

const WORDS: [&str; 16] = [
    "amber", "basket", "cedar", "delivery", "east", "fragile", "garden", "harbour", "invoice",
    "jar", "kettle", "linen", "market", "north", "oak", "parcel",
];

fn words(random: &mut Rng, most: usize, separator: &str) -> String {
    let count = random.usize(1..=most);
    Vec::from_iter((0..count).map(|_| WORDS[random.usize(..WORDS.len())])).join(separator)
}

/// A shop's export, with the nesting and the mix of strings and numbers of a typical API.
pub fn orders(count: usize) -> Value {
    let random = &mut Rng::with_seed(1);
    json!({ "version": 3, "orders": Value::from_iter((0..count).map(|id| order(random, id))) })
}

fn order(random: &mut Rng, id: usize) -> Value {
    let items = Value::from_iter((0..random.usize(1..=5)).map(|_| {
        json!({
            "sku": format!("SKU-{:06}", random.u32(..1_000_000)),
            "title": words(random, 5, " "),
            "quantity": random.u8(1..10),
            "price": f64::from(random.u32(100..50_000)) / 100.0,
        })
    }));
    json!({
        "id": 100_000 + id,
        "placed": format!("2024-{:02}-{:02}T09:30:00Z", random.u8(1..=12), random.u8(1..=28)),
        "paid": random.bool(),
        "customer": {
            "email": format!("{}@example.com", words(random, 2, ".")),
            "address": { "street": words(random, 3, " "), "postcode": random.u32(10_000..99_999) },
        },
        "items": items,
        "tags": Value::from_iter((0..random.usize(1..=4)).map(|_| words(random, 1, ""))),
        "note": words(random, 20, " "),
    })
}

/// `value` in block style, indented by `depth` levels.
pub fn yaml(value: &Value, depth: usize) -> String {
    let entry =
        |label: &str, value| format!("\n{}{label}{}", "  ".repeat(depth), yaml(value, depth + 1));
    match value {
        Value::Object(map) => {
            map.iter().map(|(key, value)| entry(&format!("{key}:"), value)).collect()
        }
        Value::Array(values) => values.iter().map(|value| entry("-", value)).collect(),
        scalar => format!(" {scalar}"),
    }
}

/// `value` as an element. The strings of [`orders`] hold nothing that needs escaping.
pub fn xml(name: &str, value: &Value) -> String {
    let content: String = match value {
        Value::Object(map) => map.iter().map(|(key, value)| xml(key, value)).collect(),
        Value::Array(values) => values.iter().map(|value| xml("entry", value)).collect(),
        Value::String(text) => text.clone(),
        scalar => return format!("<{name} value=\"{scalar}\"/>"),
    };
    format!("<{name}>{content}</{name}>")
}

/// One pattern that matches any of a web service's routes.
pub fn routes(count: usize) -> String {
    let random = &mut Rng::with_seed(1);
    let parameters = ["[0-9]{1,10}", "[a-z][a-z0-9_-]*", "[0-9a-f]{8}-[0-9a-f]{4}", r"[^/]+\.\w+"];
    let routes = (0..count).map(|index| {
        let (path, parameter) = (words(random, 3, "/"), parameters[index % parameters.len()]);
        format!(r"^(?:GET|POST) /v[12]/{path}/(?<id{index}>{parameter})(?:\?[^ #]*)?$")
    });
    Vec::from_iter(routes).join("|")
}

/// The files of this repository that match `pattern`, as the modules of one file.
pub fn rust(pattern: &str) -> Result<String> {
    let root = glob::Pattern::escape(env!("CARGO_MANIFEST_DIR"));
    let mut source = String::new();
    for (index, path) in glob::glob(&format!("{root}/../../{pattern}"))?.enumerate() {
        source += &format!("mod file{index} {{\n{}}}\n", fs::read_to_string(path?)?);
    }
    ensure!(!source.is_empty(), "no file in the repository matches {pattern}");
    Ok(source)
}

/// The user's JSON, checked here so that no worker meets an error.
pub fn json_file(path: &Path) -> Result<String> {
    let name = path.display();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let text = text.trim_start_matches('\u{feff}');
    serde_json::from_str::<Value>(text).with_context(|| format!("{name} is not valid JSON"))?;
    Ok(text.into())
}
