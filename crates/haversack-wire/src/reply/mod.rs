//! What a model answers.

mod arguments;
mod builder;
mod calls;
mod draft;
mod name;
mod raw;
mod usage;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use builder::{PartId, ReplyBuilder};
pub use raw::RawReply;
pub use usage::Usage;

use crate::citation::Citation;
use crate::message::{Message, Source, ToolCall};
use crate::money::Cost;

/// The [`FinishReason::Other`] of a segment that is not its reply's last.
pub(crate) const CONTINUATION: &str = "CONTINUATION";

/// Why the model stopped writing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FinishReason {
    /// It had finished.
    Stop,
    /// It wants tools to be run.
    ToolCalls,
    /// It reached the token limit.
    MaxTokens,
    /// It declined, or a content filter stopped it.
    Refusal,
    /// Another reason, in the provider's words; empty if it gave none.
    Other(String),
}

impl FinishReason {
    /// Whether the provider has only paused, and goes on when its reply is sent back.
    pub fn is_pause(&self) -> bool {
        matches!(self, Self::Other(why) if why == "pause_turn")
    }
}

/// One whole reply of a model.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Reply {
    /// What the model said.
    pub message: Message,
    /// Why it stopped.
    pub finish_reason: FinishReason,
    /// Its tokens, with those of any attempts before it that were paid for and failed.
    pub usage: Usage,
    /// What they cost.
    pub cost: Cost,
    /// The provider's id of the reply.
    pub id: Option<String>,
    /// The model that answered, as the provider names it.
    pub model: Option<String>,
    /// What the server sent, if [`Params::keep_raw`](crate::Params::keep_raw) is set.
    pub raw: Option<RawReply>,
}

impl Reply {
    /// A reply that ended normally and cost nothing.
    pub fn new(message: Message) -> Self {
        let has_calls = message.tool_calls().next().is_some();
        let finish_reason = if has_calls { FinishReason::ToolCalls } else { FinishReason::Stop };
        Self {
            message,
            finish_reason,
            usage: Usage::default(),
            cost: Cost::default(),
            id: None,
            model: None,
            raw: None,
        }
    }
}

/// A piece of a reply that is still being written.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Chunk {
    /// More text.
    Text(String),
    /// More reasoning.
    Thought(String),
    /// A tool call begins.
    #[non_exhaustive]
    ToolCallStart {
        /// The call's [`ToolCall::id`].
        id: String,
        /// The tool's name.
        name: String,
    },
    /// More of a call's arguments.
    #[non_exhaustive]
    ToolCallDelta {
        /// The call's [`ToolCall::id`].
        id: String,
        /// The next piece of JSON text.
        arguments: String,
    },
    /// A call is complete. A call that was cut short never gets here.
    ToolCall(ToolCall),
    /// A page that a provider-side search drew on.
    Source(Source),
    /// What a stretch of the text rests on.
    Citation(Box<Citation>),
}

/// Receives the chunks of a streamed reply.
pub type ChunkSink = Arc<dyn Fn(Chunk) + Send + Sync>;
