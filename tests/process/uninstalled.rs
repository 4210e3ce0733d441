//! Without `Implicit` as the global allocator.

use crate::programs::Program::Bare;

#[test]
fn what_a_library_may_use_works() {
    Bare.run("library").prints("");
}

#[test]
fn what_would_check_nothing_panics_with_the_line_to_add() {
    for scenario in ["run", "panic", "nil"] {
        Bare.run(scenario).fails().says("#[global_allocator]").says("bare.rs:");
    }
}

#[test]
fn a_future_that_would_check_nothing_panics_once() {
    Bare.run("future").fails().says("#[global_allocator]");
}
