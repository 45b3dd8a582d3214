//! Gives slots their Rust types.
//!
//! SQLite has no booleans, UUIDs or dates, so only the Rust type says that `1` means `true`. A
//! value that does not fit as it is gets another try in each spelling that it could stand for.

use std::cell::Cell;

use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde_json::{Map, Value as Json};

use super::values::{spelled_bytes, uuid_text};

pub(super) fn slot<T: DeserializeOwned>(value: &Json) -> serde_json::Result<T> {
    T::deserialize(value).or_else(|error| {
        respellings(value).into_iter().find_map(|other| T::deserialize(other).ok()).ok_or(error)
    })
}

/// A struct with a field for each slot. An error comes with the slot that was read last.
pub(super) fn row<T: DeserializeOwned>(
    slots: &Map<String, Json>,
) -> Result<T, (&str, serde_json::Error)> {
    let names: Vec<_> = slots.keys().map(String::as_str).collect();
    let mut values: Vec<_> = slots.values().cloned().collect();
    // For each slot that has failed, its first error and the spellings that are left.
    let mut failures: Vec<_> = names.iter().map(|_| None).collect();
    loop {
        let last = Cell::new(0);
        let fields = values.iter().enumerate().map(|(at, value)| {
            last.set(at);
            (names[at], value)
        });
        let error = match T::deserialize(MapDeserializer::new(fields)) {
            Ok(row) => return Ok(row),
            Err(error) => error,
        };
        let at = last.get();
        let first_failure = || (error, respellings(&values[at]).into_iter());
        let (error, mut left) = failures[at].take().unwrap_or_else(first_failure);
        let Some(next) = left.next() else { return Err((names[at], error)) };
        values[at] = next;
        failures[at] = Some((error, left));
    }
}

fn respellings(value: &Json) -> Vec<Json> {
    let mut others = Vec::new();
    match value {
        Json::Number(number) => {
            if let Some(bit @ (0 | 1)) = number.as_u64() {
                others.push((bit == 1).into());
            }
            let float = number.as_f64().filter(|_| number.is_f64());
            others.push(float.map_or_else(|| number.to_string(), |float| float.to_string()).into());
        }
        Json::String(text) => {
            if let Some(bytes) = spelled_bytes(text) {
                others.extend(uuid_text(&bytes).map(Json::from));
                others.push(bytes.into());
            }
            // SQLite writes a time with a space and, if it is in UTC, without a zone.
            if let Some((date, time)) = text.split_once(' ')
                && date.split('-').map(str::len).eq([4, 2, 2])
            {
                others.extend(["", "Z"].map(|zone| format!("{date}T{time}{zone}").into()));
            }
            // JSON that is stored as text, or a number with many digits.
            others.extend(serde_json::from_str::<Json>(text).ok().filter(|json| !json.is_null()));
        }
        _ => {}
    }
    others
}
