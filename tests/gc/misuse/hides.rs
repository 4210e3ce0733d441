use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use tacit_alloc::gc::{Gc, Mutator, Trace, Untraced};

fn in_a_hasher<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(HashMap::<u8, u8, _>::with_hasher(p));
}

fn in_a_key<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(HashMap::from([(p, 0)]));
}

fn in_a_set<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(BTreeSet::from([p]));
}

fn behind_a_leaked_reference<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(&*Box::leak(Box::new(p)));
}

fn as_a_reference<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(Gc::get_ref(p));
}

fn in_a_cell_with_no_barrier<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(Cell::new(p));
}

fn in_a_ref_cell_with_no_barrier<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(RefCell::new(p));
}

fn shared<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(Rc::new(p));
}

fn in_a_closure<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(Untraced(move || *p));
}

#[derive(Trace)]
struct Skipped<'gc>(#[trace(skip)] Gc<'gc, u8>);

#[derive(Trace)]
struct SkippedParameter<T>(#[trace(skip)] T);

fn in_a_skipped_parameter<'gc>(m: Mutator<'gc>, p: Gc<'gc, u8>) {
    m.alloc(SkippedParameter(p));
}

#[derive(Trace)]
struct TwoHeaps<'gc, 'other>(Gc<'gc, u8>, Gc<'other, u8>);

fn main() {}
