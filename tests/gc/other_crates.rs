//! Tests that compile a user's crate.

#[test]
fn a_pointer_can_neither_hide_nor_escape() {
    trybuild::TestCases::new().compile_fail("tests/gc/misuse/*.rs");
}
