use quote::quote;
use syn::ext::IdentExt;
use syn::punctuated::Punctuated;
use syn::{Attribute, Expr, FnArg, Lit, Meta, MetaList, Pat, PatType, Signature, Token};

use super::{Lending, Parameter};
use crate::errors::Errors;
use crate::syntax::context::typed_inputs;
use crate::syntax::docs::{Docs, ListedArgument};
use crate::syntax::options::literal;

/// Attributes that are passed on to the derives.
const DERIVE_ATTRIBUTES: [&str; 4] = ["serde", "schemars", "validate", "garde"];

/// Reads `inputs`, which are the parameters of `signature` without its context.
pub(crate) fn parse(
    signature: &Signature,
    inputs: &[PatType],
    listed: &[ListedArgument],
    errors: &mut Errors,
) -> Vec<Parameter> {
    let mut parameters: Vec<Parameter> = Vec::new();
    for input in inputs {
        let Some(parameter) = parse_one(input, listed, errors) else { continue };
        if let Some(key) = &parameter.key
            && parameters.iter().any(|earlier| earlier.key == parameter.key)
        {
            errors.at(&parameter.name, format!("two parameters reach the model as `{key}`"));
        }
        parameters.push(parameter);
    }
    for ListedArgument { name, span, .. } in listed {
        let is_written = typed_inputs(signature)
            .any(|input| matches!(&*input.pat, Pat::Ident(pat) if pat.ident.unraw() == name));
        if !is_written && !parameters.iter().any(|known| known.key.as_ref() == Some(name)) {
            let message = format!("`{name}` is listed here, but is not a parameter");
            errors.ok::<()>(Err(syn::Error::new(*span, message)));
        }
    }
    parameters
}

fn parse_one(input: &PatType, listed: &[ListedArgument], errors: &mut Errors) -> Option<Parameter> {
    let Pat::Ident(pattern) = &*input.pat else {
        errors.at(&input.pat, "the model needs a name for this parameter; unpack it in the body");
        return None;
    };
    let name = pattern.ident.clone();
    let written = name.unraw().to_string();
    let attributes: Vec<Attribute> =
        input.attrs.iter().filter(|attribute| is_for_derive(attribute)).cloned().collect();
    // An underscore that only silences a warning is not the model's business.
    let plain = written.strip_prefix('_').filter(|rest| rest.starts_with(char::is_alphabetic));
    let key = key(plain.unwrap_or(&written), &attributes);
    let listed =
        listed.iter().find(|item| item.name == written || Some(&item.name) == key.as_ref());
    let description = Docs::read(&input.attrs)
        .map(|docs| docs.description)
        .or_else(|| listed.map(|ListedArgument { description, .. }| quote!(#description)));
    let default = input.attrs.iter().find(|attribute| attribute.path().is_ident("default"));
    let default = default.and_then(|attribute| errors.ok(default_value(attribute)));
    let lending = Lending::of(&input.ty, errors);
    let aliases = serde_options(&attributes).filter_map(|item| text_of(&item, "alias")).collect();
    Some(Parameter { name, key, aliases, description, default, attributes, lending })
}

fn default_value(attribute: &Attribute) -> syn::Result<Expr> {
    match &attribute.meta {
        Meta::List(list) => list.parse_args(),
        Meta::NameValue(pair) => Ok(pair.value.clone()),
        Meta::Path(path) => Err(syn::Error::new_spanned(
            path,
            "give the value, as in `#[default(10)]`, or use `#[serde(default)]`",
        )),
    }
}

fn options(list: &MetaList) -> Punctuated<Meta, Token![,]> {
    list.parse_args_with(Punctuated::parse_terminated).unwrap_or_default()
}

fn serde_options(attributes: &[Attribute]) -> impl Iterator<Item = Meta> {
    let ours = attributes.iter().filter(|attribute| attribute.path().is_ident("serde"));
    ours.filter_map(|attribute| attribute.meta.require_list().ok()).flat_map(options)
}

/// The text of `item`, if it is `option = "text"`.
fn text_of(item: &Meta, option: &str) -> Option<String> {
    match literal(&item.require_name_value().ok()?.value) {
        Some(Lit::Str(text)) if item.path().is_ident(option) => Some(text.value()),
        _ => None,
    }
}

/// The key that serde will look for; none if the parameter is flattened.
fn key(name: &str, attributes: &[Attribute]) -> Option<String> {
    let mut key = name.to_owned();
    for item in serde_options(attributes) {
        let renamed = match &item {
            Meta::Path(path) if path.is_ident("flatten") => return None,
            Meta::List(list) if list.path.is_ident("rename") => {
                options(list).iter().find_map(|side| text_of(side, "deserialize"))
            }
            _ => text_of(&item, "rename"),
        };
        key = renamed.unwrap_or(key);
    }
    Some(key)
}

fn is_for_derive(attribute: &Attribute) -> bool {
    DERIVE_ATTRIBUTES.iter().any(|name| attribute.path().is_ident(name))
}

/// Removes what the compiler would refuse on a parameter.
pub(crate) fn strip_attributes(signature: &mut Signature) {
    for input in &mut signature.inputs {
        if let FnArg::Typed(input) = input {
            input.attrs.retain(|attribute| {
                let path = attribute.path();
                !is_for_derive(attribute) && !path.is_ident("doc") && !path.is_ident("default")
            });
        }
    }
}
