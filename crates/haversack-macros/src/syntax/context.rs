//! The leading `Context` parameter.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{FnArg, Pat, PatType, Signature, Type};

use super::tokens::{argument_of, bare, is_named};
use crate::errors::Errors;

#[derive(Clone)]
pub(crate) struct ContextParameter {
    pub(crate) pattern: Pat,
    /// The type as written, without its `&`.
    pub(crate) ty: Type,
    pub(crate) by_reference: bool,
}

impl ContextParameter {
    /// The `D` of `Context<D>`; none for a bare `Context`.
    pub(crate) fn deps(&self, haversack: &TokenStream) -> Option<TokenStream> {
        let ty = &self.ty;
        if !is_named(ty, "Context") {
            return Some(quote!(<#ty as #haversack::__private::ContextAlias>::Deps));
        }
        let deps = argument_of(ty, "Context")?;
        let is_unit = matches!(bare(deps), Type::Tuple(tuple) if tuple.elems.is_empty());
        (!is_unit).then(|| deps.to_token_stream())
    }
}

/// The function's parameters, without `self`.
pub(crate) fn typed_inputs(signature: &Signature) -> impl Iterator<Item = &PatType> {
    signature.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(input) => Some(input),
        FnArg::Receiver(_) => None,
    })
}

/// Parts the context from the other parameters.
pub(crate) fn split(
    signature: &Signature,
    errors: &mut Errors,
) -> (Option<ContextParameter>, Vec<PatType>) {
    let mut context = None;
    let mut others = Vec::new();
    for (at, input) in typed_inputs(signature).enumerate() {
        let (ty, reference) = match bare(&input.ty) {
            Type::Reference(reference) => (&*reference.elem, Some(reference)),
            ty => (ty, None),
        };
        if !(is_named(ty, "Context") || at == 0 && is_alias(&input.pat, ty)) {
            others.push(input.clone());
            continue;
        }
        if context.is_some() {
            errors.at(input, "there can be only one `Context` parameter");
            continue;
        }
        if at > 0 {
            errors.at(input, "the `Context` must be the first parameter");
        } else if reference.is_some_and(|reference| reference.mutability.is_some()) {
            errors.at(
                &input.ty,
                "a context is shared: take `Context<Deps>` or `&Context<Deps>`, and keep what \
                 changes in a `Shared` or in `ctx.state()`",
            );
        }
        let pattern = (*input.pat).clone();
        let by_reference = reference.is_some();
        context = Some(ContextParameter { pattern, ty: ty.clone(), by_reference });
    }
    (context, others)
}

/// A macro cannot see through an alias, so the parameter's name decides.
fn is_alias(pattern: &Pat, ty: &Type) -> bool {
    let is_data = !matches!(bare(ty), Type::Path(_))
        || ["str", "String", "Vec", "Option"].iter().any(|name| is_named(ty, name));
    matches!(pattern, Pat::Ident(name) if name.ident == "ctx" || name.ident == "_ctx") && !is_data
}
