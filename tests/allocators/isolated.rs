//! Runs part of a test in a process of its own.

use std::process::Command;

const IS_CHILD: &str = "TACIT_ALLOC_ISOLATED_TEST";

pub struct Run {
    pub stderr: String,
    /// It neither finished nor unwound.
    pub aborted: bool,
}

/// Starts the calling test again in a child process, where it runs `body` and exits.
pub fn run(body: impl FnOnce()) -> Run {
    if std::env::var_os(IS_CHILD).is_some() {
        body();
        std::process::exit(0);
    }
    let output = Command::new(std::env::current_exe().unwrap())
        .args([std::thread::current().name().unwrap(), "--exact", "--nocapture"])
        .env(IS_CHILD, "1")
        .output()
        .unwrap();
    let aborted = !matches!(output.status.code(), Some(0 | 101));
    Run { stderr: String::from_utf8_lossy(&output.stderr).into(), aborted }
}
