//! What a call, a run or a `resume` is given.

use std::borrow::Cow;

use haversack_wire::{Content, History, Media, Message, Part, Str};
use serde::{Deserialize, Serialize};

use crate::tool::{ToolOutput, ToolOutputs};

/// What a conversation goes on with. Seldom named: it converts from text, [`Content`], messages, a
/// [`History`], tool outputs and [`Decision`]s.
#[derive(Clone, Debug)]
pub struct Input(pub(crate) InputKind);

#[derive(Clone, Debug)]
pub(crate) enum InputKind {
    Messages(History),
    Outputs(Vec<ToolOutput>),
    Decisions(Vec<Decision>),
    None,
}

impl Input {
    /// Nothing new: run the calls that still lack a result, and go on from there. It picks a run up
    /// after a stop, a limit, an error or a crash.
    pub fn none() -> Self {
        Self(InputKind::None)
    }
}

macro_rules! input_from {
    ($($($source:ty),* => |$value:ident| $kind:expr;)*) => {$($(
        impl From<$source> for Input {
            fn from($value: $source) -> Self {
                Self($kind)
            }
        }
    )*)*};
}

input_from! {
    &str, String, &String, Cow<'_, str>, Str, Media, Part, Vec<Part>, Content =>
        |content| InputKind::Messages(vec![Message::user(content)].into());
    Message => |message| InputKind::Messages(vec![message].into());
    Vec<Message> => |messages| InputKind::Messages(messages.into());
    History => |history| InputKind::Messages(history);
    &History => |history| InputKind::Messages(history.clone());
    ToolOutput => |output| InputKind::Outputs(vec![output]);
    ToolOutputs, Vec<ToolOutput> => |outputs| InputKind::Outputs(outputs.into_iter().collect());
    &ToolOutputs => |outputs| InputKind::Outputs(outputs.to_vec());
    Decision => |decision| InputKind::Decisions(vec![decision]);
    Vec<Decision> => |decisions| InputKind::Decisions(decisions);
}

macro_rules! input_from_array {
    ($($item:ty),*) => {$(
        impl<const N: usize> From<[$item; N]> for Input {
            fn from(items: [$item; N]) -> Self {
                Vec::from(items).into()
            }
        }
    )*};
}

input_from_array!(Part, Message, ToolOutput, Decision);

/// The application's answer to a call that awaits approval. Pass it to `resume` or to an agent's
/// `run`.
///
/// It names the call by its unique id, and so holds only for that call, with the arguments that were
/// shown, in its own session.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    call_id: String,
    approved: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    reason: String,
}

impl Decision {
    /// Let the call run.
    pub fn approve(call_id: impl Into<String>) -> Self {
        Self { call_id: call_id.into(), approved: true, reason: String::new() }
    }

    /// Refuse the call. The model is told `reason`, which may be empty.
    pub fn deny(call_id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { call_id: call_id.into(), approved: false, reason: reason.into() }
    }

    /// The [`ToolCall::id`](crate::ToolCall::id) of the call.
    pub fn call_id(&self) -> &str {
        &self.call_id
    }

    /// Whether the call may run.
    pub fn is_approved(&self) -> bool {
        self.approved
    }

    /// Why it may not.
    pub fn reason(&self) -> &str {
        &self.reason
    }
}
