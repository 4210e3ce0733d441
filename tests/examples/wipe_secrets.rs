use super::run_example;

#[test]
fn every_block_of_the_parser_is_wiped() {
    let run = run_example("wipe_secrets", &[]);
    assert_eq!(run.code, Some(0), "{run:?}");
    let figures =
        Vec::from_iter(run.stdout.split(' ').filter_map(|word| word.parse::<usize>().ok()));
    assert!(matches!(figures[..], [8, wiped, 0] if wiped >= "password".len() + 8), "{run:?}");
}
