//! A conversation as the turns that SmolLM2 was trained on. Its own template drops tools.

use super::json::{describe, spaced};
use super::prompt::{Piece, instructions, prose};
use super::task::Task;
use haversack_wire::{Message, Role};
use serde_json::json;

/// Calls are written between these, which are ordinary text, as a JSON list.
pub(super) const CALLS_OPEN: &str = "<tool_call>";
pub(super) const CALLS_CLOSE: &str = "</tool_call>";

/// The system prompt with which SmolLM2 was trained to call functions. It is from the model card of
/// HuggingFaceTB/SmolLM2-1.7B-Instruct, by Hugging Face, under Apache-2.0. It is part of the
/// model's input format, spaces at the ends of lines included.
const TOOLS_PROMPT: &str = include_str!("tools_prompt.txt");

/// The task as turns between the tokens `start` and `end`, and the start of the model's turn.
pub(super) fn render(task: &Task, start: u32, end: u32) -> Vec<Piece> {
    let mut pieces = Vec::new();
    for turn in turns(task) {
        pieces.extend([Piece::Token(start), Piece::Text(turn)]);
        pieces.extend([Piece::Token(end), Piece::Text("\n".into())]);
    }
    pieces.extend([Piece::Token(start), Piece::Text("assistant\n".into())]);
    pieces
}

/// Each turn's text, which opens with a line that names its speaker.
fn turns(task: &Task) -> Vec<String> {
    let conversation = task.request.conversation().map(|message| match message.role() {
        Role::System => format!("system\n{}", prose(message)),
        Role::Assistant => format!("assistant\n{}{}", prose(message), calls(message)),
        Role::Tool => format!("user\n{}", results(message, task)),
        _ => format!("user\n{}", prose(message)),
    });
    std::iter::once(format!("system\n{}", system(task))).chain(conversation).collect()
}

fn system(task: &Task) -> String {
    let mut sections = Vec::new();
    if !task.callable.is_empty() {
        // Every tool is listed even when one is demanded, so the next turn starts the same way.
        let tools = task.request.tools.iter().map(describe).collect();
        sections.push(TOOLS_PROMPT.trim_end().replace("{{ tools }}", &spaced(&tools)));
    }
    sections.extend(instructions(task));
    if sections.is_empty() {
        "You are a helpful AI assistant.".into()
    } else {
        sections.join("\n\n")
    }
}

/// The calls exactly as the grammar has the model write them, so its cache of them stays good.
fn calls(message: &Message) -> String {
    let calls = message.tool_calls().map(|call| {
        format!(r#"{{"name": {}, "arguments": {}}}"#, json!(call.name()), call.arguments())
    });
    match calls.collect::<Vec<_>>().join(", ") {
        list if list.is_empty() => list,
        list => format!("{CALLS_OPEN}[{list}]{CALLS_CLOSE}"),
    }
}

/// The model knows no tool role, and calls the tool again unless it is told what to do next.
fn results(message: &Message, task: &Task) -> String {
    let mut text = String::new();
    for result in message.results() {
        let outcome = if result.is_error() { "failed" } else { "returned" };
        text += &format!("The function {outcome}: {}\n", result.text());
    }
    text + if message.results().any(|result| result.is_error()) {
        "Correct the call if you can. Otherwise say in a plain sentence what went wrong."
    } else if task.output().is_some() {
        "Answer the question from this result in JSON, without calling a function."
    } else {
        "Answer the question from this result in a plain sentence, without calling a function."
    }
}
