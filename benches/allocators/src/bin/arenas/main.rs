//! The arenas beside bumpalo, bump-scope and blink-alloc.

mod shared;
mod single;

fn main() {
    let options = harness::Options::from_env();
    print!("{}", single::typed_methods(&options));
    print!("{}", single::allocator_trait(&options));
    print!("{}", single::growing_vectors(&options));
    print!("{}", single::lifecycle(&options));
    print!("{}", shared::threads(&options));
}
