//! Makes [`Event`]s, to test code that reads a stream.
//!
//! ```
//! use haversack::serde_json::json;
//! use haversack::testing::event;
//! use haversack::{Event, Outcome};
//!
//! fn draw(event: &Event) -> String {
//!     match event {
//!         Event::Text { text, .. } => text.clone(),
//!         Event::Handoff { to, .. } => format!("[{to}]"),
//!         Event::ReplyCut { .. } => "…".into(),
//!         _ => String::new(),
//!     }
//! }
//!
//! let events = [
//!     event::handoff("triage", "billing"),
//!     event::text("Hel"),
//!     event::from_json(json!({"type": "reply_cut", "is_kept": true})),
//!     event::outcome(Outcome::Cancelled),
//! ];
//! assert_eq!(events.iter().map(draw).collect::<String>(), "[billing]Hel…");
//! ```

use haversack_wire::{Cost, FinishReason, Message, ToolCall, ToolResult, Usage};
use serde::Serialize;
use serde_json::Value;

use crate::event::Event;
use crate::outcome::Outcome;

/// Any event, from the JSON that it serializes as.
///
/// # Panics
/// If that is no event.
#[track_caller]
pub fn from_json(json: Value) -> Event {
    // Through text, for which a reader is compiled already.
    match serde_json::from_str(&json.to_string()) {
        Ok(event) => event,
        Err(error) => panic!("this is not an event: {error}"),
    }
}

/// An [`Event::UserMessage`].
pub fn user_message(text: impl Into<String>) -> Event {
    Event::user_message(&Message::user(text.into()))
}

/// An [`Event::Text`].
pub fn text(text: impl Into<String>) -> Event {
    Event::Text { text: text.into() }
}

/// An [`Event::Thought`].
pub fn thought(text: impl Into<String>) -> Event {
    Event::Thought { text: text.into() }
}

/// An [`Event::ToolCall`].
pub fn tool_call(call: &ToolCall) -> Event {
    Event::ToolCall { call: call.clone() }
}

/// An [`Event::ReplyEnd`].
pub fn reply_end(finish_reason: FinishReason, usage: Usage, cost: Cost) -> Event {
    Event::ReplyEnd { finish_reason, usage, cost, message_id: None }
}

/// An [`Event::ToolStart`].
pub fn tool_start(call: &ToolCall) -> Event {
    Event::ToolStart { call: call.clone() }
}

/// An [`Event::ToolEnd`].
pub fn tool_end(call: &ToolCall, result: &ToolResult) -> Event {
    Event::tool_end(call, result)
}

/// An [`Event::Custom`] that belongs to no call.
///
/// # Panics
/// If `data` cannot be JSON.
#[track_caller]
pub fn custom(name: impl Into<String>, data: impl Serialize) -> Event {
    let data = serde_json::to_value(data).expect("an event's data can be JSON");
    Event::Custom { call_id: None, name: name.into(), data }
}

/// An [`Event::Handoff`].
pub fn handoff(from: impl Into<String>, to: impl Into<String>) -> Event {
    Event::Handoff { from: Some(from.into()), to: to.into() }
}

/// An [`Event::Child`]: `event` of the agent that serves the call `call_id`. It may be one already.
pub fn child(call_id: &str, agent: &str, event: Event) -> Event {
    event.nested_in(call_id, Some(agent))
}

/// An [`Event::Outcome`].
pub fn outcome(outcome: Outcome) -> Event {
    Event::Outcome { outcome }
}
