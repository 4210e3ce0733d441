//! Finds each `.await` that would suspend a block.
//!
//! The search reads tokens rather than syntax, so it also sees into the arguments of macros such
//! as `println!`, and works on code that does not parse yet.

use crate::tokens::{as_block, find_outside_generics, is_punct, is_word};
use proc_macro2::{TokenStream, TokenTree};

/// Every `await` keyword in `code`, but for those in nested async blocks, closures and functions.
pub(crate) fn find(code: TokenStream) -> Vec<TokenTree> {
    let tokens = Vec::from_iter(code);
    let mut found = Vec::new();
    let mut rest = &tokens[..];
    while let [token, after @ ..] = rest {
        rest = after;
        match token {
            TokenTree::Group(group) => found.extend(find(group.stream())),
            _ if is_word(token, "await") => found.push(token.clone()),
            _ if is_word(token, "async") => rest = skip_async(after),
            _ => {}
        }
    }
    found
}

/// Skips the block, closure or function that follows the keyword `async`.
fn skip_async(tokens: &[TokenTree]) -> &[TokenTree] {
    match tokens {
        [first, rest @ ..] if is_word(first, "move") => skip_async(rest),
        [first, rest @ ..] if is_punct(first, '|') => skip_closure(rest),
        _ => skip_through_body(tokens),
    }
}

/// Skips a signature, if there is one, and the block or `;` that ends it.
fn skip_through_body(tokens: &[TokenTree]) -> &[TokenTree] {
    let end = find_outside_generics(tokens, |t| as_block(t).is_some() || is_punct(t, ';'));
    after(tokens, end)
}

/// Skips a closure, from just past its first `|`.
fn skip_closure(tokens: &[TokenTree]) -> &[TokenTree] {
    let mut rest = after(tokens, tokens.iter().position(|token| is_punct(token, '|')));
    if matches!(rest, [dash, head, ..] if is_punct(dash, '-') && is_punct(head, '>')) {
        return skip_through_body(rest);
    }
    // The body is an expression. It runs to the next separator that is not in a turbofish.
    loop {
        rest = match rest {
            [colon, open, ..] if is_punct(colon, ':') && is_punct(open, '<') => {
                after(&rest[1..], find_outside_generics(&rest[1..], |_| true))
            }
            [token, rest @ ..] if !is_punct(token, ',') && !is_punct(token, ';') => rest,
            _ => return rest,
        };
    }
}

fn after(tokens: &[TokenTree], index: Option<usize>) -> &[TokenTree] {
    index.map_or(&[], |index| &tokens[index + 1..])
}

#[cfg(test)]
mod tests {
    fn count(code: &str) -> usize {
        super::find(code.parse().unwrap()).len()
    }

    #[test]
    fn finds_awaits_at_any_depth() {
        assert_eq!(count("a.await; if b { [f(c.await?)] } println!(\"{}\", d.await)"), 3);
        assert_eq!(count("let x = ; a.await."), 1);
        assert_eq!(count("r#await(\".await\")"), 0);
    }

    #[test]
    fn skips_nested_async_code_and_resumes_after_it() {
        for nested in [
            "async { a.await }",
            "async move { a.await }",
            "async || a.await",
            "async move |a, b: Map<K, V>| a.await < b.await",
            "async |a| -> Result<A, B> { a.await }",
            "async |a| f::<fn() -> A, Vec<B>, C>(a).await",
            "async fn f<const N: usize>() -> A<{ N }> where A: B, C: D { a.await }",
            "async unsafe fn f() { a.await }",
            "async fn f()",
        ] {
            assert_eq!(count(nested), 0, "{nested}");
            assert_eq!(count(&format!("{nested}; b.await")), 1, "{nested}");
        }
        assert_eq!(count("async { a.await }.await"), 1);
        assert_eq!(count("f(async || a.await, b.await)"), 1);
    }
}
