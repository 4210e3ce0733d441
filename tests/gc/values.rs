//! Values of every size, alignment and container come through collections unchanged.

use std::collections::{BTreeMap, HashMap, LinkedList, VecDeque};
use std::hash::{BuildHasher, RandomState};

use hashbrown::HashTable;
use tacit_alloc::Heap;
use tacit_alloc::gc::{Gc, GcRefCell, Root, Trace, unsize};

use crate::{Drops, Token, stressed, through_every_stage};

macro_rules! alignment_tests {
    ($($name:ident: $align:literal,)*) => {$(
        #[test]
        fn $name() {
            #[derive(Trace)]
            #[repr(align($align))]
            struct Value([u8; 3]);

            thread_local!(static DROPS: Drops = Drops::default());
            impl Drop for Value {
                fn drop(&mut self) {
                    assert!(std::ptr::from_ref(self).is_aligned());
                    DROPS.with(Drops::token);
                }
            }

            let mut collector = stressed();
            let root: Root![[(Gc<'_, Value>, Gc<'_, str>, Gc<'_, [Value]>)]] = collector.mutate(|m| {
                m.root(m.alloc_slice_with(9, |index| {
                    let value = |_| Value([index as u8; 3]);
                    // The text shifts each value to another offset.
                    let text = m.alloc_str(&"x".repeat(5 * index));
                    (m.alloc(value(0)), text, m.alloc_slice_with(index % 3, value))
                }))
            });
            through_every_stage(&mut collector, |collector| {
                collector.mutate(|m| {
                    for (index, (one, text, many)) in root.get(m).iter().enumerate() {
                        assert_eq!((text.len(), many.len()), (5 * index, index % 3));
                        assert_eq!([&raw const **one, many.as_ptr()].map(|p| p.is_aligned()), [true; 2]);
                        assert!(many.iter().chain([&**one]).all(|v| v.0 == [index as u8; 3]));
                    }
                });
                assert_eq!(DROPS.with(Drops::count), 0);
            });
            drop(root);
            collector.collect_full();
            assert_eq!(DROPS.with(Drops::count), 18);
            drop(collector);
            assert_eq!(DROPS.with(Drops::count), 18);
        }
    )*};
}

alignment_tests! {
    values_aligned_to_1_keep_their_contents_and_drop_once: 1,
    values_aligned_to_16_keep_their_contents_and_drop_once: 16,
    values_aligned_to_64_keep_their_contents_and_drop_once: 64,
    values_aligned_to_4096_keep_their_contents_and_drop_once: 4096,
    values_aligned_to_32768_keep_their_contents_and_drop_once: 32768,
}

#[test]
fn values_of_no_size_keep_their_identity() {
    let mut collector = stressed();
    let root: Root![([Gc<'_, ()>; 3], Gc<'_, [()]>, Gc<'_, str>)] = collector.mutate(|m| {
        let shared = m.alloc(());
        m.root(m.alloc(([shared, m.alloc(()), shared], m.alloc_slice(&[(); 999]), m.alloc_str(""))))
    });
    through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| {
            let ([a, b, c], units, empty) = *root.get(m);
            assert!(Gc::ptr_eq(a, c) && !Gc::ptr_eq(a, b));
            assert_eq!((units.len(), &*empty), (999, ""));
        });
    });
}

#[test]
fn strings_on_both_sides_of_the_large_size_survive() {
    let mut collector = stressed();
    let text = |index: usize| "é".repeat((32 << 10) / 2 - 20 + index);
    let root: Root![[Gc<'_, str>]] =
        collector.mutate(|m| m.root(m.alloc_slice_with(40, |index| m.alloc_str(&text(index)))));
    through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| assert!((0..40).all(|index| *root.get(m)[index] == text(index))));
    });
}

#[test]
fn a_large_object_may_point_to_itself() {
    #[derive(Trace)]
    struct Big<'gc>([u64; 5000], GcRefCell<'gc, Vec<Gc<'gc, Big<'gc>>>>);

    let mut collector = stressed();
    let root: Root![Big<'_>] = collector.mutate(|m| {
        let big = m.alloc(Big([3; 5000], GcRefCell::default()));
        big.1.borrow_mut(m).push(big);
        m.root(big)
    });
    through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| assert!(Gc::ptr_eq(root.get(m).1.borrow()[0], root.get(m))));
    });
}

trait Named<'gc>: Trace<'gc> {
    fn name(&self) -> &str;
}

