//! Reading JSON that is nested more deeply than serde_json parses. It writes any depth, and a line
//! holds a tool's data some levels down, so one such line would end a session for good.

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Result, Value};

/// Beyond serde_json's 127. It bounds the stack.
const MORE_LEVELS: usize = 256;

pub(super) fn from_str<T: DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).or_else(|error| match is_too_deep(&error) {
        true => serde_json::from_value(value_of(json, MORE_LEVELS)?),
        false => Err(error),
    })
}

/// Takes the outer levels off one by one, until what is left can be parsed.
fn value_of(json: &str, levels: usize) -> Result<Value> {
    let inner = |raw: &RawValue| value_of(raw.get(), levels - 1);
    match serde_json::from_str(json) {
        Err(error) if levels > 0 && is_too_deep(&error) => {}
        parsed => return parsed,
    }
    if json.starts_with('[') {
        return serde_json::from_str::<Vec<&RawValue>>(json)?.into_iter().map(inner).collect();
    }
    let fields: BTreeMap<String, &RawValue> = serde_json::from_str(json)?;
    fields.into_iter().map(|(name, raw)| Ok((name, inner(raw)?))).collect()
}

fn is_too_deep(error: &serde_json::Error) -> bool {
    error.to_string().starts_with("recursion limit")
}
