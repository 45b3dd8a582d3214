//! A conversation as the turns that the model was trained on.

use super::task::{CALLS_CLOSE, CALLS_OPEN, Task};
use haversack_wire::{Message, PartKind, Role, ToolSpec};
use serde::Serialize;
use serde_json::ser::{Formatter, Serializer};
use serde_json::{Value, json};
use std::io;

/// The system prompt with which SmolLM2 was trained to call functions. It is from the model card of
/// HuggingFaceTB/SmolLM2-1.7B-Instruct, by Hugging Face, under Apache-2.0. It is part of the
/// model's input format, spaces at the ends of lines included.
const TOOLS_PROMPT: &str = include_str!("tools_prompt.txt");

/// Each turn's text, which opens with a line that names its speaker.
pub(crate) fn turns(task: &Task) -> Vec<String> {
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
    sections.extend(task.request.system_prompt().map(|text| text.to_string()));
    if let Some(schema) = task.output() {
        let schema = spaced(&bare(schema.as_value()));
        sections
            .push(format!("Give your final answer as JSON that follows this schema:\n{schema}"));
    }
    if sections.is_empty() {
        "You are a helpful AI assistant.".into()
    } else {
        sections.join("\n\n")
    }
}

fn describe(tool: &ToolSpec) -> Value {
    let (name, description, parameters) =
        (tool.name(), tool.description(), bare(tool.schema().for_model()));
    let function = json!({"name": name, "description": description, "parameters": parameters});
    json!({"type": "function", "function": function})
}

/// The schema without what costs tokens and tells the model nothing.
fn bare(schema: &Value) -> Value {
    let mut schema = schema.clone();
    if let Some(keywords) = schema.as_object_mut() {
        keywords.shift_remove("$schema");
    }
    schema
}

fn prose(message: &Message) -> String {
    let texts = message.parts().iter().filter_map(|part| match part.kind() {
        PartKind::Text(text) | PartKind::Refusal(text) => Some(text.to_text()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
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

/// JSON as Python writes it, which is how the model saw it in training.
fn spaced(value: &Value) -> String {
    struct Spaced;

    impl Formatter for Spaced {
        fn begin_array_value<W: io::Write + ?Sized>(
            &mut self,
            out: &mut W,
            first: bool,
        ) -> io::Result<()> {
            out.write_all(if first { b"" } else { b", " })
        }

        fn begin_object_key<W: io::Write + ?Sized>(
            &mut self,
            out: &mut W,
            first: bool,
        ) -> io::Result<()> {
            self.begin_array_value(out, first)
        }

        fn begin_object_value<W: io::Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
            out.write_all(b": ")
        }
    }

    let mut bytes = Vec::new();
    match value.serialize(&mut Serializer::with_formatter(&mut bytes, Spaced)) {
        Ok(()) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => value.to_string(),
    }
}
