use tacit_alloc::with_allocator;

fn main() {
    with_allocator!(std::alloc::System, {});
}
