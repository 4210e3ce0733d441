#[tacit_alloc::main]
async fn asynchronous() {}

#[tacit_alloc::main(temp = 4096)]
fn with_arguments() {}

#[tacit_alloc::main]
struct NotAFunction {}

#[tacit_alloc::main]
fn wrong_type() -> u32 {
    "one"
}

fn main() {
    drop((asynchronous(), with_arguments(), NotAFunction {}, wrong_type()));
}
