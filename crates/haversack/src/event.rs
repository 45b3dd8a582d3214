use haversack_wire::{
    Chunk, Citation, Cost, FinishReason, Media, Message, PartKind, Source, ToolCall, ToolResult,
    Usage,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::machine::Replied;
use crate::outcome::{DENIED, Outcome};

/// Something that happened in a streamed call or run.
///
/// It serializes as a flat object with a `type`, such as `{"type":"text","text":"Hel"}`, ready for
/// server-sent events.
/// It reads back too. No event holds a signature, encrypted reasoning or anything of the context.
/// [`StreamResponse`](crate::StreamResponse) shows how to read them.
///
/// ```
/// use haversack::{Event, serde_json};
///
/// let event: Event = serde_json::from_str(r#"{"type":"text","text":"Hel"}"#)?;
/// assert!(matches!(event, Event::Text { text, .. } if text == "Hel"));
/// # Ok::<(), serde_json::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The user said something. A stream has these only for messages that were
    /// [sent](crate::Sessions::send) to its run.
    #[non_exhaustive]
    UserMessage {
        /// The message's text.
        text: String,
        /// Its images, sounds and documents.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        media: Vec<Media>,
        /// The [`Message::id`], which a stored session gives to every message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message_id: Option<String>,
    },
    /// A hook kept a message out that was [sent](crate::Sessions::send), or given to a spawned run.
    #[non_exhaustive]
    MessageRejected {
        /// The [`Message::id`], if it had one.
        message_id: Option<String>,
        /// Why.
        reason: String,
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
    /// The model wrote more of a call's arguments. The pieces of several calls may interleave.
    #[non_exhaustive]
    ToolCallDelta {
        /// The call's id.
        call_id: String,
        /// The next piece of JSON text.
        arguments: String,
    },
    /// The model has written a whole tool call, or a tool asks a [`Question`](crate::Question).
    /// The model's calls come once its reply is complete, so one that was cut short never does.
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
    /// What a stretch of the reply's text rests on. It comes after that text.
    #[non_exhaustive]
    Citation {
        /// Its span counts from the start of this reply's text.
        citation: Box<Citation>,
    },
    /// A reply is complete. Text after this belongs to another reply.
    /// A refusal's words are in the response, and not in an event.
    #[non_exhaustive]
    ReplyEnd {
        /// Why the model stopped.
        finish_reason: FinishReason,
        /// The reply's tokens.
        usage: Usage,
        /// What they cost.
        #[serde(default, skip_serializing_if = "Cost::is_empty")]
        cost: Cost,
        /// The [`Message::id`], which a stored session gives to every message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message_id: Option<String>,
    },
    /// A reply has ended before it was complete. None of its calls runs.
    #[non_exhaustive]
    ReplyCut {
        /// Whether its text stays in the conversation, as it does when the user stopped it.
        /// Otherwise the reply is asked for again when the turn goes on, so discard it then.
        is_kept: bool,
        /// The [`Message::id`], which a stored session gives to every message.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        message_id: Option<String>,
    },
    /// The answer does not fit its format. Any text that follows is a new answer in its place.
    #[non_exhaustive]
    AnswerRejected {
        /// What is wrong with it.
        reason: String,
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
        /// Whether that is because a hook or a decision kept it from running.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        is_denied: bool,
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
    /// The model's view was [compacted](crate::Compaction), or a large result kept out of it. The
    /// conversation itself is as it was, so there is nothing to discard.
    #[non_exhaustive]
    Compacted {
        /// How many tool results gave way to a note, or to their two ends.
        results: usize,
        /// How many messages gave way to a summary.
        messages: usize,
        /// The summary, if one was made.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        summary: Option<String>,
    },
    /// Another agent took over.
    #[non_exhaustive]
    Handoff {
        /// The agent before, if there was one.
        from: Option<String>,
        /// The agent now.
        to: String,
    },
    /// Something happened in a run that is nested in a tool.
    #[non_exhaustive]
    Child {
        /// The ids of the calls that the run is nested in, outermost first.
        path: Vec<String>,
        /// The agent that the run began with; `None` for a plain call.
        agent: Option<String>,
        /// What happened, which is never another `Child`.
        event: Box<Event>,
    },
    /// The run failed. A stream ends with the error itself, and has no such event.
    #[non_exhaustive]
    Failed {
        /// The name of the [`ErrorKind`](crate::ErrorKind).
        kind: String,
    },
    /// The session was [rewound](crate::Sessions::rewind). Discard this message and all after it.
    #[non_exhaustive]
    Rewound {
        /// The first message that is gone.
        message_id: String,
    },
    /// The run ended.
    #[non_exhaustive]
    Outcome {
        /// Why.
        outcome: Outcome,
    },
}

impl Event {
    /// `events`, with each run of text and each run of thought in one piece.
    pub(crate) fn joined(events: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut joined = Vec::new();
        for event in events {
            match (joined.last_mut(), event) {
                (Some(Self::Text { text }), Self::Text { text: more })
                | (Some(Self::Thought { text }), Self::Thought { text: more }) => {
                    text.push_str(&more)
                }
                (_, event) => joined.push(event),
            }
        }
        joined
    }

    pub(crate) fn user_message(message: &Message) -> Self {
        let text = message.text().to_string();
        let media = message.parts().iter().filter_map(|part| match part.kind() {
            PartKind::Media(media) => Some(media.clone()),
            _ => None,
        });
        let message_id = message.id().map(str::to_owned);
        Self::UserMessage { text, media: media.collect(), message_id }
    }

    pub(crate) fn reply_end(reply: &Replied) -> Self {
        Self::ReplyEnd {
            finish_reason: reply.finish_reason.clone(),
            usage: reply.usage,
            cost: reply.cost.clone(),
            message_id: reply.message.id().map(Into::into),
        }
    }

    pub(crate) fn reply_cut(message: &Message, is_kept: bool) -> Self {
        Self::ReplyCut { is_kept, message_id: message.id().map(str::to_owned) }
    }

    /// This event of a run that began with `agent`, as the run around the call `call_id` has it.
    pub(crate) fn nested_in(self, call_id: &str, agent: Option<&str>) -> Self {
        match self {
            Self::Child { mut path, agent, event } => {
                path.insert(0, call_id.to_owned());
                Self::Child { path, agent, event }
            }
            event => Self::Child {
                path: vec![call_id.to_owned()],
                agent: agent.map(str::to_owned),
                event: Box::new(event),
            },
        }
    }

    pub(crate) fn tool_end(call: &ToolCall, result: &ToolResult) -> Self {
        let text = result.text().to_text().into_owned();
        Self::ToolEnd {
            call_id: call.id().to_owned(),
            name: call.name().to_owned(),
            is_error: result.is_error(),
            is_denied: result.is_error() && text.starts_with(DENIED),
            text,
        }
    }

    pub(crate) fn from_chunk(chunk: Chunk) -> Option<Self> {
        Some(match chunk {
            Chunk::Text(text) => Self::Text { text },
            Chunk::Thought(text) => Self::Thought { text },
            Chunk::ToolCallStart { id, name, .. } => Self::ToolCallStart { call_id: id, name },
            Chunk::ToolCallDelta { id, arguments, .. } => {
                Self::ToolCallDelta { call_id: id, arguments }
            }
            Chunk::ToolCall(call) => Self::ToolCall { call },
            Chunk::Source(source) => Self::Source { source },
            Chunk::Citation(citation) => Self::Citation { citation },
            _ => return None,
        })
    }
}
