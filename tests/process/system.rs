//! Unusual processes and builds.

use std::process::Command;

use crate::programs::Outcome;
use crate::programs::Program::{Abort, Debug, Release};

#[test]
fn the_first_print_may_be_in_an_arena() {
    Debug.run("system first-print").prints("begun in the arena, ended outside\n");
}

#[cfg(target_os = "linux")]
#[test]
fn under_a_limit_on_address_space_an_arena_spills_to_the_heap() {
    let limited = ["-c", "ulimit -v 300000 && exec \"$0\" system fill"];
    let outcome = Outcome::of(Command::new("sh").args(limited).arg(Release.path())).succeeds();
    assert!(outcome.stdout.trim().parse::<u32>().unwrap() > 1000, "{}", outcome.account);
}

#[test]
fn scopes_work_when_panics_abort() {
    Abort.run("violations clean").prints("");
    Abort.run("system panic").aborts().says("the answer is 42");
}

#[test]
fn children_start_while_other_threads_allocate() {
    Release.run("system children").prints("");
}

#[cfg(unix)]
#[test]
fn a_shared_library_has_scopes_of_its_own() {
    use crate::programs::Program::{Bare, Plugin};
    Outcome::of(Command::new(Bare.path()).arg("host").arg(Plugin.path())).prints("");
}
