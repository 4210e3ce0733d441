//! Compile errors that point at the user's tokens.

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote_spanned};

/// A misuse of a macro. As tokens, it is a call of `compile_error!`.
pub(crate) struct Error {
    first: Span,
    last: Span,
    message: String,
}

impl Error {
    /// An error that underlines `tokens`, or the whole macro call if there are none.
    pub(crate) fn new(tokens: &[TokenTree], message: impl Into<String>) -> Self {
        let span = |token: Option<&TokenTree>| token.map_or_else(Span::call_site, TokenTree::span);
        Self { first: span(tokens.first()), last: span(tokens.last()), message: message.into() }
    }
}

impl ToTokens for Error {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        // Stable Rust cannot join spans, but it underlines a call from its path to its braces.
        let message = &self.message;
        tokens.extend(quote_spanned!(self.first=> ::core::compile_error!));
        tokens.extend(quote_spanned!(self.last=> { #message }));
    }
}
