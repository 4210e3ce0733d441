use tacit_alloc::gc::{Gc, unsize};

fn through_deref(text: Gc<'_, String>) -> Gc<'_, str> {
    unsize!(text => str)
}

fn to_another_type(byte: Gc<'_, u8>) -> Gc<'_, u64> {
    unsize!(byte => u64)
}

fn main() {}
