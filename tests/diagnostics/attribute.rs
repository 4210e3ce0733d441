//! `#[tacit_alloc::test]`. These run beside each other, with their output captured or not.

use std::hint::black_box;
use std::time::Duration;

use tacit_alloc::{Panic, Temp, no_heap, permit, with_allocator};

use crate::counts::bytes;

#[tacit_alloc::test]
fn without_options_anything_goes() {
    assert_eq!(bytes(10).leak().len(), 10);
}

#[tacit_alloc::test(no_leaks, no_allocations)]
fn printing_is_neither_a_leak_nor_an_allocation() {
    for line in 0..40 {
        println!("line {line} of {:?}", [1.5, 2.5]);
    }
    eprintln!("and {}", black_box("one more"));
}

#[tacit_alloc::test]
fn captured_output_is_no_violation() {
    with_allocator!(Panic, { println!("{:>500}", black_box(1)) });
    no_heap!({ println!("{:>5000}", black_box(2)) });
}

#[tacit_alloc::test]
#[should_panic(expected = "allocation of 7 bytes")]
fn what_a_printed_value_allocates_is_a_violation() {
    let value = std::fmt::from_fn(|f| write!(f, "{}", bytes(7).len()));
    with_allocator!(Panic, { println!("{value}") });
}

#[tacit_alloc::test(no_allocations)]
#[should_panic(expected = "too many allocations: 1, with 0 allowed")]
fn an_allocation_in_the_arguments_of_a_print_is_counted() {
    println!("{}", bytes(3).len());
}

#[tacit_alloc::test(no_leaks, no_allocations)]
fn set_up_goes_unchecked() {
    let (mut table, _kept) = permit(|| (bytes(100), bytes(10).leak()));
    table.sort_unstable();
    assert_eq!(table.len(), 100);
}

#[tacit_alloc::test(max_allocations = 1 + 1)]
fn the_maximum_itself_is_allowed() -> Result<(), std::num::ParseIntError> {
    assert_eq!(bytes("4".parse()?).len() + bytes(1).len(), 5);
    Ok(())
}

#[should_panic(expected = "too many allocations: 3, with 2 allowed\n\nallocations: 3, bytes: 12")]
#[tacit_alloc::test(max_allocations = 2)]
fn one_more_fails_whichever_allocator_serves_it() {
    with_allocator!(Temp, { (0..3).for_each(|_| drop(bytes(4))) });
}

#[tacit_alloc::test(no_leaks)]
#[should_panic(expected = "77 bytes in 1 block leaked")]
fn a_leak_fails() {
    bytes(77).leak();
}

#[tacit_alloc::test(no_leaks)]
#[should_panic(expected = "79 bytes in 1 block leaked")]
fn a_leak_in_a_nested_scope_fails_unless_it_is_permitted() {
    with_allocator!(Temp, { (bytes(79).leak(), permit(|| bytes(5).leak()), bytes(6)) });
}

#[tacit_alloc::test(no_leaks)]
fn a_block_freed_on_another_thread_is_no_leak() {
    let block = bytes(9);
    assert_eq!(std::thread::spawn(move || block.len()).join().unwrap(), 9);
}

#[tacit_alloc::test(no_leaks, no_allocations)]
#[should_panic(expected = "its own failure")]
fn a_failing_test_keeps_its_message() {
    panic!("its own failure, with {} bytes", bytes(5).leak().len());
}

#[tokio::test]
#[tacit_alloc::test(no_allocations, no_leaks)]
async fn below_tokio_the_runtime_is_not_checked() {
    assert_eq!(async { 2 }.await, 2);
}

#[tacit_alloc::test(no_allocations, no_leaks)]
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn above_tokio_the_runtime_is_not_checked() -> Result<(), std::fmt::Error> {
    async { Ok(()) }.await
}

#[tacit_alloc::test(no_leaks)]
#[tokio::test]
async fn what_the_runtime_holds_until_its_end_is_no_leak() {
    tokio::task::yield_now().await;
    tokio::time::sleep(Duration::from_millis(1)).await;
    assert_eq!(tokio::spawn(async { bytes(6) }).await.unwrap().len(), 6);
}

#[tacit_alloc::test(no_leaks)]
#[tokio::test]
#[should_panic(expected = "78 bytes in 1 block leaked")]
async fn a_leak_after_an_await_fails() {
    tokio::task::yield_now().await;
    bytes(78).leak();
}

#[tacit_alloc::test(no_leaks)]
#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
#[should_panic(expected = "80 bytes in 1 block")]
async fn a_leak_in_a_task_that_carries_the_context_fails() {
    use tacit_alloc::FutureExt;
    tokio::spawn(async { bytes(80).leak().len() }.in_current_context()).await.unwrap();
}

#[tokio::test]
#[should_panic(expected = "too many allocations")]
#[tacit_alloc::test(no_allocations)]
async fn an_allocation_in_a_future_fails() {
    async { bytes(1) }.await;
}
