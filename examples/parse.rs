//! Parses JSON with `serde_json` and Rust with `syn`, on the heap and in an arena.
//!
//! ```text
//! cargo run --release --example parse
//! cargo run --release --example parse -- your.json your.rs
//! ```
//!
//! Neither parser has heard of this crate. `with_allocator!` alone moves their allocations.

use std::fmt::Display;
use std::hint::black_box;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::{Duration, Instant};
use tacit_alloc::{Arena, Implicit, with_allocator};

#[global_allocator]
static ALLOCATOR: Implicit = Implicit::system();

const USAGE: &str = "usage: parse [FILE.json | FILE.rs]...";

/// Some of this library's own source, as the modules of one file.
const OWN_SOURCE: &str = concat!(
    "mod implicit {\n",
    include_str!("../src/router/implicit.rs"),
    "} mod arena {\n",
    include_str!("../src/context/arena.rs"),
    "} mod scope {\n",
    include_str!("../src/context/scope.rs"),
    "} mod temp {\n",
    include_str!("../src/context/temp.rs"),
    "}",
);

#[tacit_alloc::main]
fn main() -> ExitCode {
    let paths = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let outcome = match &paths[..] {
        [] => compare_own_files(),
        [flag] if flag == "--help" || flag == "-h" => {
            println!("{USAGE}");
            Ok(())
        }
        paths => paths.iter().try_for_each(|path| compare_file(path)),
    };
    if let Err(message) = outcome {
        eprintln!("error: {message}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// Parses `text` both ways, checks that the results agree, and prints what each way cost.
fn compare<T: PartialEq, E: Display>(
    name: &str,
    language: &str,
    text: &str,
    parse: impl Fn(&str) -> Result<T, E>,
) -> Result<(), String> {
    let on_heap =
        parse(text).map_err(|error| format!("cannot parse {name} as {language}: {error}"))?;

    let mut arena = Arena::new();
    let in_arena = with_allocator!(&arena, { parse(text) });
    let allocations = arena.stats().allocations;
    // This is safe although the result is live: its blocks stay until it is dropped.
    arena.reset();
    if !in_arena.is_ok_and(|in_arena| in_arena == on_heap) {
        return Err(format!("{name} gave a different result in the arena"));
    }
    drop(on_heap);

    // The two take turns, so that a busy machine slows both.
    let (mut heap_time, mut arena_time) = (Duration::MAX, Duration::MAX);
    let (start, mut rounds) = (Instant::now(), 0);
    while rounds < 3 || start.elapsed() < Duration::from_millis(300) {
        heap_time = heap_time.min(time(|| drop(black_box(parse(text)))));
        arena_time = arena_time.min(time(|| {
            with_allocator!(&arena, { drop(black_box(parse(text))) });
            arena.reset();
        }));
        rounds += 1;
    }

    let gain = heap_time.div_duration_f64(arena_time);
    println!("{name}: {} bytes of {language}, parsed and dropped, best of {rounds}", text.len());
    println!("  heap  {heap_time:>9.1?}");
    println!("  arena {arena_time:>9.1?}  {gain:.2}x the heap's speed");
    println!(
        "  The results are equal. The arena served {allocations} allocations for one parse.\n"
    );
    Ok(())
}

fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn compare_json(name: &str, text: &str) -> Result<(), String> {
    compare(name, "JSON", text, |text| serde_json::from_str::<serde_json::Value>(text))
}

fn compare_rust(name: &str, text: &str) -> Result<(), String> {
    compare(name, "Rust", text, syn::parse_file)
}

fn compare_file(path: &Path) -> Result<(), String> {
    let name = path.display().to_string();
    let compare = match path.extension().map(|end| end.to_ascii_lowercase()) {
        Some(end) if end == "json" => compare_json,
        Some(end) if end == "rs" => compare_rust,
        _ => return Err(format!("{name} is not a .json or .rs file\n{USAGE}")),
    };
    let text =
        std::fs::read_to_string(path).map_err(|error| format!("cannot read {name}: {error}"))?;
    compare(&name, text.trim_start_matches('\u{feff}'))
}

fn compare_own_files() -> Result<(), String> {
    let metadata = Command::new(env!("CARGO"))
        .args(["metadata", "--format-version=1", "--no-deps", "--offline"])
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .output()
        .map_err(|error| format!("cannot run `cargo metadata`: {error}\n{USAGE}"))?;
    if !metadata.status.success() {
        let reason = String::from_utf8_lossy(&metadata.stderr);
        return Err(format!("`cargo metadata` failed: {reason}{USAGE}"));
    }
    compare_json("cargo metadata", &String::from_utf8_lossy(&metadata.stdout))?;
    compare_rust("this crate's source", OWN_SOURCE)
}
