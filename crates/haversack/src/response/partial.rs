//! A typed answer while it is being written.

use std::fmt;

use haversack_wire::{FinishReason, Limits, PartialJson, Schema};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::event::Event;

/// As much of a typed answer as has arrived, lent by
/// [`StreamResponse::next_partial`](crate::StreamResponse::next_partial). It is not validated,
/// and may be a draft, until the reply ends. Then it becomes the answer as `parse` reads it, or `null`
/// if the reply gave several or none.
///
/// ```
/// use haversack::testing::ScriptedModel;
///
/// let model = ScriptedModel::new().text(r#"["Dune", "The Dispossessed"]"#).model();
/// let mut stream = model.call("Two books?").format::<Vec<String>>().blocking().stream()?;
/// let mut newest = Vec::new();
/// while let Some(partial) = stream.next_partial() {
///     newest.extend(partial?.view::<Vec<String>>().and_then(|mut titles| titles.pop()));
/// }
/// assert_eq!(newest, ["Dune", "The ", "The Dispossessed"]);
/// # Ok::<(), haversack::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct Partial<'a> {
    json: &'a PartialJson,
    value: &'a Value,
}

impl<'a> Partial<'a> {
    /// The JSON so far, with nothing copied. Strings grow as they are written, numbers appear when
    /// they are complete, and a field appears with its value.
    pub fn value(&self) -> &'a Value {
        self.value
    }

    /// A copy as a `T`, if it fits yet. `T` is the answer's type, or one with more fields optional.
    ///
    /// An unfinished item or field that does not fit is left out, so a list of structs gives those
    /// that have all their fields. Each call reads the whole value.
    pub fn view<T: DeserializeOwned>(&self) -> Option<T> {
        self.json.deserialize()
    }
}

impl fmt::Debug for Partial<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Partial({})", self.value)
    }
}

/// Follows a stream's events, and keeps the value of its newest reply.
pub(super) struct Growing {
    schema: Schema,
    limits: Limits,
    json: PartialJson,
    /// All that `json` has been given.
    text: String,
    /// Why the reply ended, once it has.
    end: Option<FinishReason>,
    has_grown: bool,
}

impl Growing {
    pub(super) fn new(schema: &Schema, mut limits: Limits) -> Self {
        // The model, and so its limits, may change within a run. `parse` enforces them.
        limits.depth = usize::MAX;
        let json = PartialJson::new(schema, &limits);
        Self {
            schema: schema.clone(),
            limits,
            json,
            text: String::new(),
            end: None,
            has_grown: false,
        }
    }

    pub(super) fn read(&mut self, event: &Event) {
        match event {
            Event::Text { text } => {
                if self.end.is_some() {
                    *self = Self::new(&self.schema, self.limits);
                }
                self.text.push_str(text);
                self.has_grown = self.json.push(text);
            }
            Event::ReplyEnd { finish_reason, .. } if !finish_reason.is_pause() => {
                self.settle();
                self.end = Some(finish_reason.clone());
            }
            // What was written beside a call is not the answer of the run.
            Event::Outcome { .. } if self.end == Some(FinishReason::ToolCalls) => self.settle(),
            _ => {}
        }
    }

    /// Takes the text, so that the value of an earlier reply does not outlast one without text.
    fn settle(&mut self) {
        self.has_grown |= self.json.settle(&std::mem::take(&mut self.text), &self.limits);
    }

    /// Whether the newest text added to the value, and this has not been asked since.
    pub(super) fn take_growth(&mut self) -> bool {
        std::mem::take(&mut self.has_grown)
    }

    pub(super) fn partial(&self) -> Option<Partial<'_>> {
        self.json.value().map(|value| Partial { json: &self.json, value })
    }
}
