//! The function under the attribute, which is replaced by one that returns a builder.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::{AttrStyle, ItemFn, Safety};

use crate::errors::Errors;
use crate::syntax;

/// The function, or else all that the macro should emit.
pub(super) fn parse(
    attribute: &str,
    item: TokenStream,
    errors: &mut Errors,
) -> Result<ItemFn, TokenStream> {
    let mut function = syntax::function::parse(attribute, item)?;
    // They are emitted before the new function, where they mean the same.
    function.attrs.iter_mut().for_each(|attribute| attribute.style = AttrStyle::Outer);
    let sig = &function.sig;
    let qualifier = match (&sig.constness, &sig.safety, &sig.abi) {
        (Some(keyword), ..) => keyword.to_token_stream(),
        (_, Safety::Unsafe(keyword), _) => keyword.to_token_stream(),
        (.., Some(abi)) => abi.extern_token.to_token_stream(),
        _ => return Ok(function),
    };
    let message = format!(
        "a function under `#[{attribute}]` cannot be `{qualifier}`: it returns a builder, and its \
         body runs later"
    );
    errors.at(qualifier, message);
    Ok(function)
}
