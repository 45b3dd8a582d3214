//! Values of the application's columns, to and from JSON.

use serde_json::{Value as Json, json};

use crate::database::Value;

pub(super) fn bytes_text(bytes: &[u8]) -> String {
    format!("\\x{}", hex::encode(bytes))
}

fn unhex(text: &str) -> Option<Vec<u8>> {
    hex::decode(text).ok()
}

pub(super) fn uuid_text(bytes: &[u8]) -> Option<String> {
    let groups = [0..4, 4..6, 6..8, 8..10, 10..16];
    (bytes.len() == 16).then(|| groups.map(|group| hex::encode(&bytes[group])).join("-"))
}

pub(super) fn uuid_bytes(text: &str) -> Option<Vec<u8>> {
    let is_grouped = text.split('-').map(str::len).eq([8, 4, 4, 4, 12]);
    is_grouped.then(|| unhex(&text.replace('-', "")))?
}

/// Plain text is refused: if it stood for its own bytes, one tenant's name could spell another's.
pub(super) fn spelled_bytes(text: &str) -> Option<Vec<u8>> {
    text.strip_prefix("\\x").map_or_else(|| uuid_bytes(text), unhex)
}

/// Parses JSON. A number that 64 bits cannot hold becomes a string of its digits.
pub(super) fn with_all_digits(json: &str) -> Json {
    let mut kept = String::with_capacity(json.len());
    let mut rest = json;
    while let Some(start) = rest.find(|c| matches!(c, '"' | '-' | '0'..='9')) {
        let (before, from) = rest.split_at(start);
        let (token, after) = from.split_at(token_length(from));
        let quote = if token.starts_with('"') || fits(token) { "" } else { "\"" };
        kept.extend([before, quote, token, quote]);
        rest = after;
    }
    serde_json::from_str(&(kept + rest)).unwrap_or_else(|_| json.into())
}

/// Of the string or the number that `text` starts with. Postgres writes no exponents.
fn token_length(text: &str) -> usize {
    let Some(string) = text.strip_prefix('"') else {
        return text.find(|c| !matches!(c, '-' | '.' | '0'..='9')).unwrap_or(text.len());
    };
    let mut is_escaped = false;
    let end = string.bytes().position(|byte| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    });
    end.map_or(text.len(), |end| end + 2)
}

fn fits(number: &str) -> bool {
    let significant = match number.contains('.') {
        true => number.trim_end_matches('0').trim_end_matches('.'),
        false => number,
    };
    number.parse::<i64>().is_ok()
        || number.parse::<u64>().is_ok()
        || number.parse::<f64>().is_ok_and(|float| float.to_string() == significant)
}

/// The value in a form that [`as_read`] turns back into it.
pub(super) fn exactly(value: Value) -> Json {
    match value {
        Value::Null => Json::Null,
        Value::Bool(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Float(value) => value.into(),
        Value::Text(value) => value.into(),
        Value::Bytes(bytes) => json!({ "hex": hex::encode(bytes) }),
        Value::Json(value) => value,
    }
}

/// A key as it was read, whatever type its column declares: SQLite does not hold a column to it.
pub(super) fn as_read(value: &Json) -> Value {
    match value {
        Json::Bool(value) => (*value).into(),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        _ => value["hex"].as_str().and_then(unhex).into(),
    }
}
