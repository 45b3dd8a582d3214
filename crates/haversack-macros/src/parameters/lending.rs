//! A borrowed parameter is read as an owned value, which is then lent to the function.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit, Type};

use crate::errors::Errors;
use crate::syntax::options::literal;
use crate::syntax::tokens::{argument_of, bare, is_named, mentions, with_static_lifetimes};

pub(super) struct Lending {
    pub(super) owned: TokenStream,
    shape: Shape,
}

enum Shape {
    Owned,
    /// `&T`
    Reference,
    /// `Option<&T>`, where the owned value may have to be dereferenced.
    Optional {
        derefs: bool,
    },
    /// `Vec<&str>`
    Texts,
    /// `&[&str]`
    SliceOfTexts,
}

impl Lending {
    pub(super) fn of(ty: &Type, errors: &mut Errors) -> Self {
        let lending = Self::of_shape(ty);
        if mentions(ty, "mut") || mentions(&lending.owned, "&") {
            errors.at(
                ty,
                "this parameter cannot borrow from the model's arguments; use an owned type, or \
                 `&T`, `&str`, `&[T]`, `&[&str]` or `Option<&T>`",
            );
        } else if mentions(ty, "impl") || mentions(ty, "dyn") {
            errors.at(ty, "a schema needs a concrete type here");
        }
        lending
    }

    fn of_shape(ty: &Type) -> Self {
        let is_text = |ty: &Type| referent(ty).is_some_and(|text| is_named(text, "str"));
        let texts = quote!(::std::vec::Vec<::std::string::String>);
        let (owned, shape) = if let Some(referent) = referent(ty) {
            match referent {
                Type::Slice(slice) if is_text(&slice.elem) => (texts, Shape::SliceOfTexts),
                _ => (owner(referent).0, Shape::Reference),
            }
        } else if let Some(referent) = argument_of(ty, "Option").and_then(referent) {
            let (owned, derefs) = owner(referent);
            (quote_spanned!(ty.span()=> ::core::option::Option<#owned>), Shape::Optional { derefs })
        } else if argument_of(ty, "Vec").is_some_and(is_text) {
            (texts, Shape::Texts)
        } else {
            (with_static_lifetimes(ty), Shape::Owned)
        };
        Self { owned, shape }
    }

    /// The argument to pass, given the owned `value`.
    pub(super) fn lend(&self, value: &TokenStream) -> TokenStream {
        let texts = quote!(#value.iter().map(|text| text.as_str()).collect::<::std::vec::Vec<_>>());
        match self.shape {
            Shape::Owned => value.clone(),
            Shape::Reference => quote!(&#value),
            Shape::Optional { derefs: true } => quote!(#value.as_deref()),
            Shape::Optional { derefs: false } => quote!(#value.as_ref()),
            Shape::Texts => texts,
            Shape::SliceOfTexts => quote!(&#texts),
        }
    }

    /// The owned value, given a default that is written for the parameter's own type.
    pub(super) fn own(&self, default: &Expr) -> TokenStream {
        let is_text = matches!(literal(default), Some(Lit::Str(_)));
        let span = default.span();
        match self.shape {
            _ if is_text => quote_spanned!(span=> ::core::convert::Into::into(#default)),
            Shape::Owned => quote!(#default),
            Shape::Reference => quote!((#default).to_owned().into()),
            Shape::Optional { .. } => quote!((#default).map(|value| value.to_owned().into())),
            Shape::Texts | Shape::SliceOfTexts => {
                quote!((#default).iter().map(|text: &&str| (*text).into()).collect())
            }
        }
    }
}

fn referent(ty: &Type) -> Option<&Type> {
    match bare(ty) {
        Type::Reference(reference) => Some(bare(&reference.elem)),
        _ => None,
    }
}

/// The type that owns a `referent`, and whether it is another type.
fn owner(referent: &Type) -> (TokenStream, bool) {
    if let Type::Slice(slice) = referent {
        let item = with_static_lifetimes(&slice.elem);
        (quote_spanned!(referent.span()=> ::std::vec::Vec<#item>), true)
    } else if is_named(referent, "str") {
        (quote!(::std::string::String), true)
    } else if is_named(referent, "Path") {
        (quote!(<#referent as ::std::borrow::ToOwned>::Owned), true)
    } else {
        (with_static_lifetimes(referent), false)
    }
}
