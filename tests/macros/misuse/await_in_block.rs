use tacit_alloc::{Heap, temp_guard, with_allocator};

async fn fetch() -> u32 {
    1
}

async fn handle() {
    with_allocator!(Heap, { fetch().await });
    with_allocator!(Heap, { println!("{}", async { fetch().await }.await) });
    temp_guard!({ fetch().await });
    temp_guard!(|temp| *temp.alloc(1) + fetch().await);
}

fn main() {
    drop(handle());
}
