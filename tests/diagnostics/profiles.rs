//! DHAT files and flame graphs.

use std::hint::black_box;
use std::io::ErrorKind;

use serde_json::Value;
use tacit_alloc::{Metric, Profile};

trait Fill {
    fn fill(self) -> Vec<u8>;
}

impl Fill for &[u8; 4] {
    #[inline(never)]
    fn fill(self) -> Vec<u8> {
        black_box(vec![self[0]; 1000])
    }
}

#[inline(never)]
fn churn() {
    for _ in 0..black_box(5) {
        drop(black_box(vec![1_u8; 100]));
    }
}

#[inline(never)]
fn keep() -> Vec<u8> {
    black_box(vec![1_u8; 30])
}

fn sample() -> Profile {
    let work = || {
        churn();
        let filled = black_box(&[1; 4]).fill();
        let kept = keep();
        drop(filled);
        kept
    };
    tacit_alloc::profile(work).1
}

#[test]
fn the_dhat_file_has_each_stack_with_its_figures() {
    let mut file = Vec::new();
    sample().write_dhat(&mut file).unwrap();
    let file: Value = serde_json::from_slice(&file).unwrap();
    let figures_of = |function: &str| {
        let innermost = |point: &Value| &file["ftbl"][point["fs"][0].as_u64().unwrap() as usize];
        let is_wanted = |point: &&Value| innermost(point).as_str().unwrap().contains(function);
        let point = file["pps"].as_array().unwrap().iter().find(is_wanted).expect(function);
        ["tb", "tbk", "mb", "gb", "eb", "tl"].map(|field| point[field].as_u64().unwrap())
    };
    assert_eq!(figures_of("churn"), [500, 5, 100, 0, 0, 0]);
    assert_eq!(figures_of("<&[u8; 4] as "), [1000, 1, 1000, 1000, 0, 1]);
    assert_eq!(figures_of("keep"), [30, 1, 30, 30, 30, 0]);
    assert_eq!((file["tg"].as_u64(), file["te"].as_u64()), (Some(7), Some(7)));
}

#[test]
fn the_flame_graph_weighs_functions_by_the_metric() {
    let profile = sample();
    let draw = |metric| {
        let mut svg = Vec::new();
        profile.write_flame_graph(metric, &mut svg).unwrap();
        String::from_utf8(svg).unwrap()
    };
    assert!(draw(Metric::Allocations).contains("churn (5 blocks"));
    assert!(draw(Metric::AllocatedBytes).contains("all (1,530 bytes"));
    assert!(draw(Metric::PeakBytes).contains("<title>&lt;&amp;[u8; 4] as "));
    assert!(draw(Metric::LiveBytes).contains("all (30 bytes"));
}

#[test]
fn an_empty_flame_graph_is_an_error_and_writes_nothing() {
    let mut svg = Vec::new();
    let error = tacit_alloc::profile(churn).1.write_flame_graph(Metric::LiveBytes, &mut svg);
    assert_eq!((error.unwrap_err().kind(), svg.len()), (ErrorKind::InvalidInput, 0));
}
