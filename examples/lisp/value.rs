//! Values and environments, as the collector sees them.

use std::fmt;

use tacit_alloc::gc::{Gc, GcCell, Mutator, Trace};

use crate::Result;
use crate::primitives::Primitive;

#[derive(Clone, Copy, Trace)]
pub enum Value<'gc> {
    /// The empty list, and the one value that is false.
    Nil,
    Integer(i64),
    Symbol(Gc<'gc, str>),
    Pair(Gc<'gc, Pair<'gc>>),
    Closure(Gc<'gc, Closure<'gc>>),
    Primitive(&'static Primitive),
}

#[derive(Trace)]
pub struct Pair<'gc> {
    pub car: Value<'gc>,
    pub cdr: GcCell<'gc, Value<'gc>>,
}

#[derive(Trace)]
pub struct Closure<'gc> {
    pub parameters: Value<'gc>,
    pub body: Value<'gc>,
    pub scope: Gc<'gc, Scope<'gc>>,
}

impl<'gc> Value<'gc> {
    pub fn cons(m: Mutator<'gc>, car: Self, cdr: Self) -> Result<Self> {
        Ok(Self::Pair(m.try_alloc(Pair { car, cdr: GcCell::new(cdr) })?))
    }

    /// The first item of a list, and the rest.
    pub fn split(self) -> Result<(Self, Self)> {
        match self {
            Self::Pair(pair) => Ok((pair.car, pair.cdr.get())),
            _ => Err(format!("expected a pair, found {self}").into()),
        }
    }

    /// The items of a list of exactly `N`.
    pub fn items<const N: usize>(self) -> Result<[Self; N]> {
        let wrong = || format!("expected {N} operands, found {self}");
        let (mut items, mut rest) = ([Self::Nil; N], self);
        for item in &mut items {
            (*item, rest) = rest.split().map_err(|_| wrong())?;
        }
        if rest.is_nil() { Ok(items) } else { Err(wrong().into()) }
    }

    pub fn is_nil(self) -> bool {
        matches!(self, Self::Nil)
    }

    pub fn symbol(self) -> Result<Gc<'gc, str>> {
        match self {
            Self::Symbol(name) => Ok(name),
            _ => Err(format!("expected a name, found {self}").into()),
        }
    }

    /// Writes at most `budget` pairs, since a value may be a cycle.
    fn write(self, f: &mut fmt::Formatter, budget: &mut usize) -> fmt::Result {
        match self {
            Self::Nil => f.write_str("()"),
            Self::Integer(number) => write!(f, "{number}"),
            Self::Symbol(name) => f.write_str(&name),
            Self::Closure(_) | Self::Primitive(_) => f.write_str("<function>"),
            Self::Pair(_) => {
                let (mut rest, mut separator) = (self, "(");
                while let Self::Pair(pair) = rest {
                    f.write_str(separator)?;
                    let Some(left) = budget.checked_sub(1) else { return f.write_str("...)") };
                    *budget = left;
                    pair.car.write(f, budget)?;
                    (rest, separator) = (pair.cdr.get(), " ");
                }
                if rest.is_nil() { f.write_str(")") } else { write!(f, " . {rest})") }
            }
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write(f, &mut 1000)
    }
}

#[derive(Trace)]
pub struct Scope<'gc> {
    newest: GcCell<'gc, Option<Gc<'gc, Binding<'gc>>>>,
    parent: Option<Gc<'gc, Scope<'gc>>>,
}

#[derive(Trace)]
struct Binding<'gc> {
    name: Gc<'gc, str>,
    value: GcCell<'gc, Value<'gc>>,
    older: Option<Gc<'gc, Binding<'gc>>>,
}

impl<'gc> Scope<'gc> {
    pub fn inside(m: Mutator<'gc>, parent: Option<Gc<'gc, Self>>) -> Result<Gc<'gc, Self>> {
        Ok(m.try_alloc(Self { newest: GcCell::new(None), parent })?)
    }

    pub fn define(&self, m: Mutator<'gc>, name: Gc<'gc, str>, value: Value<'gc>) -> Result<()> {
        let binding = Binding { name, value: GcCell::new(value), older: self.newest.get() };
        self.newest.set(m, Some(m.try_alloc(binding)?));
        Ok(())
    }

    pub fn variable(&self, name: &str) -> Result<&GcCell<'gc, Value<'gc>>> {
        let mut bindings = std::iter::successors(Some(self), |scope| scope.parent.as_deref())
            .flat_map(|scope| std::iter::successors(scope.newest.get(), |binding| binding.older));
        let binding = bindings.find(|binding| &*binding.name == name);
        Ok(&Gc::get_ref(binding.ok_or_else(|| format!("`{name}` is not defined"))?).value)
    }
}
