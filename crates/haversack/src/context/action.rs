//! What a prompt, tool or hook can ask of its conversation.

use haversack_wire::{History, Params, Str, Trim};

use super::tool::AnyTool;
use crate::model::Model;
use crate::outcome::Outcome;

/// One request made through [`Run`](crate::Run).
///
/// A tool's actions travel with its output, and are applied in call order before the next request.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Action {
    /// Set the instructions of a scope.
    #[non_exhaustive]
    SetInstructions {
        /// The scope's name.
        scope: String,
        /// The instructions.
        text: Str,
    },
    /// Remove the instructions of this scope.
    RemoveInstructions(String),
    /// Change the active agent's description.
    SetDescription(String),
    /// Change the model.
    SetModel(Model),
    /// Change the parameters that these set.
    SetParams(Box<Params>),
    /// Add a tool, in place of any of the same name.
    AddTool(AnyTool),
    /// Remove the tool of this name.
    RemoveTool(String),
    /// Remove all tools but handoffs.
    ClearTools,
    /// Replace the history.
    SetMessages(History),
    /// Shorten the history.
    TrimMessages(Trim),
    /// Make no further request.
    Stop,
    /// End the run with this call's result as the answer.
    AnswerWithResult,
    /// Hand over to the agent of this name.
    TransferTo(String),
    /// Hand control to the application, for this reason.
    Escalate(String),
}

impl Action {
    /// Whether `self` leaves nothing of the `earlier` change to an agent.
    pub(super) fn supersedes(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::SetDescription(_), Self::SetDescription(_))
            | (Self::SetModel(_), Self::SetModel(_)) => true,
            (Self::SetParams(new), Self::SetParams(old)) => old.clone().merged(new) == **new,
            (Self::ClearTools, Self::ClearTools | Self::AddTool(_)) => true,
            _ => self.tool_name().is_some_and(|name| earlier.tool_name() == Some(name)),
        }
    }

    fn tool_name(&self) -> Option<&str> {
        match self {
            Self::AddTool(tool) => Some(tool.name()),
            Self::RemoveTool(name) => Some(name),
            _ => None,
        }
    }
}

/// Where the run has been asked to go next. The first request of each kind wins.
#[derive(Clone, Default)]
pub(crate) struct Flow {
    pub(crate) transfer: Option<String>,
    pub(crate) end: Option<Outcome>,
}
