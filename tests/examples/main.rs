//! Runs the examples as a user would.
#![cfg(feature = "std")]

mod audio;
mod c_interface;
mod firmware_heap;
mod leak;
mod parse;
mod wipe_secrets;
// Elsewhere the server would outlive cargo.
#[cfg(all(feature = "tower", unix))]
mod tenants;

use std::ffi::OsStr;
use std::process::Command;

/// What an example did.
#[derive(Debug)]
struct Run {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

fn run_example(name: &str, arguments: &[&OsStr]) -> Run {
    let output = Command::new(env!("CARGO"))
        .args(["run", "--quiet", "--example", name, "--"])
        .args(arguments)
        .output()
        .unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|out| String::from_utf8(out).unwrap());
    Run { code: output.status.code(), stdout, stderr }
}
