//! What a prompt, tool or hook can ask of its conversation.

use haversack_wire::{History, Params, Str, Trim};

use super::tool::AnyTool;
use crate::machine::Edit;
use crate::model::Model;

/// One request made through [`Run`](crate::Run).
///
/// A tool's actions travel with its output, and are applied in call order before the next request.
/// A call that is cancelled loses its actions. One that fails or times out keeps them.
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
    /// The action, with tools and models by name.
    pub(crate) fn to_edit(&self) -> Edit {
        match self.clone() {
            Self::SetInstructions { scope, text } => Edit::SetInstructions { scope, text },
            Self::RemoveInstructions(scope) => Edit::RemoveInstructions(scope),
            Self::SetDescription(description) => Edit::SetDescription(description),
            Self::SetModel(model) => Edit::SetModel {
                id: model.id().to_owned(),
                params: Box::new(model.own_params().to_params()),
                has_settings: !model.is_plain(),
                follows_key: model.follows_key(),
            },
            Self::SetParams(params) => Edit::SetParams(params),
            Self::AddTool(tool) => Edit::AddTool(tool.name().to_owned()),
            Self::RemoveTool(name) => Edit::RemoveTool(name),
            Self::ClearTools => Edit::ClearTools,
            Self::SetMessages(history) => Edit::SetHistory(history),
            Self::TrimMessages(trim) => Edit::TrimHistory(trim),
            Self::Stop => Edit::Stop,
            Self::AnswerWithResult => Edit::Answer,
            Self::TransferTo(agent) => Edit::Transfer(agent),
            Self::Escalate(reason) => Edit::Escalate(reason),
        }
    }
}
