use tacit_alloc::{Arena, with_allocator};

fn main() {
    let mut arena = Arena::new();
    with_allocator!(&arena, { arena.reset() });
}
