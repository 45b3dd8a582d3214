//! `#[agent]`

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

use super::settings::Settings;
use super::version::version;
use super::{body, function};
use crate::errors::Errors;
use crate::syntax::context;
use crate::syntax::docs::Docs;
use crate::syntax::names::{MAX_TOOL_NAME, checked_name};
use crate::syntax::options::setter;
use crate::syntax::tokens::local;

/// A handoff's tool is named after its agent.
const MAX_NAME: usize = MAX_TOOL_NAME - "transfer_to_".len();

pub(crate) fn attribute(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let function = match function::parse("agent", item, &mut errors) {
        Ok(function) => function,
        Err(output) => return output,
    };
    let syn::ItemFn { attrs, vis, sig, block, .. } = &function;
    let version = version(quote!((#options) #sig #block));
    let settings = Settings::parse(options, "agent", &["description"], &[], &mut errors);
    let Settings { options, haversack } = &settings;
    let name = checked_name(options.string("name", &mut errors), &sig.ident, MAX_NAME, &mut errors);

    let (context, others) = context::split(sig, &mut errors);
    let extra = sig.receiver().map(ToTokens::to_token_stream);
    let extra = extra.or_else(|| others.first().map(ToTokens::to_token_stream));
    if let Some(extra) = &extra {
        errors.at(
            extra,
            "an agent's function takes only a `Context`; put what its instructions need in the deps, and add a tool that is made at run time with `.tools(…)`",
        );
    }
    let mut generics = sig.generics.clone();
    let deps = match &context {
        Some(context) => context.deps(haversack).unwrap_or_else(|| quote!(())),
        None => {
            generics.params.push(syn::parse_quote! {
                AnyDeps: ?::core::marker::Sized + ::core::marker::Send + ::core::marker::Sync + 'static
            });
            quote!(AnyDeps)
        }
    };

    let description = options.get("description").map(ToTokens::to_token_stream);
    let description = description.or_else(|| Docs::read(attrs).map(|docs| docs.description));
    let mut setters: Vec<_> = settings.format_setter().into_iter().collect();
    setters.extend(settings.format_with(&mut errors).map(|format| setter("format_with", format)));
    setters.extend(description.map(|text| setter("description", text)));
    setters.extend(settings.params().map(|params| setter("params", params)));
    setters.extend(options.get("model").map(|model| setter("model", model)));
    let equipment = settings.equipment(&deps, &mut errors);
    setters.extend(equipment.into_iter().map(|(method, value)| setter(method, value)));
    if extra.is_none() {
        let variable = local("context");
        let bindings = match &context {
            Some(context) => body::bind_context(context, &variable),
            None => quote!(let _ = #variable;),
        };
        let future = body::future(&function, &bindings, "instructions", haversack);
        setters.push(quote!(.instructions_fn(|#variable: #haversack::Context<#deps>| #future)));
    }

    let (ident, format, where_clause) = (&sig.ident, settings.format(), &generics.where_clause);
    quote! {
        #errors
        #(#attrs)*
        #vis fn #ident #generics() -> #haversack::Agent<#deps, #format> #where_clause {
            #haversack::Agent::<#deps>::new(#name).version(#version) #(#setters)*
        }
    }
}
