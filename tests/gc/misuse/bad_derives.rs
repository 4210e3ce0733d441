use tacit_alloc::gc::Trace;

#[derive(Trace)]
union Either {
    number: u8,
}

#[derive(Trace)]
struct Unnamed<'a, 'b>(&'a u8, &'b u8);

#[derive(Trace)]
#[trace(skip)]
struct Misplaced;

#[derive(Trace)]
struct Misspelt(#[trace(skipped)] u8);

fn main() {}
