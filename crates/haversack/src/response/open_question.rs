//! The question of a call that belongs to no conversation.

use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use haversack_wire::{Error, ErrorKind, Result, Schema, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::machine::{CallFact, Wait};

const FORMAT_VERSION: u32 = 1;

/// The [`Question`](crate::Question) that an [`Execution`](crate::Execution) has ended with.
///
/// It serializes with a version, so another process can take the answer. It holds what the tool goes
/// on from, so keep it where whoever answers can neither read nor change it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OpenQuestion {
    version: u32,
    call_id: String,
    tool: String,
    shown: ToolCall,
    schema: Value,
    wait: Arc<Wait>,
}

impl OpenQuestion {
    pub(super) fn of(call: &ToolCall, wait: Arc<Wait>) -> Option<Self> {
        Some(Self {
            version: FORMAT_VERSION,
            call_id: call.id().to_owned(),
            tool: call.name().to_owned(),
            shown: wait.question.as_ref()?.call.clone(),
            schema: wait.schema.clone()?,
            wait,
        })
    }

    /// The id of the call that asked, which the one that answers must have.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// The name and the arguments that the tool gave to [`Question::new`](crate::Question::new).
    pub fn shown(&self) -> &ToolCall {
        &self.shown
    }

    /// The JSON schema that the answer must fit.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// When it can no longer be answered.
    pub fn deadline(&self) -> Option<SystemTime> {
        UNIX_EPOCH.checked_add(Duration::from_millis(self.wait.deadline?))
    }

    /// What has happened to `call` once it has `answer`.
    pub(super) fn answered(self, call: &ToolCall, answer: Option<Value>) -> Result<Vec<CallFact>> {
        let refusal = |why: &str| {
            let message = format!("the answer to `{}` cannot be taken: {why}", self.shown.name());
            Error::new(ErrorKind::InvalidInput, message)
        };
        if self.version != FORMAT_VERSION {
            return Err(refusal("the question is in a newer format; upgrade haversack"));
        }
        if self.call_id != call.id() || self.tool != call.name() {
            return Err(refusal("another call asked it"));
        }
        if self.deadline().is_some_and(|deadline| deadline <= SystemTime::now()) {
            return Err(refusal("its deadline has passed"));
        }
        let result = match answer {
            Some(value) => {
                let schema = Schema::new(self.schema.clone())?;
                schema.validate(&value).map_err(|why| refusal(&why.to_string()))?;
                ToolResult::new(call, value.to_string())
            }
            None => ToolResult::failed(call, "Declined."),
        };
        Ok(vec![CallFact::Waits(self.wait), CallFact::Delivered(result)])
    }
}
