//! What the protocols have in common.

use serde_json::Value;

/// How one protocol says what the model does. The shapes are the vendor's, with its padding and
/// with the counters that change from one event to the next.
#[derive(Clone, Copy)]
pub struct Protocol {
    pub(super) call: fn(id: &str, name: &str, arguments: &Value) -> Value,
    pub(super) answer: fn(text: &str) -> Value,
    pub(super) stream: fn(deltas: &[&str]) -> Vec<String>,
}

/// An event that is named after its `type`.
pub(super) fn named(data: &Value) -> String {
    format!("event: {}\ndata: {data}\n\n", data["type"].as_str().unwrap_or_default())
}

/// What OpenAI adds to each delta to hide its length.
pub(super) fn obfuscation(index: usize) -> &'static str {
    &"q3XbT7LmZp0RkVw9sHc2NdYe"[index % 9..][..index % 16]
}
