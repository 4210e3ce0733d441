//! `temp_guard!({ .. })` and `temp_guard!(|temp| ..)`.

use crate::error::Error;
use crate::scoped_block;
use crate::tokens::{as_block, find_outside_generics, is_punct};
use proc_macro2::{Ident, Span, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

const USAGE: &str = "write `temp_guard!({ .. })` or `temp_guard!(|temp| ..)`";

const AWAIT: &str = "cannot `.await` inside `temp_guard!`: the thread would run other tasks \
    under this guard\nhelp: end the guard first, or give the future an arena with \
    `fut.with_allocator(a).await`, from `FutureExt`";

pub(crate) fn expand(krate: &TokenTree, arguments: &[TokenTree]) -> Result<TokenStream, Error> {
    let (parameter, code) = split(arguments)?;
    let guard = match parameter {
        // The parameter shadows a guard of its own name. For a reference that escapes, the
        // compiler then says "`temp` does not live long enough".
        Some([TokenTree::Ident(name)]) if !name.to_string().starts_with('_') => name.clone(),
        _ => Ident::new("_guard", Span::mixed_site()),
    };
    let pattern = parameter.map_or_else(|| quote!(_), |pattern| quote!(#(#pattern)*));
    let body = scoped_block::body(code, AWAIT);
    // `pin!` would make the guard a nameless temporary. Pinning it by hand is sound, because the
    // body cannot name it: it is either hygienic or shadowed.
    let mut_guard = quote_spanned!(guard.span()=> mut #guard);
    Ok(quote_spanned!(Span::mixed_site()=> {
        let #mut_guard = #krate::__private::TempGuard::new();
        let pinned = unsafe { ::core::pin::Pin::new_unchecked(&#mut_guard) };
        let #pattern = #krate::__private::TempGuard::enter(pinned);
        #body
    }))
}

/// What stands between the bars, if there are any, and the body.
fn split(arguments: &[TokenTree]) -> Result<(Option<&[TokenTree]>, &[TokenTree]), Error> {
    let expected = |tokens, what| Err(Error::new(tokens, format!("expected {what}: {USAGE}")));
    let rest = match arguments {
        [only] if as_block(only).is_some() => return Ok((None, arguments)),
        [bar, rest @ ..] if is_punct(bar, '|') => rest,
        _ => return expected(arguments, "a block in braces, or `|temp|`"),
    };
    let Some(bar) = rest.iter().position(|token| is_punct(token, '|')) else {
        return expected(arguments, "a closing `|`");
    };
    let (parameter, code) = (&rest[..bar], &rest[bar + 1..]);
    if parameter.is_empty() || find_outside_generics(parameter, |t| is_punct(t, ',')).is_some() {
        return expected(&arguments[..bar + 2], "one parameter");
    }
    if code.is_empty() {
        return expected(arguments, "an expression after the parameter");
    }
    Ok((Some(parameter), code))
}
