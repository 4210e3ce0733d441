use tacit_alloc::gc::{Collector, GcCell, Weak};

fn stored(a: &mut Collector, b: &mut Collector) {
    a.mutate(|a| b.mutate(|b| _ = b.alloc(a.alloc(1))));
}

fn weakly(a: &mut Collector, b: &mut Collector) {
    a.mutate(|a| b.mutate(|b| _ = Weak::new(a, b.alloc(1))));
}

fn remembered_elsewhere(a: &mut Collector, b: &mut Collector) {
    a.mutate(|a| b.mutate(|b| a.alloc(GcCell::new(1)).set(b, 2)));
}

fn main() {}
