//! What came of a tool call.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use haversack_wire::{Content, Str, ToolCall, ToolResult};
use serde::{Deserialize, Serialize};

use crate::context::{Action, Recorded, ToolError};
use crate::event::Event;

/// What became of a tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ToolStatus {
    /// The tool gave a result, or one was given for it.
    Succeeded,
    /// The tool is unknown, got bad arguments, returned an error, panicked or timed out.
    Failed,
    /// A hook or a [`Decision`](crate::Decision) kept the tool from running.
    Denied,
    /// The run ended before the tool started, or while it was waiting on something.
    Cancelled,
    /// The tool started and gave no result, so it may or may not have taken effect.
    Unknown,
    /// The call has no result yet, because it waits for a [`Decision`](crate::Decision).
    AwaitingApproval,
    /// The call has no result yet, because the session could not be written. `resume` says why.
    NotRun,
}

/// The result of one call, with all that the model does not see. Cheap to clone.
#[derive(Clone)]
pub struct ToolOutput(Arc<Fields>);

#[derive(Clone)]
struct Fields {
    call: ToolCall,
    result: ToolResult,
    status: ToolStatus,
    error: Option<ToolError>,
    recorded: Recorded,
}

impl ToolOutput {
    /// Answers `call` by hand.
    pub fn new(call: &ToolCall, content: impl Into<Content>) -> Self {
        Self::of(call, ToolResult::new(call, content), ToolStatus::Succeeded, None)
    }

    /// Fails `call` by hand.
    pub fn failed(call: &ToolCall, error: impl Into<ToolError>) -> Self {
        Self::unsuccessful(call, ToolStatus::Failed, error.into())
    }

    pub(crate) fn unsuccessful(call: &ToolCall, status: ToolStatus, error: ToolError) -> Self {
        Self::of(call, ToolResult::failed(call, error.shown()), status, Some(error))
    }

    pub(crate) fn denied(call: &ToolCall, reason: &str) -> Self {
        let told = format!("The call was denied and did not run. {reason}");
        Self::unsuccessful(call, ToolStatus::Denied, ToolError::new(told.trim_end()))
    }

    /// For a call that was left without a result, in the way that `status` says.
    pub(crate) fn without_result(call: &ToolCall, status: ToolStatus) -> Self {
        let told = match status {
            ToolStatus::Unknown => {
                "The call was cancelled or interrupted after it had started. Its outcome is unknown: \
                 it may or may not have taken effect."
            }
            ToolStatus::AwaitingApproval => "The call needs approval and has not run.",
            ToolStatus::NotRun => "The call has not run.",
            _ => "The call was cancelled.",
        };
        Self::unsuccessful(call, status, ToolError::new(told))
    }

    pub(crate) fn of(
        call: &ToolCall,
        result: ToolResult,
        status: ToolStatus,
        error: Option<ToolError>,
    ) -> Self {
        Self(Arc::new(Fields {
            call: call.clone(),
            result,
            status,
            error,
            recorded: Recorded::default(),
        }))
    }

    /// The call.
    pub fn call(&self) -> &ToolCall {
        &self.0.call
    }

    /// What the model is told.
    pub fn result(&self) -> &ToolResult {
        &self.0.result
    }

    /// The text that the model is told.
    pub fn text(&self) -> Str {
        self.0.result.text()
    }

    /// What became of the call.
    pub fn status(&self) -> ToolStatus {
        self.0.status
    }

    /// Why the call did not succeed, with whatever was hidden from the model.
    pub fn error(&self) -> Option<&ToolError> {
        self.0.error.as_ref()
    }

    /// What the tool and its hooks asked of the run.
    pub fn actions(&self) -> &[Action] {
        &self.0.recorded.actions
    }

    /// What the tool emitted while nobody was streaming.
    pub fn events(&self) -> &[Event] {
        &self.0.recorded.events
    }

    pub(crate) fn is_answer(&self) -> bool {
        !matches!(self.0.status, ToolStatus::AwaitingApproval | ToolStatus::NotRun)
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.error().is_some_and(ToolError::is_fatal)
    }

    pub(crate) fn ends_run(&self) -> bool {
        let ends = |action: &Action| {
            matches!(action, Action::Stop | Action::AnswerWithResult | Action::Escalate(_))
        };
        self.is_fatal() || self.actions().iter().any(ends)
    }

    pub(crate) fn is_cut_short(&self) -> bool {
        matches!(self.0.status, ToolStatus::Cancelled | ToolStatus::Unknown)
    }

    pub(crate) fn recorded(&self) -> &Recorded {
        &self.0.recorded
    }

    pub(crate) fn with_recorded(mut self, recorded: Recorded) -> Self {
        Arc::make_mut(&mut self.0).recorded = recorded;
        self
    }

    pub(crate) fn with_result(mut self, result: ToolResult) -> Self {
        Arc::make_mut(&mut self.0).result = result;
        self
    }
}

impl fmt::Display for ToolOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}({}) -> {}", self.call().name(), self.call().arguments(), self.text())
    }
}

impl fmt::Debug for ToolOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ToolOutput")
            .field("tool", &self.call().name())
            .field("status", &self.status())
            .field("text", &self.text())
            .field("error", &self.error())
            .finish_non_exhaustive()
    }
}

/// The outputs of a reply's calls, in call order. Derefs to a slice; pass it to `resume`.
#[derive(Clone, Debug, Default)]
pub struct ToolOutputs(pub(crate) Vec<ToolOutput>);

impl Deref for ToolOutputs {
    type Target = [ToolOutput];

    fn deref(&self) -> &[ToolOutput] {
        &self.0
    }
}

impl DerefMut for ToolOutputs {
    fn deref_mut(&mut self) -> &mut [ToolOutput] {
        &mut self.0
    }
}

impl FromIterator<ToolOutput> for ToolOutputs {
    fn from_iter<I: IntoIterator<Item = ToolOutput>>(outputs: I) -> Self {
        Self(outputs.into_iter().collect())
    }
}

impl IntoIterator for ToolOutputs {
    type Item = ToolOutput;
    type IntoIter = std::vec::IntoIter<ToolOutput>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a ToolOutputs {
    type Item = &'a ToolOutput;
    type IntoIter = std::slice::Iter<'a, ToolOutput>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.iter()
    }
}
