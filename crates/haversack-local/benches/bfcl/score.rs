//! Whether calls are right, by the leaderboard's rules. The grammar has already seen to their types.

use crate::questions::{ExpectedCall, tool_name};
use serde_json::Value;

/// Each expected call is made once, in any order, and no other is.
pub(crate) fn calls_match(calls: &[(String, Value)], expected: &[ExpectedCall]) -> bool {
    let mut unmatched: Vec<_> = calls.iter().collect();
    for (function, parameters) in expected.iter().flatten() {
        let fits = |(name, arguments): &&(String, Value)| {
            *name == tool_name(function) && matches(arguments, parameters)
        };
        let Some(at) = unmatched.iter().position(fits) else { return false };
        unmatched.remove(at);
    }
    unmatched.is_empty()
}

/// In an expected object each field lists its right values, with `""` if it may be left out.
fn matches(given: &Value, expected: &Value) -> bool {
    match (given, expected) {
        (Value::Object(given), Value::Object(expected)) => {
            let is_right = |(name, choices): (&String, &Value)| {
                let mut choices = choices.as_array().into_iter().flatten();
                match given.get(name) {
                    Some(value) => choices.any(|choice| matches(value, choice)),
                    None => choices.any(|choice| choice == ""),
                }
            };
            given.keys().all(|name| expected.contains_key(name)) && expected.iter().all(is_right)
        }
        (Value::Array(given), Value::Array(expected)) => {
            given.len() == expected.len() && given.iter().zip(expected).all(|(a, b)| matches(a, b))
        }
        (Value::Array(given), Value::String(expected)) => given.is_empty() && expected.is_empty(),
        (Value::String(given), Value::String(expected)) => plain(given) == plain(expected),
        (Value::Number(given), Value::Number(expected)) => given.as_f64() == expected.as_f64(),
        _ => given == expected,
    }
}

/// Case, spaces and some punctuation do not count.
fn plain(text: &str) -> String {
    text.replace(|c| " ,./-_*^".contains(c), "").to_lowercase().replace('\'', "\"")
}
