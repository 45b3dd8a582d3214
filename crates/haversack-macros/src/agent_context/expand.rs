//! The implementation of `ReadModel`, and the struct's `prepare` and `load`.

use haversack_grammar::Definition;
use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::ItemStruct;
use syn::spanned::Spanned;

use super::validate::{Member, identifier};
use crate::syntax::docs::Docs;
use crate::syntax::tokens::local;

pub(super) fn implementation(
    item: &ItemStruct,
    definition: &Definition,
    members: &[Member<'_>],
    deps: &TokenStream,
    sql: &TokenStream,
) -> TokenStream {
    let ItemStruct { ident: name, vis, .. } = item;
    let statement = definition.to_string();
    let contexts = quote!(#sql::contexts);
    let private = quote!(#contexts::__private);
    let description = Docs::read(&item.attrs).map_or(quote!(""), |docs| docs.description);
    let [values, fields, context, ctx] = ["deps", "fields", "context", "ctx"].map(local);

    // A missing field is reported by the compiler, at `deps = …`.
    let session = definition.session_keys().into_iter().filter_map(|key| {
        let mut field = identifier(key)?;
        field.set_span(deps.span());
        Some(quote_spanned!(deps.span()=> .with(#key, &#values.#field)))
    });
    let initializers = members.iter().map(|member| match member {
        Member::Slot(syn::Field { ident, ty, .. }, slot) => {
            quote_spanned!(ty.span()=> #ident: #fields.slot(#slot)?)
        }
        Member::Rows(syn::Field { ident, ty, .. }, rows) => {
            quote_spanned!(ty.span()=> #ident: #fields.rows(#rows)?)
        }
        Member::Hits(syn::Field { ident, ty, .. }, step) => {
            quote_spanned!(ty.span()=> #ident: <[#contexts::Hit]>::to_vec(#fields.hits(#step)?))
        }
    });
    let value = if members.len() == item.fields.len() {
        quote!(Self { #(#initializers,)* })
    } else {
        quote!(loop {})
    };

    let arguments = definition.arguments();
    let parameter = |(at, name): (usize, &&str)| {
        identifier(name).unwrap_or_else(|| format_ident!("__argument{at}"))
    };
    let parameters: Vec<_> = arguments.iter().enumerate().map(parameter).collect();
    quote! {
        #[automatically_derived]
        #[allow(unreachable_code)]
        impl #contexts::ReadModel for #name {
            type Deps = #deps;

            fn description() -> &'static str {
                #description
            }

            fn trusted(#values: &Self::Deps) -> #contexts::Trusted {
                #contexts::Trusted::new() #(#session)*
            }

            fn from_fields(#fields: &#contexts::Fields) -> #private::Result<Self> {
                ::core::result::Result::Ok(#value)
            }
        }

        #[allow(dead_code, non_snake_case)]
        impl #name {
            /// Checks the context's tables and columns against the database. Await it at start-up.
            #vis fn prepare(database: impl ::core::convert::Into<#sql::Database>) -> #contexts::Prepare<Self> {
                #contexts::Prepare::new(database, #private::compiled(#statement))
            }

            /// Reads the context with the `SESSION` values of `ctx.deps`, and the text of each `ARG`.
            #vis async fn load(
                #context: &#contexts::AgentContext<Self>,
                #ctx: &#private::Context<impl ?::core::marker::Sized + #private::Provides<#deps>>,
                #(#parameters: &str,)*
            ) -> #private::Result<#contexts::Reading<Self>> {
                #context.load(#ctx, #private::json!({ #(#arguments: #parameters),* })).await
            }
        }
    }
}

/// Stands in after an error, so that the struct's users report nothing further.
pub(super) fn placeholder(item: &ItemStruct, deps: &TokenStream, sql: &TokenStream) -> TokenStream {
    let ItemStruct { ident: name, vis, .. } = item;
    quote! {
        impl #sql::contexts::ReadModel for #name {
            type Deps = #deps;
            fn trusted(_: &Self::Deps) -> #sql::contexts::Trusted { loop {} }
            fn from_fields(_: &#sql::contexts::Fields) -> #sql::contexts::__private::Result<Self> { loop {} }
        }
        impl #name {
            #vis fn prepare(_: impl ::core::convert::Into<#sql::Database>) -> #sql::contexts::Prepare<Self> { loop {} }
        }
    }
}
