use tacit_alloc::{temp_guard, with_allocator};

fn main() {
    with_allocator!();
    with_allocator!({ 1 });
    with_allocator!(tacit_alloc::Heap { 1 });
    with_allocator!(, { 1 });
    with_allocator!(tacit_alloc::Heap, || 1);
    temp_guard!();
    temp_guard!(1 + 1);
    temp_guard!(|| 1);
    temp_guard!(|a, b| 1);
    temp_guard!(|temp);
    temp_guard!(|temp|);
}
