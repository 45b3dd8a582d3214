//! What the prompts of both formats are made of.

use super::json::{bare, spaced};
use super::task::Task;
use haversack_wire::{Message, PartKind};

/// A part of a prompt. Text never becomes a special token.
pub(crate) enum Piece {
    Token(u32),
    Text(String),
}

/// The paragraphs of the system prompt that do not describe tools.
pub(super) fn instructions(task: &Task) -> Vec<String> {
    let own = task.request.system_prompt().map(|text| text.to_string());
    let output = task.output().map(|schema| {
        let schema = spaced(&bare(schema.as_value()));
        format!("Give your final answer as JSON that follows this schema:\n{schema}")
    });
    own.into_iter().chain(output).collect()
}

pub(super) fn prose(message: &Message) -> String {
    let texts = message.parts().iter().filter_map(|part| match part.kind() {
        PartKind::Text(text) | PartKind::Refusal(text) => Some(text.to_text()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}
