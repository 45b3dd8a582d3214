//! Responses and streams as text for a person.

use haversack_wire::{FinishReason, Message, PartKind};

use super::Response;
use crate::event::Event;
use crate::outcome::Outcome;

const SHOWN_LINES: usize = 4;
const SHOWN_BYTES: usize = 400;

impl<F, C> Response<F, C> {
    /// The reply for a person to read: thoughts, text and tool calls, and any unusual ending.
    pub fn pretty(&self) -> String {
        let mut blocks = Vec::new();
        let is_redacted = self.pieces().any(Message::is_redacted);
        for part in self.pieces().flat_map(Message::parts) {
            match part.kind() {
                PartKind::Thought(_) | PartKind::Refusal(_) if is_redacted => {}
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
        let (line, label, mut text) = match event {
            Event::Text { text } => (Line::Text, "", text),
            Event::Thought { text } => (Line::Thought, "[thinking] ", text),
            // Not their text, which would mingle, and whose last part comes as the call's result.
            Event::Child { path, agent, event } => {
                // The root tells what waits.
                let is_wait = matches!(&*event, Event::Outcome { outcome } if outcome.is_waiting());
                let line = line_of(*event).filter(|_| !is_wait)?;
                let indent = "  ".repeat(path.len());
                let line = line.replace('\n', &format!("\n{indent}"));
                let agent = agent.map(|agent| agent + ": ").unwrap_or_default();
                (Line::Whole, "", format!("{indent}{agent}{line}"))
            }
            Event::ReplyEnd { finish_reason, .. } => {
                self.line = self.line.and(Some(Line::Whole));
                (Line::Whole, "", unusual_ending(&finish_reason)?)
            }
            event => (Line::Whole, "", line_of(event)?),
        };
        // A file that a tool has read is not to give orders to the terminal.
        text.retain(|c| !c.is_control() || matches!(c, '\n' | '\t'));
        Some(match self.line.replace(line) {
            Some(before) if before == line && line != Line::Whole => text,
            Some(_) => format!("\n{label}{text}"),
            None => format!("{label}{text}"),
        })
    }
}

/// What an event that is no part of a reply's text shows as.
fn line_of(event: Event) -> Option<String> {
    Some(match event {
        Event::ToolCall { call } => format!("[call] {}({})", call.name(), call.arguments()),
        Event::ToolEnd { text, is_error: true, .. } => format!("[error] {}", glimpse(&text)),
        Event::ToolEnd { text, .. } => format!("[result] {}", glimpse(&text)),
        Event::Source { source } => format!("[source] {}", source.url),
        Event::Handoff { to, .. } => format!("[handoff] {to}"),
        Event::AnswerRejected { reason } => format!("[rejected] {reason}"),
        Event::Compacted { messages: count @ 1.., .. } => format!("[summarized] {count} messages"),
        Event::Outcome { outcome } if outcome != Outcome::Finished => format!("[{outcome}]"),
        _ => return None,
    })
}

/// As much of a result as leaves the rest of the run on the screen.
fn glimpse(text: &str) -> String {
    let text = text.trim_end();
    let lines = text.match_indices('\n').nth(SHOWN_LINES - 1).map_or(text.len(), |(at, _)| at);
    match text.floor_char_boundary(lines.min(SHOWN_BYTES)) {
        all if all == text.len() => text.to_owned(),
        end => format!("{}… ({} more bytes)", &text[..end], text.len() - end),
    }
}
