//! Checks of the names that go to a provider.

use syn::ext::IdentExt;
use syn::{Ident, LitStr};

use crate::errors::Errors;

/// The longest tool name that every provider takes.
pub(crate) const MAX_TOOL_NAME: usize = 64;

/// The `name = "…"` option, or else the function's own name.
pub(crate) fn checked_name(
    given: Option<LitStr>,
    function: &Ident,
    max_len: usize,
    errors: &mut Errors,
) -> String {
    let remedy = if given.is_none() { "; set another with `name = \"…\"`" } else { "" };
    let literal =
        given.unwrap_or_else(|| LitStr::new(&function.unraw().to_string(), function.span()));
    let name = literal.value();
    let is_valid = name.len() <= max_len
        && name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-');
    if !is_valid {
        errors.at(
            &literal,
            format!(
                "providers refuse the name {name:?}: use up to {max_len} ASCII letters, digits, \
                 `_` and `-`, starting with a letter or `_`{remedy}"
            ),
        );
    }
    name
}

/// Only the form is checked: the prefix may belong to a provider that is added at run time.
pub(crate) fn check_model_id(literal: &LitStr, errors: &mut Errors) {
    let id = literal.value();
    let is_valid = id.split_once('/').is_some_and(|(provider, name)| {
        !provider.is_empty()
            && !provider.contains(|c: char| c.is_whitespace() || c == ':')
            && !name.is_empty()
            && !name.starts_with(':')
            && name.trim() == name
    });
    if !is_valid {
        errors.at(
            literal,
            format!(
                "{id:?} is not a model id: write \"provider/name\", as in \"openai/gpt-6-luna\""
            ),
        );
    }
}
