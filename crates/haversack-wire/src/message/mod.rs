//! A conversation in a form that belongs to no provider.

mod history;
mod media;
mod part;
mod tool_call;
mod trim;
mod well_formed;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use history::{History, OpenResults};
pub use media::{Media, MediaSource};
pub(crate) use media::{has_pdf_mark, sniff};
pub use part::{Content, Echo, Origin, Part, PartKind, Source, ToolResult};
pub use tool_call::ToolCall;
pub use trim::Trim;

use crate::text::Str;

/// Who a message is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The application's instructions.
    System,
    /// The person, or whatever stands for one.
    User,
    /// The model.
    Assistant,
    /// The results of all the calls in the message before.
    Tool,
}

/// One turn of a conversation. Immutable, and cheap to clone.
///
/// ```
/// # use haversack_wire::{Message, Role};
/// let question = Message::user("When is high water?");
/// assert_eq!(question.role(), Role::User);
/// assert_eq!(question.text().as_str(), "When is high water?");
/// ```
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Message {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id: Option<Arc<str>>,
    role: Role,
    parts: Arc<[Part]>,
    #[serde(default, rename = "nudge", skip_serializing_if = "std::ops::Not::not")]
    is_nudge: bool,
    #[serde(default, rename = "summary", skip_serializing_if = "std::ops::Not::not")]
    is_summary: bool,
    #[serde(default, rename = "redacted", skip_serializing_if = "std::ops::Not::not")]
    is_redacted: bool,
}

impl PartialEq for Message {
    /// Whether the two say the same, whatever their ids.
    fn eq(&self, other: &Self) -> bool {
        (self.role, self.is_nudge, self.is_summary)
            == (other.role, other.is_nudge, other.is_summary)
            && self.parts == other.parts
    }
}

impl Message {
    /// A message from `role`.
    pub fn new(role: Role, content: impl Into<Content>) -> Self {
        Self {
            id: None,
            role,
            parts: content.into().into_parts().into(),
            is_nudge: false,
            is_summary: false,
            is_redacted: false,
        }
    }

    /// Instructions for the model.
    pub fn system(text: impl Into<Str>) -> Self {
        Self::new(Role::System, text.into())
    }

    /// What the user says: text, media, or both.
    pub fn user(content: impl Into<Content>) -> Self {
        Self::new(Role::User, content)
    }

    /// What the program says in the user's place, such as a request to answer again. A model gets
    /// it as a user's message. Trimming, transcripts, memory and [`History::last_user_message`] do
    /// not take it for one.
    pub fn nudge(text: impl Into<Str>) -> Self {
        Self { is_nudge: true, ..Self::user(text.into()) }
    }

    /// What the model said, or is to take as its own words.
    pub fn assistant(content: impl Into<Content>) -> Self {
        Self::new(Role::Assistant, content)
    }

    /// The results of all the calls of one reply, in call order.
    pub fn tool_results(results: impl IntoIterator<Item = ToolResult>) -> Self {
        let parts = results.into_iter().map(Part::from).collect();
        let role = Role::Tool;
        Self { id: None, role, parts, is_nudge: false, is_summary: false, is_redacted: false }
    }

    /// The message under an id of your own, such as a front end makes. A session that has had a
    /// user's message of this id does not take it again, and gives that message's turn instead. It
    /// remembers the newest 1,000 ids. No provider is sent an id.
    #[must_use]
    pub fn with_id(self, id: impl AsRef<str>) -> Self {
        Self { id: Some(id.as_ref().into()), ..self }
    }

    /// The id that it was given. A stored session gives one to each user's message and each reply.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// Who the message is from.
    pub fn role(&self) -> Role {
        self.role
    }

    /// Whether it is a [`Message::nudge`].
    pub fn is_nudge(&self) -> bool {
        self.is_nudge
    }

    /// The message as part of what stands for earlier ones in a [view](History::view). If it is a
    /// user's, it becomes a [nudge](Self::nudge).
    #[must_use]
    pub fn into_summary(self) -> Self {
        Self { is_summary: true, is_nudge: self.role == Role::User, ..self }
    }

    /// Whether it stands for earlier messages, which compaction has taken out of the model's view.
    pub fn is_summary(&self) -> bool {
        self.is_summary
    }

    fn is_from_user(&self) -> bool {
        self.role == Role::User && !self.is_nudge
    }

    /// Everything in the message, in order.
    pub fn parts(&self) -> &[Part] {
        &self.parts
    }

    /// The text, without thoughts or tool traffic.
    pub fn text(&self) -> Str {
        part::join(self.parts.iter().filter_map(Part::as_text), "")
    }

    /// The model's readable reasoning.
    pub fn thoughts(&self) -> Str {
        let thoughts = self.parts.iter().filter_map(|part| match part.kind() {
            PartKind::Thought(text) if !text.is_empty() => Some(text),
            _ => None,
        });
        part::join(thoughts, "\n\n")
    }

    /// The message with the model's words beside its text hidden: events and transcripts that are made
    /// from it leave out its thoughts and its refusal. They stay in it, since providers want them back.
    #[must_use]
    pub fn into_redacted(self) -> Self {
        let is_hidden =
            |part: &Part| matches!(part.kind(), PartKind::Thought(_) | PartKind::Refusal(_));
        Self { is_redacted: self.parts.iter().any(is_hidden), ..self }
    }

    /// Whether it has words that are [hidden](Self::into_redacted).
    pub fn is_redacted(&self) -> bool {
        self.is_redacted
    }

    /// The tools that the model asked for.
    pub fn tool_calls(&self) -> impl DoubleEndedIterator<Item = &ToolCall> + Clone {
        self.parts.iter().filter_map(|part| match part.kind() {
            PartKind::ToolCall(call) => Some(call),
            _ => None,
        })
    }

    /// The tool results in the message.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = &ToolResult> + Clone {
        self.parts.iter().filter_map(|part| match part.kind() {
            PartKind::ToolResult(result) => Some(result),
            _ => None,
        })
    }

    /// The pages that a provider-side search drew on.
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.parts.iter().filter_map(|part| match part.kind() {
            PartKind::Source(source) => Some(source),
            _ => None,
        })
    }

    /// The message with `text` in place of its text. Media and calls stay, citations go, and thoughts
    /// and a refusal are [hidden](Self::into_redacted), since they may hold what was taken out.
    #[must_use]
    pub fn with_text(&self, text: impl Into<Str>) -> Self {
        let text = text.into();
        let mut parts = Vec::with_capacity(self.parts.len() + 1);
        let mut replaced = false;
        for part in self.parts.iter().filter(|it| !matches!(it.kind(), PartKind::Citation(_))) {
            if part.as_text().is_none() {
                parts.push(part.clone());
            } else if !std::mem::replace(&mut replaced, true) {
                parts.push(part.clone().with_kind(PartKind::Text(text.clone())));
            }
        }
        if !replaced {
            let first_call = parts.iter().position(|p| matches!(p.kind(), PartKind::ToolCall(_)));
            parts.insert(first_call.unwrap_or(parts.len()), text.into());
        }
        Self { parts: parts.into(), ..self.clone() }.into_redacted()
    }
}

pub(crate) use part::join;
