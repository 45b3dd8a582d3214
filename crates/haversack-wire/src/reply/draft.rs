//! A part that is still being written.

use super::arguments::{self, Progress};
use super::builder::PartId;
use crate::message::{Echo, Part, PartKind, ToolCall};

pub(super) struct Draft {
    pub(super) kind: DraftKind,
    pub(super) text: String,
    pub(super) echo: Option<Echo>,
    /// It tells of a tool that the provider ran itself.
    pub(super) is_providers_work: bool,
}

#[derive(PartialEq)]
pub(super) enum DraftKind {
    Text,
    Thought,
    Refusal,
    Call(CallDraft),
    Whole(PartKind),
}

#[derive(PartialEq)]
pub(super) struct CallDraft {
    pub(super) id: String,
    pub(super) provider_id: String,
    pub(super) name: String,
    pub(super) progress: Progress,
    /// The first call under the same id. This one may be a copy, so a stream hears of it only once
    /// it has proved to be none.
    pub(super) namesake: Option<PartId>,
}

impl Draft {
    pub(super) fn new(kind: DraftKind) -> Self {
        Self { kind, text: String::new(), echo: None, is_providers_work: false }
    }

    pub(super) fn call(&self) -> Option<&CallDraft> {
        match &self.kind {
            DraftKind::Call(call) => Some(call),
            _ => None,
        }
    }

    /// Whether it gives the caller anything to read or to act on. A thought does not.
    pub(super) fn has_substance(&self) -> bool {
        match &self.kind {
            DraftKind::Text | DraftKind::Refusal => !self.text.trim().is_empty(),
            DraftKind::Thought | DraftKind::Whole(PartKind::Source(_) | PartKind::Citation(_)) => {
                false
            }
            DraftKind::Whole(PartKind::Opaque) => !self.is_providers_work,
            DraftKind::Call(_) | DraftKind::Whole(_) => true,
        }
    }

    pub(super) fn finish(self, withhold_calls: bool) -> Option<Part> {
        let kind = match self.kind {
            DraftKind::Text | DraftKind::Refusal if self.text.is_empty() && self.echo.is_none() => {
                return None;
            }
            DraftKind::Call(_) if withhold_calls => return None,
            DraftKind::Text => PartKind::Text(self.text.into()),
            DraftKind::Thought => PartKind::Thought(self.text.into()),
            DraftKind::Refusal => PartKind::Refusal(self.text.into()),
            DraftKind::Call(CallDraft { id, provider_id, name, .. }) => {
                let once = arguments::once(&self.text);
                let arguments = if once == self.text { self.text } else { once.into() };
                PartKind::ToolCall(ToolCall::with_ids(id, provider_id, name, arguments))
            }
            DraftKind::Whole(kind) => kind,
        };
        Some(Part::from(kind).with_echo(self.echo))
    }
}
