//! `#[tool]`, `#[toolbox]` and `tools![]`.

pub(crate) mod expand;
pub(crate) mod list;
mod parse;
pub(crate) mod toolbox;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{ForeignItemFn, Ident, ItemFn, ReturnType, Visibility, parse_quote};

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
    let declared = syn::parse2(item.clone()).ok();
    let is_declared = declared.is_some();
    let item = declared.map_or(item, |it| with_body(it, &parse::crate_path(options.clone())));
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
    let mut tool = ToolFunction::parse(options, attrs, sig, &mut errors);
    if is_declared {
        // It does nothing, so a crash before it is seen to wait leaves no doubt.
        tool.settings.push(quote!(.with_idempotent(true)));
    }
    prepare(attrs, sig);
    let ident = &sig.ident;
    let name = &tool.name;
    let implementation = expand::implementation(&tool, &Host::function(ident));
    let marker = marker(vis, ident, name);
    quote!(#errors #function #marker #implementation)
}

/// The type that has a function's name, and that a list of tools takes the name for.
pub(crate) fn marker(vis: &Visibility, ident: &Ident, name: impl ToTokens) -> TokenStream {
    quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, dead_code)]
        #vis struct #ident {}
        impl #ident {
            #[doc(hidden)]
            #[allow(dead_code)]
            pub const __TOOL_NAME: &'static str = #name;
        }
    }
}

/// A tool that was declared without a body, as one that leaves its result for later.
fn with_body(declared: ForeignItemFn, haversack: &TokenStream) -> TokenStream {
    let ForeignItemFn { attrs, vis, mut sig, .. } = declared;
    let result = match &sig.output {
        ReturnType::Default => quote!(()),
        ReturnType::Type(_, result) => quote!(#result),
    };
    sig.asyncness = Some(parse_quote!(async));
    sig.output = parse_quote!(-> #haversack::Later<#result>);
    quote!(#(#attrs)* #[allow(unused_variables)] #vis #sig { #haversack::Later::new() })
}

/// Readies the user's function to be emitted again.
fn prepare(attributes: &mut Vec<syn::Attribute>, signature: &mut syn::Signature) {
    parameters::strip_attributes(signature);
    // A tool is given owned values, and `async` keeps it off the blocking pool.
    attributes.push(parse_quote!(#[allow(clippy::needless_pass_by_value, clippy::unused_async)]));
}
