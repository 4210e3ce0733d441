//! The shapes of type that `#[derive(Trace)]` accepts. Its expansions raise no warnings.
#![forbid(unsafe_code)]
#![deny(unused, clippy::all, clippy::pedantic)]

use std::marker::PhantomData;
use std::net::Ipv4Addr;

use tacit_alloc::gc::{Gc, Root, Trace, Tracer};

use crate::{stressed, through_every_stage};

/// If the derive called this, a skipped field could hold a pointer.
#[expect(dead_code)]
trait Impostor: Sized {
    fn skip<T>(self, _: T) {
        unreachable!()
    }
}

impl Impostor for &mut Tracer<'_> {}

#[derive(Trace)]
struct Unit;

#[derive(Trace)]
enum Never {}

#[derive(Trace)]
enum Shape<'a, T: Copy = u8, const N: usize = 2>
where
    T: PartialEq,
{
    Empty(Unit, Option<Never>),
    Many([T; N]),
    Named { tracer: Gc<'a, str>, r#type: Box<Self> },
}

/// Neither `I`, `Foreign` nor `Marker` is `Trace`.
#[derive(Trace)]
struct Bounds<'other, 'gc, I: Iterator, Foreign, Marker> {
    item: I::Item,
    qualified: Vec<<I as Iterator>::Item>,
    #[trace(skip)]
    foreign: Foreign,
    marker: PhantomData<(Marker, &'other (), Gc<'gc, ()>)>,
}

#[derive(Trace)]
struct Guard<T>(#[trace(skip)] T);

impl<T> Drop for Guard<T> {
    fn drop(&mut self) {}
}

#[derive(Trace)]
struct Tail<T: ?Sized>(u8, T);

macro_rules! from_a_macro {
    ($name:ident<$brand:lifetime>($field:ty)) => {
        #[derive(Trace)]
        struct $name<$brand>($field, #[cfg(false)] Absent);
    };
}

from_a_macro!(Made<'h>(Gc<'h, str>));

type Texts<'gc> = std::vec::IntoIter<Gc<'gc, str>>;

#[derive(Trace)]
struct All<'gc> {
    shapes: [Shape<'gc, Gc<'gc, str>>; 2],
    bounds: Bounds<'static, 'gc, Texts<'gc>, Ipv4Addr, Ipv4Addr>,
    guard: Guard<Ipv4Addr>,
    tail: Box<Tail<[Made<'gc>]>>,
}

#[test]
fn every_field_of_every_shape_is_traced() {
    let mut collector = stressed();
    let root: Root![All<'_>] = collector.mutate(|m| {
        let (text, foreign) = (|text| m.alloc_str(text), Ipv4Addr::LOCALHOST);
        let inner = Box::new(Shape::Many([text("b"), text("c")]));
        m.root(m.alloc(All {
            shapes: [Shape::Named { tracer: text("a"), r#type: inner }, Shape::Empty(Unit, None)],
            bounds: Bounds {
                item: text("d"),
                qualified: vec![text("e")],
                foreign,
                marker: PhantomData,
            },
            guard: Guard(foreign),
            tail: Box::new(Tail(0, [Made(text("f"))])),
        }))
    });
    through_every_stage(&mut collector, |collector| {
        collector.mutate(|m| {
            let All { shapes, bounds, guard, tail } = Gc::get_ref(root.get(m));
            let Shape::Named { tracer, r#type } = &shapes[0] else { panic!() };
            let Shape::Many([b, c]) = **r#type else { panic!() };
            let texts = [*tracer, b, c, bounds.item, bounds.qualified[0], tail.1[0].0];
            assert_eq!(texts.map(Gc::get_ref).concat(), "abcdef");
            assert_eq!(guard.0, bounds.foreign);
        });
    });
}
