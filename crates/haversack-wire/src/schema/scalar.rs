//! The rules that need no other schema.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::collections::HashSet;

use serde_json::{Number, Value};

use super::rules::{Bound, Rule};
use super::tree::type_of;

pub(super) fn holds(rule: &Rule, value: &Value) -> bool {
    match (rule, value) {
        (Rule::Type(types), _) => is_of(types, value),
        (Rule::Enum(allowed), _) => allowed.contains(&comparable(value)),
        (Rule::Bound(bound, limit), Value::Number(number)) => {
            compare(number, limit).is_some_and(match bound {
                Bound::AtLeast => Ordering::is_ge,
                Bound::AtMost => Ordering::is_le,
                Bound::Above => Ordering::is_gt,
                Bound::Below => Ordering::is_lt,
            })
        }
        (Rule::MultipleOf(step), Value::Number(number)) => is_multiple(number, step),
        (Rule::Size(kind, least, most), _) if *kind == type_of(value) => {
            (*least..=*most).contains(&(size(value) as u64))
        }
        (Rule::Pattern(pattern), Value::String(text)) => pattern.is_match(text),
        (Rule::Format(format), Value::String(text)) => (format.accepts)(text),
        (Rule::Unique, Value::Array(items)) => repeated(items).is_none(),
        _ => true,
    }
}

pub(super) fn is_of(types: &[&str], value: &Value) -> bool {
    types.contains(&type_of(value)) || (value.is_number() && types.contains(&"number"))
}

/// The characters, items or fields in `value`.
pub(super) fn size(value: &Value) -> usize {
    match value {
        Value::String(text) => text.chars().count(),
        Value::Array(items) => items.len(),
        Value::Object(fields) => fields.len(),
        _ => 0,
    }
}

/// The first item that repeats an earlier one.
pub(super) fn repeated(items: &[Value]) -> Option<&Value> {
    let mut seen = HashSet::new();
    items.iter().find(|item| !seen.insert(comparable(item)))
}

/// The integer that a number such as `2.0` stands for, if it is small enough to be exact.
pub(super) fn as_integer(value: &Value) -> Option<i64> {
    const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    value
        .as_f64()
        .filter(|float| float.fract() == 0.0 && float.abs() < EXACT)
        .map(|float| float as i64)
}

/// `value` with `2` for every `2.0`, since a schema takes them to be equal.
pub(super) fn comparable(value: &Value) -> Cow<'_, Value> {
    let owned = |value| comparable(value).into_owned();
    match value {
        Value::Array(items) => Cow::Owned(items.iter().map(owned).collect()),
        Value::Object(fields) => Cow::Owned(fields.iter().map(|(k, v)| (k, owned(v))).collect()),
        _ => {
            let whole = value.as_f64().filter(|float| value.is_f64() && float.fract() == 0.0);
            let integer = whole.and_then(|float| Number::from_i128(float as i128));
            integer.map_or(Cow::Borrowed(value), |integer| Cow::Owned(integer.into()))
        }
    }
}

fn compare(a: &Number, b: &Number) -> Option<Ordering> {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => Some(a.cmp(&b)),
        _ => a.as_f64()?.partial_cmp(&b.as_f64()?),
    }
}

fn is_multiple(number: &Number, step: &Number) -> bool {
    if let (Some(number), Some(step)) = (number.as_i128(), step.as_i128()) {
        return number % step == 0;
    }
    // 0.3 is a multiple of 0.1, though not in binary.
    let times = number.as_f64().unwrap_or_default() / step.as_f64().unwrap_or(1.0);
    (times - times.round()).abs() <= times.abs() * 4.0 * f64::EPSILON
}
