//! Responses and streams as text for a person.

use haversack_wire::{FinishReason, Message, PartKind};

use super::Response;
use crate::event::Event;
use crate::outcome::Outcome;

impl<F, C> Response<F, C> {
    /// The reply for a person to read: thoughts, text and tool calls, and any unusual ending.
    pub fn pretty(&self) -> String {
        let mut blocks = Vec::new();
        for part in self.pieces().flat_map(Message::parts) {
            match part.kind() {
                PartKind::Thought(text) if !text.is_empty() => {
                    blocks.push(format!("[thinking] {text}"))
                }
                PartKind::Refusal(text) => blocks.push(format!("[refusal] {text}")),
                PartKind::Media(media) => blocks.push(format!("[{}]", media.mime_type())),
                _ => {}
            }
        }
        blocks.extend(Some(self.text().to_owned()).filter(|text| !text.is_empty()));
        blocks.extend(
            self.tool_calls()
                .iter()
                .map(|call| format!("[call] {}({})", call.name(), call.arguments())),
        );
        blocks.extend(self.sources().map(|source| format!("[source] {}", source.url)));
        let ending = match self.outcome() {
            None | Some(Outcome::Answered { .. }) => None,
            Some(Outcome::Finished) => self.finish_reason().and_then(unusual_ending),
            Some(outcome) => Some(format!("[{outcome}]")),
        };
        let ending = ending.filter(|note| !blocks.iter().any(|block| block.starts_with(note)));
        blocks.extend(ending);
        blocks.join("\n")
    }
}

/// A note for a person on why a reply stops where it does.
fn unusual_ending(reason: &FinishReason) -> Option<String> {
    match reason {
        FinishReason::MaxTokens => Some("[cut off at the token limit]".into()),
        FinishReason::Refusal => Some("[refusal]".into()),
        FinishReason::Other(why) if !why.is_empty() && !reason.is_pause() => {
            Some(format!("[ended: {why}]"))
        }
        _ => None,
    }
}

/// Turns events into text for a terminal, with each kind of thing on a line of its own.
#[derive(Default)]
pub(super) struct Printer {
    /// What the present line holds; `None` before the first.
    line: Option<Line>,
}

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Text,
    Thought,
    Whole,
}

impl Printer {
    pub(super) fn print(&mut self, event: Event) -> Option<String> {
        let (line, label, text) = match event {
            Event::Text { text } => (Line::Text, "", text),
            Event::Thought { text } => (Line::Thought, "[thinking] ", text),
            Event::ToolCall { call } => {
                (Line::Whole, "[call] ", format!("{}({})", call.name(), call.arguments()))
            }
            Event::ToolEnd { text, is_error, .. } => {
                (Line::Whole, if is_error { "[error] " } else { "[result] " }, text)
            }
            Event::Source { source } => (Line::Whole, "[source] ", source.url),
            Event::Handoff { to, .. } => (Line::Whole, "[handoff] ", to),
            Event::AnswerRejected { reason } => (Line::Whole, "[rejected] ", reason),
            Event::Outcome { outcome } if outcome != Outcome::Finished => {
                (Line::Whole, "", format!("[{outcome}]"))
            }
            Event::ReplyEnd { finish_reason, .. } => {
                self.line = self.line.and(Some(Line::Whole));
                (Line::Whole, "", unusual_ending(&finish_reason)?)
            }
            _ => return None,
        };
        Some(match self.line.replace(line) {
            Some(before) if before == line && line != Line::Whole => text,
            Some(_) => format!("\n{label}{text}"),
            None => format!("{label}{text}"),
        })
    }
}
