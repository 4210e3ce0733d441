//! The evaluator. Its stack is a list in the heap, so it can stop for a collection after any step.

use tacit_alloc::gc::{Gc, Mutator, Trace};

use crate::Result;
use crate::primitives::PRIMITIVES;
use crate::value::{Closure, Scope, Value};

#[derive(Clone, Copy, Trace)]
pub struct Machine<'gc> {
    next: Next<'gc>,
    scope: Gc<'gc, Scope<'gc>>,
    stack: Option<Gc<'gc, Frame<'gc>>>,
}

#[derive(Clone, Copy, Trace)]
enum Next<'gc> {
    Evaluate(Value<'gc>),
    Return(Value<'gc>),
}

#[derive(Trace)]
struct Frame<'gc> {
    waiting: Waiting<'gc>,
    scope: Gc<'gc, Scope<'gc>>,
    below: Option<Gc<'gc, Frame<'gc>>>,
}

/// What to do with the value that is being computed.
#[derive(Clone, Copy, Trace)]
enum Waiting<'gc> {
    Branch {
        then: Value<'gc>,
        otherwise: Value<'gc>,
    },
    Define(Gc<'gc, str>),
    Assign(Gc<'gc, str>),
    Body(Value<'gc>),
    /// `done` has the values so far, last first.
    Call {
        done: Value<'gc>,
        rest: Value<'gc>,
    },
}

impl<'gc> Machine<'gc> {
    pub fn new(m: Mutator<'gc>, program: Value<'gc>) -> Result<Self> {
        let scope = Scope::inside(m, None)?;
        for primitive in &PRIMITIVES {
            scope.define(m, m.try_alloc_str(primitive.name)?, Value::Primitive(primitive))?;
        }
        let mut machine = Self { next: Next::Return(Value::Nil), scope, stack: None };
        machine.next = machine.body(m, program)?;
        Ok(machine)
    }

    /// Takes one step, and gives the program's value if there were none left.
    pub fn step(&mut self, m: Mutator<'gc>) -> Result<Option<Value<'gc>>> {
        self.next = match (self.next, self.stack) {
            (Next::Evaluate(expression), _) => self.evaluate(m, expression)?,
            (Next::Return(value), None) => return Ok(Some(value)),
            (Next::Return(value), Some(frame)) => {
                (self.scope, self.stack) = (frame.scope, frame.below);
                self.resume(m, frame.waiting, value)?
            }
        };
        Ok(None)
    }

    fn evaluate(&mut self, m: Mutator<'gc>, expression: Value<'gc>) -> Result<Next<'gc>> {
        let (head, rest) = match expression {
            Value::Symbol(name) => return Ok(Next::Return(self.scope.variable(&name)?.get())),
            Value::Pair(_) => expression.split()?,
            constant => return Ok(Next::Return(constant)),
        };
        let keyword = if let Value::Symbol(name) = head { Gc::get_ref(name) } else { "" };
        match keyword {
            "quote" => Ok(Next::Return(rest.items::<1>()?[0])),
            "begin" => self.body(m, rest),
            "lambda" => {
                let (parameters, body) = rest.split()?;
                Ok(Next::Return(self.close(m, parameters, body)?))
            }
            "if" => {
                let [condition, then, otherwise] = rest.items()?;
                self.wait(m, Waiting::Branch { then, otherwise }, condition)
            }
            "set!" => {
                let [name, value] = rest.items()?;
                self.wait(m, Waiting::Assign(name.symbol()?), value)
            }
            "define" => match rest.split()? {
                (Value::Pair(signature), body) => {
                    let function = self.close(m, signature.cdr.get(), body)?;
                    self.resume(m, Waiting::Define(signature.car.symbol()?), function)
                }
                (name, value) => {
                    self.wait(m, Waiting::Define(name.symbol()?), value.items::<1>()?[0])
                }
            },
            _ => self.wait(m, Waiting::Call { done: Value::Nil, rest }, head),
        }
    }

    fn resume(
        &mut self,
        m: Mutator<'gc>,
        waiting: Waiting<'gc>,
        value: Value<'gc>,
    ) -> Result<Next<'gc>> {
        match waiting {
            Waiting::Branch { then, otherwise } => {
                return Ok(Next::Evaluate(if value.is_nil() { otherwise } else { then }));
            }
            Waiting::Body(rest) => return self.body(m, rest),
            Waiting::Call { done, rest: Value::Nil } => return self.call(m, value, done),
            Waiting::Call { done, rest } => {
                let (done, (operand, rest)) = (Value::cons(m, value, done)?, rest.split()?);
                return self.wait(m, Waiting::Call { done, rest }, operand);
            }
            Waiting::Define(name) => self.scope.define(m, name, value)?,
            Waiting::Assign(name) => self.scope.variable(&name)?.set(m, value),
        }
        Ok(Next::Return(Value::Nil))
    }

    fn call(&mut self, m: Mutator<'gc>, last: Value<'gc>, done: Value<'gc>) -> Result<Next<'gc>> {
        let (mut function, mut arguments, mut done) = (last, Value::Nil, done);
        while !done.is_nil() {
            arguments = Value::cons(m, function, arguments)?;
            (function, done) = done.split()?;
        }
        let closure = match function {
            Value::Primitive(primitive) => {
                return Ok(Next::Return((primitive.call)(m, arguments)?));
            }
            Value::Closure(closure) => closure,
            _ => return Err(format!("{function} is not a function").into()),
        };
        self.scope = Scope::inside(m, Some(closure.scope))?;
        let (mut names, mut values) = (closure.parameters, arguments);
        while let (Value::Pair(name), Value::Pair(value)) = (names, values) {
            self.scope.define(m, name.car.symbol()?, value.car)?;
            (names, values) = (name.cdr.get(), value.cdr.get());
        }
        if !(names.is_nil() && values.is_nil()) {
            return Err(format!("expected {}, found {arguments}", closure.parameters).into());
        }
        self.body(m, closure.body)
    }

    /// Evaluates expressions in turn. The last leaves no frame, so a loop needs no memory.
    fn body(&mut self, m: Mutator<'gc>, expressions: Value<'gc>) -> Result<Next<'gc>> {
        if expressions.is_nil() {
            return Ok(Next::Return(Value::Nil));
        }
        match expressions.split()? {
            (last, Value::Nil) => Ok(Next::Evaluate(last)),
            (first, rest) => self.wait(m, Waiting::Body(rest), first),
        }
    }

    fn wait(
        &mut self,
        m: Mutator<'gc>,
        waiting: Waiting<'gc>,
        on: Value<'gc>,
    ) -> Result<Next<'gc>> {
        self.stack = Some(m.try_alloc(Frame { waiting, scope: self.scope, below: self.stack })?);
        Ok(Next::Evaluate(on))
    }

    fn close(
        &self,
        m: Mutator<'gc>,
        parameters: Value<'gc>,
        body: Value<'gc>,
    ) -> Result<Value<'gc>> {
        Ok(Value::Closure(m.try_alloc(Closure { parameters, body, scope: self.scope })?))
    }
}
