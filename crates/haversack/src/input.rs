//! What a call, a run or a `resume` is given.

use std::borrow::Cow;

use haversack_wire::{Content, History, Media, Message, Part, Str};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::saved::SavedRun;
use crate::tool::{ToolOutput, ToolOutputs};

/// What a conversation goes on with. Seldom named: it converts from text, [`Content`], messages, a
/// [`History`], tool outputs, [`Decision`]s and a [`SavedRun`].
#[derive(Clone, Debug)]
pub struct Input(pub(crate) InputKind);

#[derive(Clone, Debug)]
pub(crate) enum InputKind {
    Messages(History),
    Outputs(Vec<ToolOutput>),
    Decisions(Vec<Decision>),
    Saved(SavedRun),
    None,
    /// What the conversation has had already. Unlike `None`, it leaves open calls to their loop.
    Again,
}

impl Input {
    /// Nothing new: run the calls that still lack a result, and go on from there. It picks a run up
    /// after a stop, a limit, an error or a crash.
    ///
    /// ```
    /// use haversack::testing::{ScriptedModel, ScriptedReply};
    /// use haversack::{Agent, Context, Error, ErrorKind, Input, Sessions};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let outage = ScriptedReply::new().error(Error::new(ErrorKind::Server, "overloaded"));
    /// let pilot = Agent::new("pilot").model(ScriptedModel::new().reply(outage).text("At six."));
    /// let ctx = Context::new(()).with_session(Sessions::in_memory(), "port", "u1", "chat-1");
    ///
    /// assert!(pilot.run(&ctx, "When is high water?").await.is_err());
    /// assert_eq!(pilot.run(&ctx, Input::none()).await?.text(), "At six.");
    /// # Ok(()) }
    /// ```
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
    SavedRun => |saved| InputKind::Saved(saved);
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

/// The application's answer to a call that waits: for approval, or for its result from outside. Pass
/// it to `resume` or to an agent's `run`. It reaches a call at any depth, and is taken once only.
///
/// It names the call by its unique id, and so holds only for that call, with the arguments that were
/// shown, in its own session.
///
/// A second decision on a call, or one for another session or a fork, is `NotFound`. If two workers submit
/// it at once, the tool runs once, and the other gets `Conflict` or `NotFound`.
///
/// Several that are given together are taken all or none. They may also come one at a time: an approved
/// call runs at once, and the model is asked again when nothing waits. If another call of the reply ends
/// the run, those that wait are cancelled. In a loop of your own, `execute_tools` passes a waiting call
/// over, and `resume` sends nothing and gives a response without `tool_calls()`, so the loop ends.
///
/// A response that you hold takes no decision once its stored session has moved on (`Conflict`), nor
/// with the context of another session (`InvalidInput`).
///
/// ```
/// use haversack::{Decision, serde_json::json, testing::ScriptedModel, tool, tools};
///
/// /// Close the account.
/// #[tool(approval)]
/// fn close() {}
///
/// let model = ScriptedModel::new().call("close", json!({})).text("Closed.").model();
/// let paused = model.call("Close it.").tools(tools![close]).run_tools().blocking().call()?;
/// let approval = Decision::approve(paused.pending_approvals()[0].id());
/// assert_eq!(paused.resume(approval).call()?.text(), "Closed.");
/// # Ok::<(), haversack::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    call_id: String,
    approved: bool,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    arguments: Option<Value>,
    /// In a list of one, so that a `null` is still a result after it has been JSON.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    result: Option<[Value; 1]>,
}

impl Decision {
    /// Let the call run.
    pub fn approve(call_id: impl Into<String>) -> Self {
        Self { approved: true, ..Self::deny(call_id, "") }
    }

    /// Let the call run with `arguments` in place of those that were shown. They must fit the tool's
    /// schema, and the model is told of the change. If a `before_tool` hook changes them again, the
    /// call waits for another decision.
    pub fn approve_with(call_id: impl Into<String>, arguments: Value) -> Self {
        Self { arguments: Some(arguments), ..Self::approve(call_id) }
    }

    /// Give the result of a call that left it for [`Later`](crate::Later). It must fit the type
    /// that the tool named.
    pub fn result(call_id: impl Into<String>, result: impl Into<Value>) -> Self {
        Self { result: Some([result.into()]), ..Self::deny(call_id, "") }
    }

    /// Refuse the call, or fail one that waits for its result. The model is told `reason`, which may
    /// be empty.
    pub fn deny(call_id: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            call_id: call_id.into(),
            approved: false,
            reason: reason.into(),
            arguments: None,
            result: None,
        }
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

    pub(crate) fn edited_arguments(&self) -> Option<&Value> {
        self.arguments.as_ref()
    }

    pub(crate) fn given_result(&self) -> Option<&Value> {
        self.result.as_ref().map(|[result]| result)
    }
}
