//! Finds the name that the user's manifest gives to one of our crates.

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::Ident;

/// The absolute path of `package` in the crate being compiled, such as `::haversack`.
pub(crate) fn crate_path(package: &str) -> TokenStream {
    let name = match crate_name(package) {
        Ok(FoundCrate::Name(name)) => name,
        // A package's doctests and examples, and a build without cargo, use its own name.
        Ok(FoundCrate::Itself) | Err(_) => package.replace('-', "_"),
    };
    // The new name may be a keyword.
    let mut name = syn::parse_str::<Ident>(&name)
        .or_else(|_| syn::parse_str(&format!("r#{name}")))
        .unwrap_or_else(|_| Ident::new(&package.replace('-', "_"), Span::call_site()));
    name.set_span(Span::call_site());
    quote!(::#name)
}
