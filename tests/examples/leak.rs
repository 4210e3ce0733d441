use crate::run_example;

#[test]
fn clears_serde_json_and_names_the_leaking_line() {
    let run = run_example("leak", &[]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert!(run.stdout.starts_with("serde_json: nothing leaked"), "{run:?}");
    assert!(run.stdout.contains("in 4 blocks\n  --> examples/leak.rs:"), "{run:?}");
}
