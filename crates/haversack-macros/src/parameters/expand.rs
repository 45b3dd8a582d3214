use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use super::Parameter;
use crate::syntax::tokens::{local, mentions};

/// The items that describe the parameters, for a block of their own. They define `__Signature`.
pub(crate) fn declare(parameters: &[Parameter], haversack: &TokenStream) -> TokenStream {
    let items = parameters.iter().enumerate().map(|(at, parameter)| {
        if parameter.needs_derive() {
            return derived(at, parameter, haversack);
        }
        let constant = constant(at);
        let key = &parameter.key;
        let owned = &parameter.lending.owned;
        let description = parameter.description.clone().unwrap_or_else(|| quote!(""));
        quote! {
            const #constant: #haversack::__private::Parameter<#owned> =
                #haversack::__private::parameter::<#owned>(#key, #description);
        }
    });
    let fields =
        parameters.iter().enumerate().map(|(at, parameter)| field(at, parameter, haversack));
    quote! {
        #(#items)*
        enum __Signature {}
        impl #haversack::__private::Signature for __Signature {
            const FIELDS: &'static [#haversack::__private::Field] = {
                #[allow(unused_imports)]
                use #haversack::__private::{AnyEcho as _, SerializeEcho as _};
                &[#(#fields),*]
            };
        }
    }
}

/// Whether a type is `Serialize` can be asked only here, where it is known.
fn field(at: usize, parameter: &Parameter, haversack: &TokenStream) -> TokenStream {
    let constant = constant(at);
    let [arguments, is_own, read] = ["arguments", "is_own", "read"].map(local);
    let field = parameter.needs_derive().then(|| quote!(.value));
    quote! {
        #constant.field(|#arguments, #is_own| {
            #constant.probe(#arguments, #is_own)
                .map(|#read| (&#haversack::__private::Echo(&#read #field)).json())
        })
    }
}

/// A struct of one field carries the parameter's attributes to the derives.
fn derived(at: usize, parameter: &Parameter, haversack: &TokenStream) -> TokenStream {
    let Parameter { key, aliases, attributes, lending, .. } = parameter;
    let constant = constant(at);
    let holder = format_ident!("__Holder{at}");
    let owned = &lending.owned;
    let private = quote!(#haversack::__private);
    let serde = quote!(#private::serde).to_string();
    let schemars = quote!(#private::schemars).to_string();
    let is_renamed = attributes
        .iter()
        .any(|attribute| attribute.path().is_ident("serde") && mentions(attribute, "rename"));
    let rename = key.as_ref().filter(|_| !is_renamed).map(|key| quote!(#[serde(rename = #key)]));
    let default_name = format_ident!("__default{at}");
    let default_function = parameter.default.as_ref().map(|default| {
        let value = lending.own(default);
        quote!(fn #default_name() -> #owned { #value })
    });
    let default = default_function.as_ref().map(|_| {
        let name = default_name.to_string();
        quote!(#[serde(default = #name)])
    });
    let description =
        parameter.description.as_ref().map(|text| quote!(#[schemars(description = #text)]));
    let description =
        description.filter(|_| !attributes.iter().any(|a| mentions(a, "description")));
    let constructor = match key {
        Some(key) => quote!(#private::held_parameter::<#holder>(#key, &[#(#aliases),*])),
        None => quote!(#private::flattened_parameter::<#holder>()),
    };
    quote! {
        #default_function
        #[derive(#private::serde::Deserialize, #private::schemars::JsonSchema)]
        #[serde(crate = #serde)]
        #[schemars(crate = #schemars)]
        struct #holder {
            #(#attributes)* #rename #default #description
            value: #owned,
        }
        const #constant: #private::Parameter<#holder> = #constructor;
    }
}

/// Statements that read the parameters from `arguments`, and the expressions to pass.
pub(crate) fn take(
    parameters: &[Parameter],
    arguments: &TokenStream,
    haversack: &TokenStream,
) -> (TokenStream, Vec<TokenStream>) {
    let fields = local("fields");
    let value = |at: usize| local(&format!("value{at}"));
    let mut in_order: Vec<_> = parameters.iter().enumerate().collect();
    // A flattened parameter gets what the others leave.
    in_order.sort_by_key(|(_, parameter)| parameter.key.is_none());
    let statements = in_order.into_iter().map(|(at, parameter)| {
        let value = value(at);
        let constant = constant(at);
        let field = parameter.needs_derive().then(|| quote!(.value));
        quote!(let #value = #constant.take(&mut #fields)? #field;)
    });
    let statements = if parameters.is_empty() {
        quote!(let _ = #arguments;)
    } else {
        quote!(let mut #fields = #haversack::__private::fields(#arguments)?; #(#statements)*)
    };
    let passed = parameters.iter().enumerate().map(|(at, parameter)| {
        let value = value(at);
        parameter.lending.lend(&quote!(#value))
    });
    (statements, passed.collect())
}

fn constant(at: usize) -> Ident {
    format_ident!("__PARAMETER{at}")
}
