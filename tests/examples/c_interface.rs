use super::run_example;

#[test]
fn the_library_gets_its_memory_through_the_hooks_and_returns_it() {
    let run = run_example("c_interface", &[]);
    assert_eq!(run.code, Some(0), "{run:?}");
    assert!(run.stdout.starts_with("1229 primes, the last of them 9973"), "{run:?}");
    assert!(run.stdout.contains("\n0 of 65536 bytes used"), "{run:?}");
}
