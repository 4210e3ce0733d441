//! `measure`, `no_heap!`, policies and budgets.

use crate::programs::Program::{Abort, Bare, Debug, FatLto, Release};

#[test]
fn counts_and_bans_hold_in_every_build() {
    for program in [Debug, Release, FatLto] {
        program.run("checks counts").prints("");
        program.run("checks record").prints("");
        let ban = program.run("checks ban").fails().says("scenarios/checks.rs:");
        ban.says("heap allocation of 211 bytes inside").says("heap free of 211 bytes inside");
    }
}

#[test]
fn leaks_are_exact_in_every_build() {
    for program in [Debug, Release, FatLto, Abort] {
        program.run("checks leaks").prints("");
    }
}

#[test]
fn the_abort_policy_reports_and_stops_on_the_spot() {
    for scenario in ["checks abort", "checks abort-panic", "checks abort-later"] {
        let outcome = Debug.run(scenario).aborts().says("211 bytes").says("scenarios/checks.rs:");
        assert_eq!(outcome.stdout, "");
    }
}

#[test]
fn survivors_of_many_budgets_pin_bounded_memory() {
    Release.run("checks many-budgets").succeeds();
}

#[test]
fn each_check_panics_without_implicit() {
    for scenario in ["measure", "no-heap", "budget", "policy", "survivors", "track"] {
        Bare.run(scenario).fails().says("#[global_allocator]").says("bare.rs:");
    }
}
