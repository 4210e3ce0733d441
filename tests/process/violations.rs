//! What `Panic` and `Nil` scopes do to a process.

use crate::programs::Program::{self, Abort, Debug, FatLto, Release};

fn check_reports_and_counts(program: Program) {
    let sites = [
        (Some(101), "vector"),
        (Some(102), "loop"),
        (Some(103), "helper"),
        (None, "format"),
        (Some(105), "collect"),
        (None, "map"),
        (Some(107), "growth"),
    ];
    program
        .run("violations sites")
        .fails()
        .reports("violations", &sites)
        .says("the first of 5 allocations")
        .says("the first of 2 allocations")
        .says("|     black_box(vec![1_u8; 101]);")
        .says("|               ^ in `")
        .says("help: ");
    program.run("violations thread").fails().reports("violations", &[(Some(325), "inherited")]);
    program.run("violations clean").prints("");
}

#[test]
fn one_run_names_each_site_once_in_a_debug_build() {
    check_reports_and_counts(Debug);
}

#[test]
fn one_run_names_each_site_once_in_a_release_build() {
    check_reports_and_counts(Release);
}

#[test]
fn one_run_names_each_site_once_under_fat_lto() {
    check_reports_and_counts(FatLto);
}

#[test]
fn without_lines_a_report_names_functions_and_says_how_to_get_lines() {
    let outcome = Abort.run("violations sites").aborts();
    outcome.says("scenarios::violations::helper").says("debug = \"line-tables-only\"");
}

#[cfg(target_os = "linux")]
#[test]
fn without_symbols_a_report_blames_nobody_and_std_still_starts_threads() {
    let stripped = Program::Stripped;
    stripped.run("violations sites").fails().says("--> an unknown caller").says("`strip`");
    stripped.run("defaults std-spawn").prints("done\n");
    stripped.run("defaults std-unscoped").fails().says("555 bytes where");
}

#[test]
fn a_scope_that_never_ends_still_notes_its_violation() {
    Debug.run("violations endless").aborts().says("323 bytes");
}

#[cfg(unix)]
#[test]
fn exiting_with_a_pending_violation_reports_it_and_fails() {
    for program in [Debug, FatLto] {
        program.run("violations exit").fails().reports("violations", &[(Some(321), "before exit")]);
    }
}

#[cfg(unix)]
#[test]
fn a_forgotten_scope_reports_at_exit() {
    Debug.run("violations forgotten").fails().reports("violations", &[(Some(322), "never left")]);
}

#[test]
fn explicit_panic_outside_any_scope_reports_and_aborts() {
    Debug.run("violations explicit").aborts().reports("violations", &[(Some(324), "explicit")]);
}

#[test]
fn a_panic_under_panic_keeps_its_message_and_the_report() {
    let outcome = Debug.run("violations unwinding").fails().says("the answer is 42");
    outcome.reports("violations", &[(Some(326), "before the panic")]);
}

#[test]
fn a_panic_under_nil_keeps_its_message() {
    Debug.run("violations nil-panic").fails().says("the answer is 42");
    Abort.run("violations nil-panic").aborts().says("the answer is 42");
}

#[test]
fn pushing_under_nil_aborts_like_an_exhausted_heap() {
    for program in [Debug, Release, FatLto] {
        program.run("violations nil-push").aborts().says("memory allocation of 2000 bytes failed");
    }
}
