use haversack_wire::{Chunk, FinishReason, Source, ToolCall, ToolResult, Usage};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::mpsc::UnboundedSender;

use crate::outcome::Outcome;

/// Something that happened in a streamed call or run.
///
/// It serializes as a flat object with a `type`, such as `{"type":"text","text":"Hel"}`, ready for
/// server-sent events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The user said something. Only a [`transcript`](crate::Response::transcript) has these.
    #[non_exhaustive]
    UserMessage {
        /// The message's text.
        text: String,
    },
    /// The model wrote more text.
    #[non_exhaustive]
    Text {
        /// The new text.
        text: String,
    },
    /// The model reasoned further.
    #[non_exhaustive]
    Thought {
        /// The new reasoning.
        text: String,
    },
    /// The model began to write a tool call.
    #[non_exhaustive]
    ToolCallStart {
        /// The call's id.
        call_id: String,
        /// The tool's name.
        name: String,
    },
    /// The model wrote more of a call's arguments.
    #[non_exhaustive]
    ToolCallDelta {
        /// The call's id.
        call_id: String,
        /// The next piece of JSON text.
        arguments: String,
    },
    /// The model has written a whole tool call.
    #[non_exhaustive]
    ToolCall {
        /// The call.
        call: ToolCall,
    },
    /// A provider-side search drew on a page.
    #[non_exhaustive]
    Source {
        /// The page.
        source: Source,
    },
    /// A reply is complete. Text after this belongs to another reply.
    #[non_exhaustive]
    ReplyEnd {
        /// Why the model stopped.
        finish_reason: FinishReason,
        /// What the reply cost.
        usage: Usage,
    },
    /// A tool began to run.
    #[non_exhaustive]
    ToolStart {
        /// The call, with the arguments that the tool gets.
        call: ToolCall,
    },
    /// A call has its result, also if the tool never ran.
    #[non_exhaustive]
    ToolEnd {
        /// The call's id.
        call_id: String,
        /// The tool's name.
        name: String,
        /// The text that the model is given.
        text: String,
        /// Whether the call failed.
        is_error: bool,
    },
    /// A tool or hook called [`Run::emit`](crate::Run::emit).
    #[non_exhaustive]
    Custom {
        /// The call being served, if any.
        call_id: Option<String>,
        /// The name that it gave.
        name: String,
        /// The data that it gave.
        data: Value,
    },
    /// Another agent took over.
    #[non_exhaustive]
    Handoff {
        /// The agent before, if there was one.
        from: Option<String>,
        /// The agent now.
        to: String,
    },
    /// The run ended.
    #[non_exhaustive]
    Outcome {
        /// Why.
        outcome: Outcome,
    },
}

impl Event {
    pub(crate) fn tool_end(call: &ToolCall, result: &ToolResult) -> Self {
        Self::ToolEnd {
            call_id: call.id().to_owned(),
            name: call.name().to_owned(),
            text: result.text().to_text().into_owned(),
            is_error: result.is_error(),
        }
    }

    pub(crate) fn from_chunk(chunk: Chunk) -> Option<Self> {
        Some(match chunk {
            Chunk::Text(text) => Self::Text { text },
            Chunk::Thought(text) => Self::Thought { text },
            Chunk::ToolCallStart { id, name } => Self::ToolCallStart { call_id: id, name },
            Chunk::ToolCallDelta { id, arguments } => {
                Self::ToolCallDelta { call_id: id, arguments }
            }
            Chunk::ToolCall(call) => Self::ToolCall { call },
            Chunk::Source(source) => Self::Source { source },
            _ => return None,
        })
    }
}

/// Where the events of a streamed run go.
pub(crate) type EventSender = UnboundedSender<Event>;
