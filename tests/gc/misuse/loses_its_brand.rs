use std::any::Any;
use std::fmt::Display;

use tacit_alloc::gc::{Gc, GcCell, unsize};

fn as_any<'gc>(p: Gc<'gc, Gc<'gc, u8>>) {
    unsize!(p => dyn Any);
}

fn as_a_static_trait_object<'gc>(p: Gc<'gc, Gc<'gc, u8>>) -> Gc<'gc, dyn Display + 'static> {
    unsize!(p => dyn Display)
}

fn by_a_shorter_brand<'gc: 'short, 'short>(p: Gc<'gc, u8>) -> Gc<'short, u8> {
    p
}

fn by_a_shorter_content<'gc, 'short>(
    p: Gc<'gc, GcCell<'gc, &'static u8>>,
) -> Gc<'gc, GcCell<'gc, &'short u8>> {
    p
}

fn main() {}
