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
        (Rule::Width(least, most), Value::Number(number)) => {
            compare(number, &(*least).into()) >= Some(Ordering::Equal)
                && compare(number, &(*most).into()) <= Some(Ordering::Equal)
        }
        (Rule::Format(format), Value::String(text)) => (format.accepts)(text),
        (Rule::Unique, Value::Array(items)) => repeated(items).is_none(),
        _ => true,
    }
}

pub(super) fn is_of(types: &[&str], value: &Value) -> bool {
    types.contains(&type_of(value))
        || (value.is_number() && types.contains(&"number"))
        || (is_whole(value) && types.contains(&"integer"))
}

/// Whether it is an integer to a schema, as `2.0` is.
pub(super) fn is_whole(value: &Value) -> bool {
    value.as_f64().is_some_and(|number| number.fract() == 0.0)
}

/// Whether a bound only repeats the width that is among `rules`.
pub(super) fn is_bound_of_a_type(rules: &[Rule], bound: Bound, limit: &Number) -> bool {
    rules.iter().any(|rule| match (rule, bound) {
        (Rule::Width(least, _), Bound::AtLeast) => limit.as_i64() == Some(*least),
        (Rule::Width(_, most), Bound::AtMost) => limit.as_u64() == Some(*most),
        _ => false,
    })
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
    // Large integers that differ can be the same float.
    let whole = |number: &Number| number.as_i128().or_else(|| Some(number.as_f64()? as i128));
    Some(a.as_f64()?.partial_cmp(&b.as_f64()?)?.then(whole(a).cmp(&whole(b))))
}

/// In decimal, since 0.3 is a multiple of 0.1, though not in binary.
fn is_multiple(number: &Number, step: &Number) -> bool {
    let (Some((digits, exponent)), Some((step, step_exponent))) = (decimal(number), decimal(step))
    else {
        return false;
    };
    let shift = exponent.abs_diff(step_exponent);
    if exponent >= step_exponent {
        return (0..shift).fold(digits % step, |rest, _| rest * 10 % step) == 0;
    }
    let step = 10_u128.checked_pow(shift).and_then(|scale| step.checked_mul(scale));
    digits == 0 || step.is_some_and(|step| digits % step == 0)
}

/// The digits of `number`, and the power of ten that they are multiplied by.
fn decimal(number: &Number) -> Option<(u128, i32)> {
    if let Some(integer) = number.as_i128() {
        return Some((integer.unsigned_abs(), 0));
    }
    let text = format!("{:e}", number.as_f64()?.abs());
    let (digits, exponent) = text.split_once('e')?;
    let fraction = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    Some((digits.replace('.', "").parse().ok()?, exponent.parse::<i32>().ok()? - fraction as i32))
}
