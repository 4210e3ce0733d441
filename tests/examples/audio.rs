use crate::run_example;

#[test]
fn the_dependency_that_allocates_is_the_only_one_named() {
    let run = run_example("audio", &[]);
    assert_eq!((run.code, run.stdout.matches("error: ").count()), (Some(0), 1), "{run:?}");
    for text in ["played 300 buffers", "lru", "the first of 3 calls"] {
        assert!(run.stdout.contains(text), "{run:?}");
    }
}
