//! The user's function body, as the closure that a builder runs.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::{Ident, ItemFn, ReturnType, parse_quote};

use super::types;
use crate::syntax::context::ContextParameter;
use crate::syntax::function::return_span;
use crate::syntax::tokens::{local, respan};

/// An `async` block that runs the body after `bindings`, and passes its value through the function
/// `convert` of `__private`.
///
/// The body stays in place rather than move to an inner function, so it still sees `self` and the
/// generics around it.
pub(super) fn future(
    function: &ItemFn,
    bindings: &TokenStream,
    convert: &str,
    haversack: &TokenStream,
) -> TokenStream {
    let block = &function.block;
    let value = local("value");
    let mut declared = match &function.sig.output {
        ReturnType::Type(_, ty) => (**ty).clone(),
        ReturnType::Default => parse_quote!(()),
    };
    // Named once more, or the user's imports of them would be reported as unused.
    let erased = types::erase_bounds(&mut declared);
    let run = if function.sig.asyncness.is_some() {
        // The first `return` tells the compiler the block's type, which `?` needs.
        let statements = &block.stmts;
        quote! {
            async {
                if let ::core::option::Option::Some(#value) = ::core::option::Option::<#declared>::None {
                    return #value;
                }
                #(#statements)*
            }
            .await
        }
    } else {
        quote!(#haversack::__private::once(|| -> #declared #block))
    };
    let span = return_span(&function.sig);
    let private = respan(&quote!(#haversack::__private), span);
    let returned = respan(&quote!(#value), span);
    let convert = Ident::new(convert, span);
    let converted =
        quote_spanned!(span=> #private::#convert(#private::Returned(#returned).split()));
    let body = quote! {
        use #haversack::__private::AnyReturned as _;
        #(let _ = ::core::marker::PhantomData::<#erased>;)*
        #bindings
        let #value = #run;
        #converted
    };
    quote_spanned!(function.sig.ident.span()=> async move { #body })
}

/// Gives the context in `variable` the user's name for it, which need not be used.
pub(super) fn bind_context(context: &ContextParameter, variable: &Ident) -> TokenStream {
    let ContextParameter { pattern, ty, by_reference } = context;
    let borrow = by_reference.then(|| quote!(&));
    quote!(#[allow(unused_variables)] let #pattern: #borrow #ty = #borrow #variable;)
}
