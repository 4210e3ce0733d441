//! Process-wide statistics, use of the heap, and the warning about survivors.

use crate::programs::Program::{Debug, Release};

#[test]
fn statistics_follow_blocks_from_live_to_cached() {
    Debug.run("figures statistics").prints("");
}

#[test]
fn a_request_that_the_heap_refuses_is_no_spill() {
    Debug.run("figures refused").prints("");
}

#[test]
fn a_new_arena_and_an_unused_temp_take_nothing() {
    Debug.run("figures lazy").prints("");
}

#[cfg(target_os = "linux")]
#[test]
fn an_arena_with_capacity_needs_neither_heap_nor_new_pages() {
    Debug.run("figures capacity").prints("");
}

#[test]
fn warm_scopes_never_call_the_heap() {
    Debug.run("figures warm").prints("");
}

#[test]
fn a_guard_leaves_usage_as_it_found_it() {
    Debug.run("figures guard").prints("");
}

#[test]
fn temp_keeps_no_more_than_its_size() {
    Debug.run("figures temp-size").prints("");
}

#[test]
fn temp_is_torn_down_with_the_outermost_run_or_the_thread() {
    Debug.run("figures tear-down").prints("");
}

#[test]
fn a_few_survivors_raise_no_warning() {
    Release.run("warning few").prints("");
}

#[test]
fn costly_survivors_raise_a_few_warnings_outside_the_allocator() {
    for scenario in ["warning many", "warning locked"] {
        let log = Release.run(scenario).succeeds().stdout;
        assert!((1..20).contains(&log.lines().count()), "{log}");
        let is_warning = |line: &str| {
            ["WARN tacit_alloc", "pinned_bytes=", "context::outer"]
                .iter()
                .all(|it| line.contains(it))
        };
        assert!(log.lines().all(is_warning), "{log}");
    }
}
