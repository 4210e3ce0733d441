//! The built-in functions.

use tacit_alloc::gc::Mutator;

use crate::Result;
use crate::value::Value;

pub struct Primitive {
    pub name: &'static str,
    /// Takes the list of arguments.
    pub call: for<'gc> fn(Mutator<'gc>, Value<'gc>) -> Result<Value<'gc>>,
}

pub static PRIMITIVES: [Primitive; 9] = [
    Primitive { name: "+", call: |_, list| arithmetic(list, i64::checked_add) },
    Primitive { name: "-", call: |_, list| arithmetic(list, i64::checked_sub) },
    Primitive { name: "*", call: |_, list| arithmetic(list, i64::checked_mul) },
    Primitive { name: "=", call: |_, list| comparison(list, i64::eq) },
    Primitive { name: "<", call: |_, list| comparison(list, i64::lt) },
    Primitive { name: "car", call: |_, list| Ok(list.items::<1>()?[0].split()?.0) },
    Primitive { name: "cdr", call: |_, list| Ok(list.items::<1>()?[0].split()?.1) },
    Primitive {
        name: "cons",
        call: |m, list| list.items().and_then(|[a, b]| Value::cons(m, a, b)),
    },
    Primitive { name: "set-cdr!", call: set_cdr },
];

fn integers(arguments: Value) -> Result<(i64, i64)> {
    match arguments.items()? {
        [Value::Integer(a), Value::Integer(b)] => Ok((a, b)),
        _ => Err(format!("expected two integers, found {arguments}").into()),
    }
}

fn arithmetic(arguments: Value, operation: fn(i64, i64) -> Option<i64>) -> Result<Value> {
    let (a, b) = integers(arguments)?;
    Ok(Value::Integer(operation(a, b).ok_or("an integer overflowed")?))
}

fn comparison<'gc>(arguments: Value<'gc>, holds: fn(&i64, &i64) -> bool) -> Result<Value<'gc>> {
    let (a, b) = integers(arguments)?;
    Ok(if holds(&a, &b) { Value::Integer(1) } else { Value::Nil })
}

fn set_cdr<'gc>(m: Mutator<'gc>, arguments: Value<'gc>) -> Result<Value<'gc>> {
    let [Value::Pair(pair), cdr] = arguments.items()? else {
        return Err(format!("expected a pair and a value, found {arguments}").into());
    };
    pair.cdr.set(m, cdr);
    Ok(Value::Nil)
}
