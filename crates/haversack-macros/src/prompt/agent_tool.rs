//! The type that lets an agent's name stand in a list of tools.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Generics, ItemFn};

use crate::syntax::context::ContextParameter;
use crate::syntax::tokens::local;
use crate::tool::expand::with_deps;
use crate::tool::marker;

pub(super) fn expand(
    function: &ItemFn,
    name: &str,
    description: Option<&TokenStream>,
    context: Option<&ContextParameter>,
    haversack: &TokenStream,
) -> TokenStream {
    let ident = &function.sig.ident;
    let marker = marker(&function.vis, ident, name.to_ascii_lowercase().replace('-', "_"));
    let description = description.cloned().unwrap_or(quote!(""));
    let [whole, arguments] = ["context", "arguments"].map(local);
    let needed = context.and_then(|context| context.deps(haversack));
    let needed = needed.map(|deps| quote!(#haversack::Context<#deps>));
    let part = match &needed {
        Some(needed) => quote! {
            <#needed as #haversack::__private::FromContext<__Deps, #ident>>::from_context(&#whole)
        },
        None if context.is_some() => quote!(#whole.without_deps()),
        None => quote!(#whole),
    };
    let generics =
        with_deps(&Generics::default(), needed.map(|it| (it, quote!(#ident))), haversack);
    let (generics, _, where_clause) = generics.split_for_impl();
    quote! {
        #marker
        #[automatically_derived]
        impl #generics #haversack::Tool<__Deps> for #ident #where_clause {
            fn definition(&self) -> #haversack::ToolDefinition {
                #haversack::__private::agent_definition(#name, #description)
            }

            fn call(
                &self,
                #whole: #haversack::Context<__Deps>,
                #arguments: #haversack::Arguments,
            ) -> impl ::core::future::Future<Output = #haversack::__private::ToolReturn>
                + ::core::marker::Send
            {
                #haversack::__private::call_agent(#ident, #part, #arguments)
            }

            fn is_child_run(&self) -> ::core::primitive::bool {
                true
            }
        }
    }
}
