//! The function under an attribute.

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::spanned::Spanned;
use syn::{ItemFn, ReturnType, Signature, Type};

/// The function, or else all that the macro should emit.
pub(crate) fn parse(attribute: &str, item: TokenStream) -> Result<ItemFn, TokenStream> {
    let message = format!("`#[{attribute}]` belongs on a function with a body");
    syn::parse2(item.clone()).map_err(|_| misplaced(&message, &item))
}

/// An error at the attribute, and the item as it was.
pub(crate) fn misplaced(message: &str, item: &TokenStream) -> TokenStream {
    let error = syn::Error::new(Span::call_site(), message).into_compile_error();
    quote!(#error #item)
}

/// Where to report that the returned value is unfit.
pub(crate) fn return_span(signature: &Signature) -> Span {
    match &signature.output {
        // A span of several tokens covers only the first, which in `io::Result` says least.
        ReturnType::Type(_, ty) => match &**ty {
            Type::Path(ty) => ty.path.segments.last().span(),
            _ => ty.span(),
        },
        ReturnType::Default => signature.ident.span(),
    }
}
