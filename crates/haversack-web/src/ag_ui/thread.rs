//! The messages that a client should have, and the events that are on their way to it.

use std::collections::HashSet;

use haversack::{Media, MediaSource};
use serde_json::{Value, json};

#[derive(Default)]
pub(super) struct Thread {
    pub(super) messages: Vec<Value>,
    /// Whether only the messages are kept up, for a snapshot that is to come.
    pub(super) is_silent: bool,
    /// The reasoning that the client may hold. A snapshot that lacks it does not always remove it.
    pub(super) held_thoughts: HashSet<String>,
    events: Vec<Value>,
}

impl Thread {
    pub(super) fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.events)
    }

    /// `subagent` is the run that the event belongs to.
    pub(super) fn emit(&mut self, subagent: Option<&str>, event: Value) {
        if !self.is_silent {
            self.events.push(owned_by(subagent, event));
        }
    }

    pub(super) fn snapshot(&mut self) {
        if !self.is_silent {
            self.events.push(json!({"type": "MESSAGES_SNAPSHOT", "messages": self.messages}));
        }
    }

    pub(super) fn ask(&mut self, id: &str, text: &str, media: &[Media]) {
        let words = Some(json!({"type": "text", "text": text})).filter(|_| !text.is_empty());
        let parts = words.into_iter().chain(media.iter().filter_map(file));
        let content: Value = if media.is_empty() { text.into() } else { parts.collect() };
        self.messages.push(json!({"id": id, "role": "user", "content": content}));
    }

    /// The message `id`, which is added if it is not in the last turn.
    pub(super) fn message(&mut self, id: &str, role: &str, subagent: Option<&str>) -> &mut Value {
        let at = self.position(id).unwrap_or_else(|| {
            self.messages.push(owned_by(subagent, json!({"id": id, "role": role})));
            self.messages.len() - 1
        });
        &mut self.messages[at]
    }

    /// A result stands behind its call, as clients keep it.
    pub(super) fn add_result(&mut self, result: Value, subagent: Option<&str>) {
        self.remove(result["id"].as_str().unwrap_or_default());
        let has_call = |message: &Value| {
            let calls = message["toolCalls"].as_array();
            calls.is_some_and(|calls| calls.iter().any(|call| call["id"] == result["toolCallId"]))
        };
        let after =
            self.messages.iter().rposition(has_call).map_or(self.messages.len(), |at| at + 1);
        let results = self.messages[after..].iter().take_while(|it| it["role"] == "tool").count();
        self.messages.insert(after + results, owned_by(subagent, result));
    }

    /// Says whether it was there.
    pub(super) fn remove(&mut self, id: &str) -> bool {
        self.position(id).map(|at| self.messages.remove(at)).is_some()
    }

    fn position(&self, id: &str) -> Option<usize> {
        let found = |message: &Value| message["id"] == id || message["role"] == "user";
        self.messages.iter().rposition(found).filter(|at| self.messages[*at]["role"] != "user")
    }
}

fn owned_by(subagent: Option<&str>, mut object: Value) -> Value {
    if let Some(id) = subagent {
        object["subagentRunId"] = id.into();
    }
    object
}

fn file(media: &Media) -> Option<Value> {
    let mime_type = media.mime_type();
    let (how, value) = match media.source() {
        MediaSource::Base64(data) => ("data", data),
        MediaSource::Url(url) => ("url", url),
        _ => return None,
    };
    let kind = ["image", "audio", "video"].into_iter().find(|kind| mime_type.starts_with(kind));
    let source = json!({"type": how, "value": value, "mimeType": mime_type});
    Some(json!({"type": kind.unwrap_or("document"), "source": source}))
}
