//! `#[derive(Deps)]`: one `Provides` implementation for each marked field.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::punctuated::Punctuated;
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Field, Meta, Token, Type, TypeParamBound, parse_quote};

use crate::errors::Errors;
use crate::syntax::options::{Grammar, Options};
use crate::syntax::tokens::{bare, is_named, mentions};

const GRAMMAR: Grammar<'static> =
    Grammar { attribute: "deps", values: &["crate"], flags: &[], leading: None };

pub(crate) fn derive(input: &DeriveInput) -> TokenStream {
    let mut errors = Errors::default();
    let ident = &input.ident;
    let Data::Struct(data) = &input.data else {
        errors.at(ident, "`Deps` can be derived only for a struct, whose fields are the parts");
        return errors.into_token_stream();
    };
    let options = input.attrs.iter().find(|attribute| attribute.path().is_ident("deps"));
    let options = options.and_then(|attribute| errors.ok(attribute.meta.require_list()));
    let options = options.map(|list| list.tokens.clone()).unwrap_or_default();
    let haversack = Options::parse(options, &GRAMMAR, &mut errors).haversack();

    let mut generics = input.generics.clone();
    if !generics.params.is_empty() {
        let bound = parse_quote!(Self: ::core::marker::Send + ::core::marker::Sync + 'static);
        generics.make_where_clause().predicates.push(bound);
    }
    generics.params.push(parse_quote!(__Who));
    let (generics, _, where_clause) = generics.split_for_impl();
    let (_, arguments, _) = input.generics.split_for_impl();

    let mut provided = Vec::new();
    let mut implementations = Vec::new();
    for (field, member) in data.fields.iter().zip(data.fields.members()) {
        for part in parts(field, &mut errors) {
            let spelling = part.to_token_stream().to_string();
            if provided.contains(&spelling) {
                let message = "another field already provides this type; tools ask for parts by \
                               type, so wrap one of the two in a type of its own";
                errors.at(&part, message);
                continue;
            }
            provided.push(spelling);
            let value = if points_to(&field.ty, &part) {
                quote_spanned!(part.span()=> &*self.#member)
            } else {
                quote_spanned!(part.span()=> &self.#member)
            };
            let this = quote_spanned!(part.span()=> self);
            let part = with_static_bound(&part);
            implementations.push(quote! {
                #[automatically_derived]
                #[diagnostic::do_not_recommend]
                impl #generics #haversack::Provides<#part, __Who> for #ident #arguments #where_clause {
                    #[allow(unused_parens)]
                    fn provide(&#this) -> &(#part) { #value }
                }
            });
        }
    }
    if provided.is_empty() && errors.count() == 0 {
        errors.at(ident, "mark the fields that tools may ask for with `#[provide]`");
    }
    quote!(#errors #(#implementations)*)
}

/// The types that a field stands for.
fn parts(field: &Field, errors: &mut Errors) -> Vec<Type> {
    let mut parts = Vec::new();
    for attribute in field.attrs.iter().filter(|attribute| attribute.path().is_ident("provide")) {
        match &attribute.meta {
            Meta::Path(_) => parts.push(field.ty.clone()),
            Meta::List(list) => {
                let types = list.parse_args_with(Punctuated::<Type, Token![,]>::parse_terminated);
                parts.extend(errors.ok(types).into_iter().flatten());
            }
            other => errors.at(other, "expected `#[provide]` or `#[provide(Type)]`"),
        }
    }
    parts
}

/// Whether the part is behind a pointer that the compiler would try to turn into the trait object.
fn points_to(field: &Type, part: &Type) -> bool {
    let is_pointer = is_named(field, "Arc")
        || is_named(field, "Box")
        || matches!(bare(field), Type::Reference(_))
        || mentions(field, "dyn");
    is_pointer && matches!(bare(part), Type::TraitObject(_))
}

/// Behind `&self`, a plain `dyn Trait` would borrow that lifetime.
fn with_static_bound(part: &Type) -> TokenStream {
    let is_lifetime = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Lifetime(_));
    match bare(part) {
        Type::TraitObject(object) if !object.bounds.iter().any(is_lifetime) => {
            quote!(#object + 'static)
        }
        _ => part.to_token_stream(),
    }
}
