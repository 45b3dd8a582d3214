//! Telling a reply that ended from one that was lost on the way.

use super::call::Call;
use super::turn::has_content;
use crate::error::{Error, ErrorKind, Result};
use crate::message::{Message, PartKind, Role};
use crate::reply::{FinishReason, ReplyBuilder};

/// The error for a reply that the server gave up on, for the reason `why`.
pub(crate) fn broken_off(why: &str) -> Error {
    let why = &why[..why.floor_char_boundary(100)];
    failed_generation(&format!("the provider broke the reply off (`{why}`)"))
}

/// The error for a reply that was to call a tool, and holds no whole call.
pub(crate) fn lost_call() -> Error {
    failed_generation("the model called a tool, but the call did not arrive whole")
}

fn failed_generation(what: &str) -> Error {
    Error::new(ErrorKind::Server, format!("{what}; send the request again"))
}

impl Call<'_> {
    /// Fails if `reply`, which has its finish reason, would pass for an answer and is none.
    pub(crate) fn check_ending(&self, reply: &ReplyBuilder) -> Result<()> {
        let why = match reply.finish_reason() {
            FinishReason::MaxTokens | FinishReason::Refusal => return Ok(()),
            FinishReason::Other(why) => why.as_str(),
            FinishReason::Stop | FinishReason::ToolCalls => "",
        };
        let is_empty = || reply.says_nothing() && (!why.is_empty() || !self.may_say_nothing());
        match why {
            "" if reply.withholds_calls() => Err(lost_call()),
            "" if is_empty() => Err(failed_generation("the reply is empty")),
            _ if reply.withholds_calls() || is_empty() => Err(broken_off(why)),
            _ => Ok(()),
        }
    }

    /// Some models have nothing to add to a tool's result, or to words of their own. And a stop
    /// text may be the first thing that a model writes.
    fn may_say_nothing(&self) -> bool {
        let is_mute = |message: &&Message| {
            message.role() == Role::Assistant
                && !has_content(message.parts())
                && message.tool_calls().next().is_none()
                && message.parts().iter().any(|part| matches!(part.kind(), PartKind::Thought(_)))
        };
        // Thoughts alone, as in the first segments of a reply, are not yet such words.
        let last = self.request.history.iter().rfind(|message| !is_mute(message));
        last.is_some_and(|last| matches!(last.role(), Role::Tool | Role::Assistant))
            || self.request.params.stop.as_ref().is_some_and(|stop| !stop.is_empty())
    }
}
