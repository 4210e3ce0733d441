//! Questions about single tokens and flat runs of them.

use proc_macro2::{Delimiter, Group, Span, TokenTree};

pub(crate) fn is_punct(token: &TokenTree, expected: char) -> bool {
    matches!(token, TokenTree::Punct(punct) if punct.as_char() == expected)
}

pub(crate) fn is_word(token: &TokenTree, expected: &str) -> bool {
    matches!(token, TokenTree::Ident(word) if word == expected)
}

/// The braces that `token` is, seen through the invisible group around a `$block` fragment.
pub(crate) fn as_block(token: &TokenTree) -> Option<Group> {
    let TokenTree::Group(group) = token else { return None };
    match (group.delimiter(), &Vec::from_iter(group.stream())[..]) {
        (Delimiter::Brace, _) => Some(group.clone()),
        (Delimiter::None, [only]) => as_block(only),
        _ => None,
    }
}

/// A span for generated code: hygienic and exempt from lints, but with errors shown at `place`.
pub(crate) fn generated_at(place: Span) -> Span {
    Span::mixed_site().located_at(place)
}

/// The index of the first token of a type or signature that is outside all `<..>` and `is_wanted`.
pub(crate) fn find_outside_generics(
    tokens: &[TokenTree],
    is_wanted: impl Fn(&TokenTree) -> bool,
) -> Option<usize> {
    let mut depth = 0_usize;
    tokens.iter().enumerate().position(|(index, token)| {
        let is_arrow = index > 0 && is_punct(&tokens[index - 1], '-');
        if is_punct(token, '<') {
            depth += 1;
        } else if is_punct(token, '>') && !is_arrow {
            depth = depth.saturating_sub(1);
        }
        depth == 0 && is_wanted(token)
    })
}
