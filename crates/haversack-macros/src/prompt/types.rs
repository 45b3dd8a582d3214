//! The function's types, rewritten for a body that runs later and on any thread.

use syn::punctuated::Punctuated;
use syn::{
    GenericArgument, Lifetime, Path, PathArguments, Token, Type, TypeParamBound, parse_quote,
};

use crate::syntax::tokens::mentions;

/// The type of an argument that the builder keeps for `lifetime`: each elided lifetime is that one,
/// and each `impl Trait` outlives it and can be sent.
pub(super) fn lasting(ty: &Type, lifetime: &Lifetime) -> Type {
    let mut ty = ty.clone();
    make_last(&mut ty, lifetime, false);
    ty
}

fn make_last(ty: &mut Type, lifetime: &Lifetime, mut is_shared: bool) {
    match ty {
        Type::Reference(reference) => {
            reference.lifetime.get_or_insert_with(|| lifetime.clone());
            is_shared |= reference.mutability.is_none();
            if needs_parentheses(&reference.elem) {
                let referent = &reference.elem;
                *reference.elem = parse_quote!((#referent));
            }
        }
        Type::ImplTrait(opaque) => {
            let marker: Path = match is_shared {
                true => parse_quote!(::core::marker::Sync),
                false => parse_quote!(::core::marker::Send),
            };
            let is_marker = |bound: &TypeParamBound| matches!(bound, TypeParamBound::Trait(bound) if last(&bound.path) == last(&marker));
            if !opaque.bounds.iter().any(is_marker) {
                opaque.bounds.push(parse_quote!(#marker));
            }
            opaque.bounds.push(TypeParamBound::Lifetime(lifetime.clone()));
        }
        _ => {}
    }
    for part in parts(ty) {
        match part {
            Part::Type(inner) => make_last(inner, lifetime, is_shared),
            Part::Lifetime(elided) if elided.ident == "_" => *elided = lifetime.clone(),
            Part::Lifetime(_) => {}
        }
    }
}

fn last(path: &Path) -> Option<&syn::Ident> {
    path.segments.last().map(|segment| &segment.ident)
}

/// `&impl A + B` is not a type.
fn needs_parentheses(referent: &Type) -> bool {
    match referent {
        Type::Group(group) => needs_parentheses(&group.elem),
        other => matches!(other, Type::ImplTrait(_)),
    }
}

/// Puts `_` for each `impl Trait`, which a closure cannot declare, and gives the types that the bounds
/// named.
pub(super) fn erase_bounds(ty: &mut Type) -> Vec<Type> {
    let is_opaque = matches!(ty, Type::ImplTrait(_));
    let mut named = Vec::new();
    for part in parts(ty) {
        if let Part::Type(inner) = part {
            named.extend(erase_bounds(inner));
            named.extend((is_opaque && !mentions(&*inner, "_")).then(|| inner.clone()));
        }
    }
    if is_opaque {
        *ty = parse_quote!(_);
    }
    named
}

enum Part<'a> {
    Type(&'a mut Type),
    Lifetime(&'a mut Lifetime),
}

/// What is directly inside `ty`, except in `fn(…) -> …` and `Fn(…) -> …`, where an elided lifetime
/// means something else.
fn parts(ty: &mut Type) -> Vec<Part<'_>> {
    match ty {
        Type::Array(array) => vec![Part::Type(&mut array.elem)],
        Type::Group(group) => vec![Part::Type(&mut group.elem)],
        Type::Paren(paren) => vec![Part::Type(&mut paren.elem)],
        Type::Ptr(pointer) => vec![Part::Type(&mut pointer.elem)],
        Type::Slice(slice) => vec![Part::Type(&mut slice.elem)],
        Type::Tuple(tuple) => tuple.elems.iter_mut().map(Part::Type).collect(),
        Type::Reference(reference) => {
            let lifetime = reference.lifetime.iter_mut().map(Part::Lifetime);
            lifetime.chain([Part::Type(&mut reference.elem)]).collect()
        }
        Type::Path(path) => {
            let owner = path.qself.iter_mut().map(|owner| Part::Type(&mut owner.ty));
            owner.chain(parts_of_path(&mut path.path)).collect()
        }
        Type::ImplTrait(opaque) => parts_of_bounds(&mut opaque.bounds),
        Type::TraitObject(object) => parts_of_bounds(&mut object.bounds),
        _ => Vec::new(),
    }
}

fn parts_of_bounds(bounds: &mut Punctuated<TypeParamBound, Token![+]>) -> Vec<Part<'_>> {
    let parts = bounds.iter_mut().flat_map(|bound| match bound {
        TypeParamBound::Trait(bound) => parts_of_path(&mut bound.path),
        TypeParamBound::Lifetime(lifetime) => vec![Part::Lifetime(lifetime)],
        _ => Vec::new(),
    });
    parts.collect()
}

fn parts_of_path(path: &mut Path) -> Vec<Part<'_>> {
    let lists = path.segments.iter_mut().filter_map(|segment| match &mut segment.arguments {
        PathArguments::AngleBracketed(list) => Some(&mut list.args),
        _ => None,
    });
    let parts = lists.flatten().flat_map(|argument| match argument {
        GenericArgument::Lifetime(lifetime) => vec![Part::Lifetime(lifetime)],
        GenericArgument::Type(ty) => vec![Part::Type(ty)],
        GenericArgument::AssocType(associated) => vec![Part::Type(&mut associated.ty)],
        GenericArgument::Constraint(constraint) => parts_of_bounds(&mut constraint.bounds),
        _ => Vec::new(),
    });
    parts.collect()
}
