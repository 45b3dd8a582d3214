//! What compatible servers want back with an assistant message.

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::codec::Call;
use crate::message::{Echo, Part};
use crate::punctuation::PARSED_OBJECT_BYTES;

/// The data of a part's [`Echo`]. Saved histories hold it, so fields may only be added.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Kept<'a> {
    /// Where a thought came from, which is where it goes back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) field: Option<ThoughtField>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub(super) reasoning_details: Option<&'a RawValue>,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    pub(super) extra_content: Option<&'a RawValue>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ThoughtField {
    Reasoning,
    ReasoningContent,
    Content,
    /// Between tags, at the start of the text.
    Tags,
}

impl<'a> Kept<'a> {
    pub(super) fn of(call: &Call<'_>, part: &'a Part) -> Option<Self> {
        serde_json::from_str(call.model_echo(part)?).ok()
    }

    pub(super) fn into_echo(self, call: &Call<'_>) -> Echo {
        Echo::new(call.origin(), serde_json::to_string(&self).expect("the keys are strings"))
    }
}

/// OpenRouter's `reasoning_details`, put back together from the fragments of a stream.
#[derive(Default, Serialize)]
#[serde(transparent)]
pub(super) struct Details {
    entries: Vec<Map<String, Value>>,
    #[serde(skip)]
    held: usize,
}

impl Details {
    pub(super) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub(super) fn held(&self) -> usize {
        self.held
    }

    /// The readable part of an entry.
    pub(super) fn text_of(entry: &Map<String, Value>) -> &str {
        ["text", "summary"].iter().find_map(|name| entry.get(*name)?.as_str()).unwrap_or_default()
    }

    pub(super) fn push(&mut self, entry: Map<String, Value>, is_fragment: bool) {
        let continues = |last: &&mut Map<String, Value>| {
            let same = |name| last.get(name) == entry.get(name);
            let is_signed = last.get("signature").is_some_and(|signature| !is_blank(signature));
            // Encrypted entries come whole, and a signature ends its text.
            let is_closed =
                entry.contains_key("data") || (is_signed && !Self::text_of(&entry).is_empty());
            is_fragment && same("type") && same("index") && !is_closed
        };
        let Some(last) = self.entries.last_mut().filter(continues) else {
            self.held += fields_size(&entry);
            return self.entries.push(entry);
        };
        for (name, value) in entry {
            match (last.get_mut(&name), value) {
                (Some(Value::String(text)), Value::String(more))
                    if name == "text" || name == "summary" =>
                {
                    self.held += more.len();
                    text.push_str(&more);
                }
                (Some(known), value) if is_blank(&value) || *known == value => {}
                (_, value) => {
                    self.held += name.len() + size(&value);
                    last.insert(name, value);
                }
            }
        }
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// Roughly the memory that a value takes.
fn size(value: &Value) -> usize {
    size_of::<Value>()
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(size).sum(),
            Value::Object(fields) => fields_size(fields),
            _ => 0,
        }
}

fn fields_size(fields: &Map<String, Value>) -> usize {
    let field = |(name, value): (&String, &Value)| name.len() + size(value);
    PARSED_OBJECT_BYTES + fields.iter().map(field).sum::<usize>()
}
