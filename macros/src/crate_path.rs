//! Finds the runtime crate for attributes and derives, which have no `$crate`.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// The absolute path of `tacit-alloc`, under the name that the user's manifest gives it.
pub(crate) fn crate_path() -> TokenStream {
    let name = match crate_name("tacit-alloc") {
        Ok(FoundCrate::Name(name)) => format_ident!("{name}"),
        // The package's own examples and doctests, and builds that have no Cargo manifest.
        Ok(FoundCrate::Itself) | Err(_) => format_ident!("tacit_alloc"),
    };
    quote!(::#name)
}
