//! The stored form of a session's journal. Every later release must read what is written here.

use std::collections::BTreeMap;
use std::sync::Arc;

use haversack_wire::{
    Error, ErrorKind, History, Message, Params, Result, Str, ToolCall, ToolResult, Trim, Usage,
};
use serde::{Deserialize, Serialize};

use crate::context::{Action, Spent};
use crate::outcome::Outcome;
use crate::tool::{ToolOutput, ToolStatus};

const FORMAT_VERSION: u32 = 1;

/// One line of the journal. Entries about calls concern the reply that ends the last `Step`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Entry {
    /// The conversation moved on.
    Step {
        /// Whether `messages` are the whole history rather than an addition to it.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        replace: bool,
        messages: Vec<Message>,
        /// Present if it changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        setup: Option<Box<SavedSetup>>,
        /// A handoff that is due once the open calls are answered.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        transfer: Option<String>,
        /// Tools that the open calls name and their request did not offer.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        withheld: Vec<String>,
        /// How the run ended here, if the other entries do not show it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        outcome: Option<Arc<Outcome>>,
        /// What a run with limits has used of them, while it has open calls to go on with.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        spent: Option<Spent>,
        /// Whether the provider paused the newest reply.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        reply_paused: bool,
        /// How many messages before the newest are earlier pieces of the same reply.
        #[serde(default, skip_serializing_if = "is_zero")]
        earlier_pieces: usize,
        /// The pieces before those, which are no longer in the history.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        trimmed_pieces: Vec<Message>,
        usage: Usage,
        steps: u32,
    },
    /// A call awaits approval, with these arguments.
    Paused {
        call: ToolCall,
    },
    Approved {
        call_id: String,
    },
    Started {
        call_id: String,
    },
    Finished {
        result: ToolResult,
        status: ToolStatus,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        actions: Vec<SavedAction>,
        /// What its nested calls cost.
        usage: Usage,
    },
}

#[derive(Serialize, Deserialize)]
struct Versioned<E> {
    version: u32,
    entry: E,
}

impl Entry {
    pub(crate) fn finished(output: &ToolOutput) -> Self {
        Self::Finished {
            result: output.result().clone(),
            status: output.status(),
            actions: output.actions().iter().map(SavedAction::from).collect(),
            usage: output.recorded().usage,
        }
    }

    pub(crate) fn call_id(&self) -> Option<&str> {
        match self {
            Self::Step { .. } => None,
            Self::Paused { call } => Some(call.id()),
            Self::Approved { call_id } | Self::Started { call_id } => Some(call_id),
            Self::Finished { result, .. } => Some(result.call_id()),
        }
    }

    /// Whether the entry is about one of the calls of `reply`.
    pub(crate) fn concerns(&self, reply: &Message) -> bool {
        reply.tool_calls().any(|call| Some(call.id()) == self.call_id())
    }

    pub(crate) fn apply_to(&self, history: &mut History) {
        if let Self::Step { replace, messages, .. } = self {
            if *replace {
                *history = History::new();
            }
            history.extend(messages.iter().cloned());
        }
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(&Versioned { version: FORMAT_VERSION, entry: self })
            .expect("entries have only string keys")
    }

    pub(super) fn from_json(json: &str) -> Result<Self> {
        let why = match serde_json::from_str::<Versioned<Self>>(json) {
            Ok(Versioned { version: FORMAT_VERSION, entry }) => return Ok(entry),
            read => match serde_json::from_str::<Versioned<serde::de::IgnoredAny>>(json) {
                Ok(Versioned { version, .. }) if version != FORMAT_VERSION => format!(
                    "it is in format {version}, and this haversack reads format {FORMAT_VERSION}; upgrade haversack"
                ),
                _ => read.err().map(|error| error.to_string()).unwrap_or_default(),
            },
        };
        Err(Error::new(ErrorKind::Store, format!("cannot read the session's journal: {why}")))
    }
}

/// Who is answering, with tools, models and agents by name.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct SavedSetup {
    /// The agent that the application ran.
    pub(crate) first_agent: Option<Arc<str>>,
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) visited: Vec<Arc<str>>,
    pub(crate) instructions: BTreeMap<String, Str>,
    pub(crate) edits: BTreeMap<Arc<str>, Vec<SavedAction>>,
}

/// An [`Action`] with tools and models by name.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum SavedAction {
    SetInstructions {
        scope: String,
        text: Str,
    },
    RemoveInstructions(String),
    SetDescription(String),
    SetModel {
        id: String,
        params: Box<Params>,
        /// It had a key, an address or the like, which are never stored.
        has_settings: bool,
    },
    SetParams(Box<Params>),
    AddTool(String),
    RemoveTool(String),
    ClearTools,
    SetHistory(History),
    TrimHistory(Trim),
    Stop,
    Answer,
    Transfer(String),
    Escalate(String),
}

impl From<&Action> for SavedAction {
    fn from(action: &Action) -> Self {
        match action.clone() {
            Action::SetInstructions { scope, text } => Self::SetInstructions { scope, text },
            Action::RemoveInstructions(scope) => Self::RemoveInstructions(scope),
            Action::SetDescription(description) => Self::SetDescription(description),
            Action::SetModel(model) => Self::SetModel {
                id: model.id().to_owned(),
                params: Box::new(model.own_params().clone()),
                has_settings: !model.is_plain(),
            },
            Action::SetParams(params) => Self::SetParams(params),
            Action::AddTool(tool) => Self::AddTool(tool.name().to_owned()),
            Action::RemoveTool(name) => Self::RemoveTool(name),
            Action::ClearTools => Self::ClearTools,
            Action::SetMessages(history) => Self::SetHistory(history),
            Action::TrimMessages(trim) => Self::TrimHistory(trim),
            Action::Stop => Self::Stop,
            Action::AnswerWithResult => Self::Answer,
            Action::TransferTo(agent) => Self::Transfer(agent),
            Action::Escalate(reason) => Self::Escalate(reason),
        }
    }
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}
