//! Strings that stand for a value of another type, or for a listed one.

use serde_json::Value;

use super::Mender;
use crate::punctuation::parsed_size;
use crate::schema::kinds::Kinds;
use crate::schema::rules::{Id, Rule};
use crate::schema::{json, scalar};

/// In a shorter word, case may be meaning: `mW` is not `MW`.
const MIN_CASELESS_CHARS: usize = 3;

impl<'a> Mender<'a> {
    /// The one thing that `text` can mean where the schema `id` does not take it.
    pub(super) fn near_miss(&mut self, id: Id, text: &str) -> Option<Value> {
        let kinds = self.guide.rules.kinds(id);
        let text = text.trim();
        let is_same_word = |listed: &str| {
            listed == text || text.len() >= MIN_CASELESS_CHARS && listed.eq_ignore_ascii_case(text)
        };
        let listed =
            self.listed_values(id).filter(|value| value.as_str().is_some_and(is_same_word));
        let mut meanings: Vec<Value> = listed.cloned().collect();
        meanings.extend(self.spelt_out(text, kinds).filter(|value| kinds.admits(value)));
        meanings.dedup();
        meanings.pop().filter(|_| meanings.is_empty())
    }

    /// The values of every `enum` and `const` that may apply along with `id`.
    pub(super) fn listed_values(&self, id: Id) -> impl Iterator<Item = &'a Value> + use<'a> {
        let rules = self.guide.rules.in_place(id, true);
        // Once it has run out, the next step stops the work.
        _ = self.effort.spend(rules.len());
        rules
            .into_iter()
            .flat_map(|rule| if let Rule::Enum(values) = rule { &values[..] } else { &[] })
    }

    /// The value whose JSON is `text`, or whose name it is in Python.
    fn spelt_out(&mut self, text: &str, kinds: Kinds) -> Option<Value> {
        if means_nothing(text) {
            return Some(Value::Null).filter(|_| kinds.has(Kinds::NULL));
        }
        if let Some(truth) =
            [true, false].into_iter().find(|t| text.eq_ignore_ascii_case(&t.to_string()))
        {
            return Some(truth.into());
        }
        if text.starts_with(['{', '[']) {
            self.room -= parsed_size(text, self.room)?;
            return json::parse(text, self.guide.limits).ok().map(|parsed| parsed.value);
        }
        let number = Value::Number(text.parse().ok()?);
        if !number.is_f64() || kinds.has(Kinds::FRACTION) {
            return Some(number);
        }
        // In much of the world, `1.000` is a thousand. And parsing rounds a long fraction away.
        let fraction = text.split_once('.').map_or("", |(_, fraction)| fraction);
        let is_plain = fraction.len() != 3 && fraction.bytes().all(|digit| digit == b'0');
        scalar::as_integer(&number)
            .filter(|_| is_plain && !text.contains(['e', 'E']))
            .map(Value::from)
    }
}

pub(super) fn means_nothing(text: &str) -> bool {
    matches!(text.trim(), "" | "null" | "None")
}
