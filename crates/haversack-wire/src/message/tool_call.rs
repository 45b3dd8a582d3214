//! A model's request for a tool.

use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::well_formed::WellFormed;
use crate::punctuation::{DEEPEST_ECHO, is_deeper_than, repaired};
use crate::text::Str;

/// The model asks for a tool to be run. Cheap to clone.
///
/// ```
/// # use haversack_wire::{ToolCall, ToolResult};
/// let call = ToolCall::new("call_1", "tide", r#"{"port": "Brest"}"#);
/// assert_eq!(ToolResult::new(&call, "06:12").call_id(), call.id());
/// ```
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall(Arc<CallFields>);

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct CallFields {
    id: String,
    provider_id: String,
    name: String,
    arguments: Str,
    #[serde(skip)]
    is_object: Memo,
}

/// A fact that is worked out once, and so has no part in equality.
#[derive(Clone, Default)]
struct Memo(OnceLock<bool>);

impl PartialEq for Memo {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl std::fmt::Debug for ToolCall {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("ToolCall")
            .field("id", &self.id())
            .field("provider_id", &self.provider_id())
            .field("name", &self.name())
            .field("arguments", self.arguments())
            .finish()
    }
}

impl ToolCall {
    /// A call written by hand, known as `id` to both the program and the provider.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<Str>) -> Self {
        let id = id.into();
        Self::from_fields(id.clone(), id, name.into(), arguments.into())
    }

    /// A call that a model made. Its JSON is repaired here, since servers parse the history too.
    pub(crate) fn with_ids(
        id: String,
        provider_id: String,
        name: String,
        arguments: String,
    ) -> Self {
        let repaired = repaired(&arguments).filter(|json| is_object(json));
        Self::from_fields(id, provider_id, name, repaired.unwrap_or(arguments).into())
    }

    fn from_fields(id: String, provider_id: String, name: String, arguments: Str) -> Self {
        Self(Arc::new(CallFields { id, provider_id, name, arguments, is_object: Memo::default() }))
    }

    /// The call's id. No call in any other reply, conversation or process has the same one, whatever
    /// the provider sent, and it is saved with the history: it is fit for an idempotency key.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// What the provider knows the call as. It is unique only within the conversation, and is made
    /// up when the provider gave none or repeated one.
    pub fn provider_id(&self) -> &str {
        &self.0.provider_id
    }

    /// The tool's name.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The arguments as the model wrote them: JSON, unless the model erred. Only a raw line break in
    /// a string and a trailing comma have been put right.
    pub fn arguments(&self) -> &Str {
        &self.0.arguments
    }

    /// The same call with other arguments.
    #[must_use]
    pub fn with_arguments(mut self, arguments: impl Into<Str>) -> Self {
        let fields = Arc::make_mut(&mut self.0);
        fields.arguments = arguments.into();
        fields.is_object = Memo::default();
        self
    }

    /// Spares [`Self::has_object_arguments`] its parsing.
    pub(crate) fn note_object_arguments(&self) {
        let _ = self.0.is_object.0.set(true);
    }

    /// Whether the arguments are a JSON object that can be copied into a request as they are.
    pub(crate) fn has_object_arguments(&self) -> bool {
        *self.0.is_object.0.get_or_init(|| is_object(&self.arguments().to_text()))
    }
}

fn is_object(json: &str) -> bool {
    json.trim_start().starts_with('{')
        && !is_deeper_than(json, DEEPEST_ECHO)
        && serde_json::from_str::<WellFormed>(json).is_ok()
}
