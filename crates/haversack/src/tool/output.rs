//! What came of a tool call.

use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use haversack_wire::{Content, Str, ToolCall, ToolResult};

use crate::context::{Action, Recorded, ToolError};
use crate::event::Event;
use crate::machine::{Awaited, CallFact, Fact, Finished, OpenCall, OpenCalls, Stage, Wait};
use crate::outcome::{DENIED, ToolStatus};

/// The result of one call, with all that the model does not see. Cheap to clone.
///
/// ```
/// use haversack::{ToolOutput, serde_json::json, testing::ScriptedModel, tool, tools};
///
/// /// Get the time of high water.
/// #[tool]
/// fn tide() -> String;
///
/// let model = ScriptedModel::new().call("tide", json!({})).text("At six.").model();
/// let response = model.call("High water?").tools(tools![tide]).blocking().call()?;
/// let by_hand = ToolOutput::new(&response.tool_calls()[0], "06:00");
/// assert_eq!(response.resume(by_hand).call()?.text(), "At six.");
/// # Ok::<(), haversack::Error>(())
/// ```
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

    #[cold]
    pub(crate) fn unsuccessful(call: &ToolCall, status: ToolStatus, error: ToolError) -> Self {
        Self::of(call, ToolResult::failed(call, error.shown()), status, Some(error))
    }

    pub(crate) fn denied(call: &ToolCall, reason: &str) -> Self {
        let told = format!("{DENIED} {reason}");
        Self::unsuccessful(call, ToolStatus::Denied, ToolError::new(told.trim_end()))
    }

    /// For a call that was left without a result, in the way that `status` says.
    pub(crate) fn without_result(call: &ToolCall, status: ToolStatus) -> Self {
        Self::unsuccessful(call, status, ToolError::new(status.told()))
    }

    /// For a call that has no result yet.
    pub(crate) fn unfinished(open: &OpenCall) -> Self {
        let beneath = open.waiting_beneath();
        let is_decision = |wait: &Wait| wait.awaited == Awaited::Decision;
        let status = match &open.stage {
            Stage::Waiting(wait) if is_decision(wait) => ToolStatus::AwaitingApproval,
            Stage::Suspended(_) if beneath.iter().any(|call| is_decision(call.wait)) => {
                ToolStatus::AwaitingApproval
            }
            Stage::Waiting(_) | Stage::Suspended(_) => ToolStatus::AwaitingResult,
            _ => ToolStatus::NotRun,
        };
        Self::without_result(open.as_it_runs(), status)
    }

    /// For a result that this process did not make.
    pub(crate) fn stored(call: &ToolCall, result: ToolResult, status: Option<ToolStatus>) -> Self {
        let error = result.is_error().then(|| ToolError::new(result.text().as_str()));
        let plain = if error.is_some() { ToolStatus::Failed } else { ToolStatus::Succeeded };
        Self::of(call, result, status.unwrap_or(plain), error)
    }

    /// The fact that the call at `index` has come to this.
    pub(crate) fn to_fact(&self, open: &OpenCalls, index: usize, is_handoff: bool) -> Fact {
        let edits = self.0.recorded.edits(open.base());
        let finished =
            Finished { edits, is_handoff, ..Finished::new(self.result().clone(), self.status()) };
        Fact::of_call(open.calls()[index].call.id(), CallFact::Finished(Arc::new(finished)))
    }

    fn of(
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
        use ToolStatus::{AwaitingApproval, AwaitingResult, NotRun};
        !matches!(self.0.status, AwaitingApproval | AwaitingResult | NotRun)
    }

    pub(crate) fn is_fatal(&self) -> bool {
        self.error().is_some_and(ToolError::is_fatal)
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
