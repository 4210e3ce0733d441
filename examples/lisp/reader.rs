//! Turns text into lists.

use tacit_alloc::gc::Mutator;

use crate::Result;
use crate::value::Value;

const MAX_NESTING: usize = 200;

/// The list of the program's expressions.
pub fn read<'gc>(m: Mutator<'gc>, source: &str) -> Result<Value<'gc>> {
    let code = Vec::from_iter(source.lines().filter_map(|line| line.split(';').next())).join(" ");
    let spaced = code.replace('(', " ( ").replace(')', " ) ").replace('\'', " ' ");
    list(m, &mut spaced.split_whitespace(), None, 0)
}

type Tokens<'a> = std::str::SplitWhitespace<'a>;

fn list<'gc>(
    m: Mutator<'gc>,
    tokens: &mut Tokens,
    end: Option<&str>,
    depth: usize,
) -> Result<Value<'gc>> {
    let mut items = Vec::new();
    loop {
        let token = tokens.next();
        if token == end {
            return items
                .into_iter()
                .try_rfold(Value::Nil, |rest, item| Value::cons(m, item, rest));
        }
        items.push(expression(m, token, tokens, depth)?);
    }
}

fn expression<'gc>(
    m: Mutator<'gc>,
    first: Option<&str>,
    tokens: &mut Tokens,
    depth: usize,
) -> Result<Value<'gc>> {
    match first.ok_or("the program ends inside an expression")? {
        _ if depth > MAX_NESTING => {
            Err(format!("more than {MAX_NESTING} levels of nesting").into())
        }
        ")" => Err("a `)` closes nothing".into()),
        "(" => list(m, tokens, Some(")"), depth + 1),
        "'" => {
            let quoted =
                Value::cons(m, expression(m, tokens.next(), tokens, depth + 1)?, Value::Nil)?;
            Value::cons(m, Value::Symbol(m.try_alloc_str("quote")?), quoted)
        }
        atom => match atom.parse() {
            Ok(number) => Ok(Value::Integer(number)),
            Err(_) => Ok(Value::Symbol(m.try_alloc_str(atom)?)),
        },
    }
}
