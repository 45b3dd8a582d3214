//! Parsing the JSON that a model wrote, within the limits.

use serde_json::Value;

use super::{SchemaError, tree};
use crate::limits::Limits;
use crate::punctuation::{count_fields, is_deeper_than, repaired};

pub(super) struct Parsed {
    pub(super) value: Value,
    /// Whether a reader of the text might see another value: it was repaired, or repeats a key.
    pub(super) differs: bool,
}

pub(super) fn parse(json: &str, limits: &Limits) -> Result<Parsed, SchemaError> {
    if limits.has_too_many_values(json) {
        if is_deeper_than(json, limits.depth) {
            return Err(too_deep(limits));
        }
        return Err(SchemaError("the JSON has too many values (`Limits::reply_bytes`)".into()));
    }
    let parsed = match serde_json::from_str(json) {
        Ok(value) => Parsed { differs: count_fields(json) != fields_in(&value), value },
        Err(error) if error.to_string().starts_with("recursion limit") => {
            return Err(too_deep(limits));
        }
        Err(error) => match repaired(json).and_then(|json| serde_json::from_str(&json).ok()) {
            Some(value) => Parsed { value, differs: true },
            None => return Err(SchemaError(format!("not valid JSON: {error}"))),
        },
    };
    check_depth(&parsed.value, limits).map(|()| parsed)
}

pub(super) fn check_depth(value: &Value, limits: &Limits) -> Result<(), SchemaError> {
    if tree::is_deeper_than(value, max_depth(limits)) { Err(too_deep(limits)) } else { Ok(()) }
}

/// The parser goes no deeper than 127 levels.
fn max_depth(limits: &Limits) -> usize {
    limits.depth.min(127)
}

fn too_deep(limits: &Limits) -> SchemaError {
    let depth = max_depth(limits);
    SchemaError(format!("the JSON is nested more than {depth} levels deep (`Limits::depth`)"))
}

fn fields_in(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(fields_in).sum(),
        Value::Object(fields) => fields.len() + fields.values().map(fields_in).sum::<usize>(),
        _ => 0,
    }
}
