//! Keeping the model's view of a conversation within its window. The driver's `compact` does it.
//!
//! | file | holds |
//! |---|---|
//! | `plan` | when, and what gives way |
//! | `notes` | what stands in a result's place |
//! | `summary` | what a summary is made from, and how it stands in the view |
//! | `reader` | the tool that fetches a result |
//! | `carried` | a view that comes with a saved history |

mod carried;
mod notes;
mod plan;
mod reader;
mod summary;

pub(crate) use carried::carried;
pub(crate) use notes::{HANDLE_DIGITS, HANDLE_PREFIX, handle_of};
pub(crate) use plan::{Plan, Pressure, Room, threshold, tokens_of};
pub(crate) use reader::{READER, reader};
pub(crate) use summary::Digest;

use crate::model::Model;

pub(crate) const OFFLOAD_OVER: u64 = 20_000;

/// How a conversation is kept within the model's window.
///
/// It is on for agents, for [`run_tools`](crate::Call::run_tools) and in a stored session. In a loop
/// of your own, give [`Call::compaction`](crate::Call::compaction) a `Compaction::new()`.
///
/// ```
/// use haversack::{Agent, Compaction};
///
/// let thrifty: Agent = Agent::new("reader")
///     .model("anthropic/claude-sonnet-5")
///     .compaction(Compaction::new().model("anthropic/claude-haiku-4-5"));
/// ```
///
/// # When
/// Once a request would fill 85% of the [window](Model::context_window), going by what the provider
/// counted for the one before. That is lowered, at most to half, to leave room for `max_tokens`. Also
/// when the provider answers [`ContextLength`](crate::ErrorKind::ContextLength): the request is then
/// made again, and the conversation remembers the size. In between nothing changes, so the prompt stays
/// cached.
///
/// # What
/// 1. Old tool results give way to notes.
/// 2. If more than 30% of the window is still in use, older messages give way to a summary, which is
///    made in pieces if they do not fit. Its tokens count in the run's usage, and not in its steps.
///    One that is made from tool results is given to the model as a tool result. What the model
///    declines to summarize is left out, and the summary says so. If the [model](Self::model) that
///    is named for it fails, the run's own takes over. If that fails too, or a budget runs out, the
///    pieces so far are kept as the summary of their messages.
/// 3. If the provider still refuses, the newest results that hold images or documents are left out.
///
/// The system prompt, the user's messages since the last answer and the newest steps stay. Of those
/// messages the first and the newest come first, and others while they take an eighth of the window.
///
/// The model reads and searches what a note stands for with the tool `read_stored_result`, which is
/// offered from the first request to whatever has tools of its own. Where it is not on offer, no result
/// gives way to a note. An agent without tools gets it only while it has another agent's notes. Nor is
/// it added to exactly 128 tools, which is the most that OpenAI takes.
///
/// # With hooks and trims
/// A trim counts a note as its result and a summary as its messages, and drops a summary that it cuts
/// into. `Trim::ToolTraffic`, a handoff's filter and `before_handoff` have the record, for which a stored session's whole
/// journal is read. So has `ctx.run().messages()` without a session, or after
/// [`load_messages`](crate::Run::load_messages). Otherwise it has the summary, which
/// [`Message::is_summary`](crate::Message::is_summary) marks.
///
/// What a filter or `set_messages` leaves as it was stays compacted. To drop a note or the summary drops
/// what it stands for, and after any change the results behind the summary can no longer be fetched.
///
/// The size, the summary and the notes are taken from the request as
/// `before_model` hooks left it, so what those withhold stays withheld; they then run again for the
/// smaller request. For a strategy of your own, see [`BeforeCompaction`](crate::hook::BeforeCompaction).
#[derive(Clone, Debug)]
#[must_use]
pub struct Compaction {
    pub(crate) is_on: bool,
    pub(crate) model: Option<Model>,
    pub(crate) offload_over: u64,
}

impl Compaction {
    /// On, with summaries by the run's own model.
    pub fn new() -> Self {
        Self { is_on: true, model: None, offload_over: OFFLOAD_OVER }
    }

    /// The model is sent the history as it is, and one that is too long is an error.
    pub fn off() -> Self {
        Self { is_on: false, ..Self::new() }
    }

    /// The model that writes summaries.
    pub fn model(self, model: impl Into<Model>) -> Self {
        Self { model: Some(model.into()), ..self }
    }

    /// Of a tool result with more tokens than this, at three bytes each, the model gets only the
    /// start and the end, and fetches the rest. Default: 20,000. A quarter of the window is always too
    /// much.
    pub fn offload_over(self, tokens: u64) -> Self {
        Self { offload_over: tokens, ..self }
    }
}

impl Default for Compaction {
    fn default() -> Self {
        Self::new()
    }
}
