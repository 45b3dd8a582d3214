//! The caller's JSON arguments: the only input that is not trusted.

use haversack_wire::{Error, ErrorKind, Result};
use serde_json::{Map, Value as Json};

pub(super) fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

/// The arguments as an object, if it has no name but those `declared`.
pub(super) fn only_declared(arguments: Json, declared: &[&str]) -> Result<Map<String, Json>> {
    let arguments = match arguments {
        Json::Object(arguments) => arguments,
        Json::Null => Map::new(),
        _ => return Err(invalid("the arguments must be a JSON object".into())),
    };
    if arguments.keys().all(|name| declared.contains(&name.as_str())) {
        return Ok(arguments);
    }
    // The same words for any name, so that guessing a SESSION key tells nothing.
    Err(invalid(match declared {
        [] => "an argument is not declared; send none".into(),
        _ => format!("an argument is not declared; send only `{}`", declared.join("`, `")),
    }))
}

pub(super) fn search_text<'a>(
    arguments: &'a Map<String, Json>,
    name: &str,
    max_bytes: usize,
) -> Result<&'a str> {
    match arguments.get(name) {
        Some(Json::String(text)) if text.len() <= max_bytes => Ok(text),
        Some(Json::String(_)) => {
            Err(invalid(format!("the argument `{name}` is over {max_bytes} bytes; shorten it")))
        }
        _ => {
            Err(invalid(format!("the argument `{name}` must be given, as a string to search for")))
        }
    }
}
