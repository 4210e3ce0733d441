use tacit_alloc::{Heap, temp_guard, with_allocator};

fn main() {
    with_allocator!(Heap, {
        let _count: u32 = "one";
    });
    let _count: u32 = temp_guard!({ "two" });
    temp_guard!(|_| 1 + undefined);
    with_allocator!(Heap, { "unfinished". });
}
