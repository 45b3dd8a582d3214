//! `#[tool]`, `#[toolbox]` and `tools![]`.

mod expand;
pub(crate) mod list;
mod parse;
pub(crate) mod toolbox;

use proc_macro2::TokenStream;
use quote::quote;
use syn::{ItemFn, parse_quote};

use crate::errors::Errors;
use crate::parameters;
use crate::syntax;
use expand::Host;
use parse::ToolFunction;

/// What `#[toolbox]` leaves in a method's `#[tool]`, which then only removes itself. Were the
/// attribute gone, the user's import of it would be reported as unused.
const HANDLED: &str = "__in_toolbox";

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    if options.to_string() == HANDLED {
        return item;
    }
    let mut function = match syntax::function::parse("tool", item) {
        Ok(function) => function,
        Err(output) => return output,
    };
    let mut errors = Errors::default();
    let ItemFn { attrs, sig, vis, .. } = &mut function;
    if let Some(receiver) = sig.receiver() {
        errors.at(receiver, "a method can be a tool only in an `impl` block marked `#[toolbox]`");
        parameters::strip_attributes(sig);
        return quote!(#errors #function);
    }
    let tool = ToolFunction::parse(options, attrs, sig, &mut errors);
    prepare(attrs, sig);
    let (ident, name) = (&sig.ident, &tool.name);
    let implementation = expand::implementation(&tool, &Host::function(ident));
    let marker = quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #ident {}
        impl #ident {
            #[doc(hidden)]
            #[allow(dead_code)]
            pub const __TOOL_NAME: &'static str = #name;
        }
    };
    quote!(#errors #function #marker #implementation)
}

/// Readies the user's function to be emitted again.
fn prepare(attributes: &mut Vec<syn::Attribute>, signature: &mut syn::Signature) {
    parameters::strip_attributes(signature);
    // A tool is given owned values, and `async` keeps it off the blocking pool.
    attributes.push(parse_quote!(#[allow(clippy::needless_pass_by_value, clippy::unused_async)]));
}
