use tacit_alloc::gc::{Collector, Gc, Root};

fn returned(collector: &mut Collector) {
    let _ = collector.mutate(|m| m.alloc(1));
}

fn borrowed(collector: &mut Collector) {
    let mut outside = &0;
    collector.mutate(|m| outside = Gc::get_ref(m.alloc(1)));
}

fn rooted_as_static(collector: &mut Collector) {
    let _: Root![Gc<'static, i32>] = collector.mutate(|m| m.root(m.alloc(m.alloc(1))));
}

fn collected_meanwhile(collector: &mut Collector) {
    collector.mutate(|_| collector.collect_full());
}

fn main() {}
