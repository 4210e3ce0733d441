use std::fmt::Debug;

use tacit_alloc::gc::{Gc, Trace};

#[derive(Trace)]
struct Direct<'gc>(Gc<'gc, String>);

impl Drop for Direct<'_> {
    fn drop(&mut self) {
        println!("{}", self.0);
    }
}

#[derive(Trace)]
struct Generic<T: Debug>(T);

impl<T: Debug> Drop for Generic<T> {
    fn drop(&mut self) {
        println!("{:?}", self.0);
    }
}

fn main() {}
