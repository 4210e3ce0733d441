use super::run_example;

#[test]
fn what_was_refused_fits_once_a_region_is_added() {
    let run = run_example("firmware_heap", &[]);
    assert_eq!(run.code, Some(0), "{run:?}");
    let lines = Vec::from_iter(run.stdout.lines());
    assert!(lines[0].contains("of 32768 bytes used") && lines[1].contains("failed"), "{run:?}");
    assert!(lines[2].contains("of 294912 bytes used"), "{run:?}");
}
