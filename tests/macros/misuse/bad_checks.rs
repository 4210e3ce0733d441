use tacit_alloc::no_heap;

#[tacit_alloc::test(no_leak)]
fn misspelt() {}

#[tacit_alloc::test(no_allocations, max_allocations = 3)]
fn contradictory() {}

#[tacit_alloc::test]
async fn no_executor() {}

async fn suspended() {
    no_heap!({ async {}.await });
}

fn main() {
    no_heap!(1 + 1);
}