impl<'gc> Named<'gc> for (Token, Gc<'gc, str>) {
    fn name(&self) -> &str {
        &self.1
    }
}

#[test]
fn trait_objects_and_arrays_are_traced_and_dropped_as_what_they_are() {
    let (mut collector, drops) = (stressed(), Drops::default());
    let (object, slice): (Root![dyn Named<'_> + '_], Root![[Box<dyn Named<'_> + '_>]]) = collector
        .mutate(|m| {
            let named = |name| (drops.token(), m.alloc_str(name));
            let boxes: [Box<dyn Named>; 2] = [Box::new(named("b")), Box::new(named("c"))];
            let object = unsize!(m.alloc(named("a")) => dyn Named);
            (m.root(object), m.root(unsize!(m.alloc(boxes) => [_])))
        });
    through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| {
            let (object, slice) = (object.get(m), slice.get(m));
            assert_eq!([object.name(), slice[0].name(), slice[1].name()], ["a", "b", "c"]);
        });
    });
    drop((object, slice));
    collector.collect_full();
    assert_eq!(drops.count(), 3);
}

#[test]
fn pointers_in_containers_are_updated() {
    type Text<'gc> = Gc<'gc, str>;

    #[derive(Trace)]
    struct Containers<'gc> {
        deque: VecDeque<Text<'gc>>,
        list: LinkedList<Text<'gc>>,
        hashed: HashMap<String, Text<'gc>>,
        sorted: BTreeMap<u8, Result<Text<'gc>, Text<'gc>>>,
        explicit: tacit_alloc::Vec<tacit_alloc::Box<Text<'gc>, Heap>, Heap>,
        interned: HashTable<Text<'gc>>,
    }

    let (mut collector, hasher) = (stressed(), RandomState::new());
    let root: Root![Containers<'_>] = collector.mutate(|m| {
        let text = |text| m.alloc_str(text);
        let mut all = Containers {
            deque: [text("b")].into(),
            list: [text("c")].into(),
            hashed: [("key".into(), text("d"))].into(),
            sorted: [(0, Ok(text("e"))), (1, Err(text("f")))].into(),
            explicit: tacit_alloc::Vec::new_in(Heap),
            interned: HashTable::new(),
        };
        all.deque.push_front(text("a"));
        all.explicit.push(tacit_alloc::Box::new_in(text("g"), Heap));
        all.interned.insert_unique(hasher.hash_one("h"), text("h"), |key| hasher.hash_one(key));
        m.root(m.alloc(all))
    });
    through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| {
            let all = root.get(m);
            let interned =
                all.interned.find(hasher.hash_one(m.alloc_str("h")), |key| &**key == "h");
            let texts = (all.deque.iter().chain(&all.list).chain(all.hashed.values()))
                .chain(all.sorted.values().map(|(Ok(text) | Err(text))| text))
                .chain([&*all.explicit[0], interned.unwrap()]);
            assert_eq!(String::from_iter(texts.map(|text| &**text)), "abcdefgh");
        });
    });
}

#[test]
fn a_leaked_borrow_hides_nothing() {
    let (mut collector, drops) = (stressed(), Drops::default());
    let root: Root![GcRefCell<'_, Vec<Gc<'_, Token>>>] =
        collector.mutate(|m| m.root(m.alloc(GcRefCell::default())));
    collector.collect_full();
    collector.mutate(|m| {
        let cell = Gc::get_ref(root.get(m));
        let mut borrow = std::mem::ManuallyDrop::new(cell.borrow_mut(m));
        borrow.push(m.alloc(drops.token()));
    });
    through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| assert!(root.get(m).try_borrow().is_err()));
        assert_eq!(drops.count(), 0);
    });
}

/// Compiles only if none of the types is `Send` or `Sync`: otherwise the marker is ambiguous.
#[test]
fn nothing_of_a_heap_crosses_threads() {
    trait Local<Marker> {
        fn check() {}
    }
    impl<T> Local<()> for T {}
    impl<T: Send> Local<u8> for T {}
    impl<T: Sync> Local<u16> for T {}

    tacit_alloc::gc::Collector::check();
    tacit_alloc::gc::Mutator::check();
    <Root![u8]>::check();
    Gc::<u8>::check();
    tacit_alloc::gc::Weak::<u8>::check();
    tacit_alloc::gc::GcCell::<u8>::check();
    tacit_alloc::gc::GcRefCell::<u8>::check();
    tacit_alloc::gc::GcVec::<u8>::check();
}
