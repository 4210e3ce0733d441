//! Profiles two unmodified crates, and writes `dhat-heap.json` and `heap.svg` to the current folder.
//!
//! `cargo run --example profile --features profiles`

use std::fs::File;

use serde_json::{Value, json};
use tacit_alloc::{Implicit, Metric};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

fn parse_orders(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

fn parse_type(text: &str) -> syn::Type {
    syn::parse_str(text).unwrap()
}

fn main() -> std::io::Result<()> {
    let order = |id| json!({ "id": id, "items": ["tea", "jam"] });
    let orders = Value::from_iter((0..8).map(order)).to_string();

    let (_, profile) =
        tacit_alloc::profile(|| (parse_orders(&orders), parse_type("&[(u8, u16); 4]")));
    profile.write_dhat(File::create("dhat-heap.json")?)?;
    profile.write_flame_graph(Metric::AllocatedBytes, File::create("heap.svg")?)?;
    println!("wrote dhat-heap.json and heap.svg");
    Ok(())
}
