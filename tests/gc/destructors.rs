//! Destructors run once, and no panic leaves a pointer dangling.

use tacit_alloc::gc::{Builder, Collector, Gc, Root, Trace, Tracer};

use crate::{Drops, Link, Token, list, panic_of, stressed, values};

#[derive(Trace)]
struct Bomb(Token);

impl Drop for Bomb {
    fn drop(&mut self) {
        panic!("in a destructor");
    }
}

#[test]
fn dropping_the_collector_drops_objects_of_every_age_and_size() {
    let (mut collector, drops) = (Collector::new(), Drops::default());
    let mut roots: Vec<Root![[Token]]> = Vec::new();
    for _ in 0..3 {
        collector.collect_minor();
        for len in [1, 5000] {
            roots.push(collector.mutate(|m| m.root(m.alloc_slice_with(len, |_| drops.token()))));
        }
    }
    assert_eq!(drops.count(), 0);
    drop(collector);
    assert_eq!(drops.count(), 3 * 5001);
}

#[test]
fn panicking_destructors_stop_neither_the_others_nor_the_collector() {
    for collect in [Collector::collect_minor, Collector::collect_full] {
        let (mut collector, drops) = (stressed(), Drops::default());
        let root: Root![Link<'_>] = collector.mutate(|m| {
            for _ in 0..3 {
                m.alloc(Bomb(drops.token()));
                m.alloc(drops.token());
            }
            m.root(list(m, 100))
        });
        assert_eq!(panic_of(|| collect(&mut collector)), "in a destructor");
        assert_eq!(drops.count(), 6);
        collector.mutate(|m| {
            assert!(values(root.get(m)).eq((0..100).rev()));
            m.alloc(Bomb(drops.token()));
            m.alloc(Bomb(drops.token()));
        });
        assert_eq!(panic_of(|| drop(collector)), "in a destructor");
        assert_eq!(drops.count(), 8);
    }
}

#[test]
fn a_panic_in_a_trace_poisons_the_collector_and_loses_no_destructor() {
    /// Its second trace panics. The first is as it is allocated.
    struct Faulty<'gc>(Gc<'gc, Token>, #[expect(dead_code)] Token, bool);

    #[expect(unsafe_code)]
    // SAFETY: it visits its one pointer.
    unsafe impl<'gc> Trace<'gc> for Faulty<'gc> {
        fn trace(&mut self, tracer: &mut Tracer<'gc>) {
            tracer.visit(&mut self.0);
            assert!(!std::mem::replace(&mut self.2, true), "in a trace");
        }
    }

    for collect in [Collector::collect_minor, Collector::collect_full] {
        let (mut collector, drops) = (Builder::new().build(), Drops::default());
        let root: Root![[Gc<'_, Faulty<'_>>]] = collector.mutate(|m| {
            let faulty = |_| m.alloc(Faulty(m.alloc(drops.token()), drops.token(), false));
            m.root(m.alloc_slice_with(5, faulty))
        });
        assert!(panic_of(|| collect(&mut collector)).contains("in a trace"));
        assert!(panic_of(|| collector.mutate(|m| root.get(m).len())).contains("poisoned"));
        assert!(panic_of(|| collect(&mut collector)).contains("poisoned"));
        assert!(collector.stats().used > 0 && drops.count() == 0);
        drop(collector);
        assert_eq!(drops.count(), 10);
    }

    // Outside a collection, it harms nothing.
    let (mut collector, drops) = (stressed(), Drops::default());
    collector.mutate(|m| {
        let faulty = Faulty(m.alloc(drops.token()), drops.token(), true);
        assert!(panic_of(|| m.alloc(faulty)).contains("in a trace"));
    });
    collector.collect_minor();
    assert_eq!(drops.count(), 2);
}

#[test]
fn a_panic_while_filling_a_slice_drops_the_items_made() {
    for len in [10, 100_000] {
        let (mut collector, drops) = (stressed(), Drops::default());
        let item = |index| if index < 4 { drops.token() } else { panic!("in an item") };
        assert_eq!(
            panic_of(|| collector.mutate(|m| m.alloc_slice_with(len, item).len())),
            "in an item"
        );
        collector.collect_full();
        assert_eq!((drops.count(), collector.stats().used), (4, 0));
    }
}

#[test]
fn a_destructor_may_clone_and_drop_roots() {
    use std::cell::RefCell;
    use std::rc::Rc;

    #[derive(Trace)]
    struct Heir(Root![str], Rc<RefCell<Vec<Root![str]>>>);

    impl Drop for Heir {
        fn drop(&mut self) {
            self.1.borrow_mut().extend(vec![self.0.clone(); 100]);
        }
    }

    let (mut collector, saved) = (stressed(), Rc::new(RefCell::new(Vec::new())));
    collector.mutate(|m| _ = m.alloc(Heir(m.root(m.alloc_str("kept")), saved.clone())));
    crate::through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| assert_eq!(&*saved.borrow()[99].get(m), "kept"));
    });
}
