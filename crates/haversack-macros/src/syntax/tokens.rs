//! Searches and rewrites on tokens.

use proc_macro2::{Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::{GenericArgument, Ident, PathArguments, Type};

/// A variable that the user's code can neither see nor shadow.
pub(crate) fn local(name: &str) -> Ident {
    Ident::new(name, Span::mixed_site())
}

/// The same tokens at `span`, so that an error in them is shown there.
pub(crate) fn respan(tokens: &TokenStream, span: Span) -> TokenStream {
    let moved = |mut token: TokenTree| {
        token.set_span(token.span().located_at(span));
        token
    };
    tokens.clone().into_iter().map(moved).collect()
}

/// The type inside parentheses, and inside the invisible group of a `macro_rules!` argument.
pub(crate) fn bare(ty: &Type) -> &Type {
    match ty {
        Type::Group(group) => bare(&group.elem),
        Type::Paren(paren) => bare(&paren.elem),
        _ => ty,
    }
}

/// Whether the type's path ends in `name`.
pub(crate) fn is_named(ty: &Type, name: &str) -> bool {
    let Type::Path(ty) = bare(ty) else { return false };
    ty.qself.is_none() && ty.path.segments.last().is_some_and(|last| last.ident == name)
}

/// The `T` of `name<T>`.
pub(crate) fn argument_of<'a>(ty: &'a Type, name: &str) -> Option<&'a Type> {
    let Type::Path(path) = bare(ty) else { return None };
    let PathArguments::AngleBracketed(generics) = &path.path.segments.last()?.arguments else {
        return None;
    };
    match generics.args.first()? {
        GenericArgument::Type(argument) if is_named(ty, name) => Some(argument),
        _ => None,
    }
}

/// Whether `word`, an identifier or one sign, occurs at any depth.
pub(crate) fn mentions(tokens: impl ToTokens, word: &str) -> bool {
    tokens.into_token_stream().into_iter().any(|token| match token {
        TokenTree::Group(group) => mentions(group.stream(), word),
        other => other.to_string() == word,
    })
}

/// Replaces each token for which `replace`, given the tokens before and after it, has a replacement.
fn rewrite(
    tokens: TokenStream,
    replace: &impl Fn(Option<&TokenTree>, &TokenTree, Option<&TokenTree>) -> Option<TokenStream>,
) -> TokenStream {
    let tokens: Vec<TokenTree> = tokens.into_iter().collect();
    let each = tokens.iter().enumerate().map(|(at, token)| {
        let before = at.checked_sub(1).map(|before| &tokens[before]);
        replace(before, token, tokens.get(at + 1)).unwrap_or_else(|| match token {
            TokenTree::Group(group) => {
                let mut new = Group::new(group.delimiter(), rewrite(group.stream(), replace));
                new.set_span(group.span());
                new.into_token_stream()
            }
            other => other.to_token_stream(),
        })
    });
    each.collect()
}

fn is_sign(token: Option<&TokenTree>, sign: char) -> bool {
    matches!(token, Some(TokenTree::Punct(punct)) if punct.as_char() == sign)
}

/// The type with `'static` for each lifetime that it spells out.
pub(crate) fn with_static_lifetimes(ty: &Type) -> TokenStream {
    rewrite(ty.to_token_stream(), &|before, token, _| {
        is_sign(before, '\'').then(|| Ident::new("static", token.span()).into_token_stream())
    })
}

/// Makes code from inside `impl owner` mean the same outside it, with `this` for `self`.
pub(crate) fn outside_impl(tokens: TokenStream, owner: &Type, this: &Ident) -> TokenStream {
    rewrite(tokens, &|_, token, after| match (token, is_sign(after, ':')) {
        (TokenTree::Ident(word), true) if word == "Self" => Some(quote!(<#owner>)),
        (TokenTree::Ident(word), false) if word == "Self" => Some(owner.to_token_stream()),
        (TokenTree::Ident(word), false) if word == "self" => Some(this.to_token_stream()),
        _ => None,
    })
}
