//! The outline of a function, for attributes that run its body inside a call.

use crate::error::Error;
use crate::tokens::{as_block, find_outside_generics, generated_at, is_punct, is_word};
use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use quote::{quote, quote_spanned};

/// A function that is not `async`.
pub(crate) struct Function {
    /// The attributes, visibility and signature.
    head: Vec<TokenTree>,
    body: Group,
}

impl Function {
    /// Reads the item under `#[tacit_alloc::<attribute>]`.
    pub(crate) fn parse(item: TokenStream, attribute: &str) -> Result<Self, Error> {
        let mut head = Vec::from_iter(item);
        let is_function = head.iter().any(|token| is_word(token, "fn"));
        let Some(body) = head.pop().as_ref().and_then(as_block).filter(|_| is_function) else {
            let message = format!("`#[tacit_alloc::{attribute}]` goes on a function with a body");
            return Err(Error::new(&[], message));
        };
        if let Some(keyword) = head.iter().position(|token| is_word(token, "async")) {
            let message = format!(
                "`#[tacit_alloc::{attribute}]` cannot run an `async fn`\nhelp: put it below the \
                 attribute that starts the executor, such as `#[tokio::{attribute}]`"
            );
            return Err(Error::new(&head[keyword..=keyword], message));
        }
        Ok(Self { head, body })
    }

    /// Replaces the body with what `edit` makes of it, if anything, and says whether it has.
    pub(crate) fn edit_body(
        &mut self,
        edit: impl FnOnce(&[TokenTree]) -> Option<TokenStream>,
    ) -> bool {
        let Some(statements) = edit(&Vec::from_iter(self.body.stream())) else { return false };
        let span = self.body.span();
        self.body = Group::new(Delimiter::Brace, statements);
        self.body.set_span(span);
        true
    }

    /// The same function, with the body that `call` makes from a closure of the old one.
    pub(crate) fn wrap(&self, call: impl FnOnce(TokenStream) -> TokenStream) -> TokenStream {
        let (head, output) = (&self.head, self.closure_output());
        let body = Vec::from_iter(self.body.stream());
        let is_inner_attribute = |t: &&[TokenTree]| is_punct(&t[0], '#') && is_punct(&t[1], '!');
        let inner_attributes = body.chunks_exact(3).take_while(is_inner_attribute).count();
        let (attributes, statements) = body.split_at(3 * inner_attributes);
        let span = generated_at(self.body.span());
        let call = call(quote_spanned!(span=> move || #(#output)* { #(#statements)* }));
        // The user's own braces keep the function theirs, for lints such as `dead_code`.
        let body = quote_spanned!(self.body.span()=> { #(#attributes)* #call });
        quote!(#(#head)* #body)
    }

    /// The `-> Type` that lets `?` and `return` convert in the closure as in the function. Empty
    /// if the type holds an `impl Trait`, which a closure cannot name.
    fn closure_output(&self) -> &[TokenTree] {
        let signature = self.head.splitn(2, |token| is_word(token, "fn")).last().unwrap_or(&[]);
        let parameters = find_outside_generics(
            signature,
            |token| matches!(token, TokenTree::Group(g) if g.delimiter() == Delimiter::Parenthesis),
        );
        let rest = parameters.map_or(&[][..], |index| &signature[index + 1..]);
        let output = rest.split(|token| is_word(token, "where")).next().unwrap_or(&[]);
        if output.iter().any(holds_impl) { &[] } else { output }
    }
}

fn holds_impl(token: &TokenTree) -> bool {
    match token {
        TokenTree::Group(group) => group.stream().into_iter().any(|token| holds_impl(&token)),
        _ => is_word(token, "impl"),
    }
}
