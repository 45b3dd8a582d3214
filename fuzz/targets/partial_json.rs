//! Any text gives the same value wherever it is cut, and a whole document gives serde_json's.
//! The same holds for the embedded model's reader, which follows a call's arguments as they come.
//!
//! The first line of the input gives the lengths of the pieces.

#![no_main]

#[allow(dead_code, reason = "one kind of event comes from elsewhere")]
#[path = "../../crates/haversack-local/src/chat/reader.rs"]
mod reader;
#[allow(dead_code, reason = "the reader needs only a part of it")]
#[path = "../../crates/haversack-local/src/chat/task.rs"]
mod task;

/// All that `task` needs of the rest of its crate.
mod error {
    use haversack_wire::{Error, ErrorKind};

    pub(crate) fn unsupported(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unsupported, message.into())
    }
}

/// All that `reader` needs of ChatML.
mod chatml {
    pub(crate) const CALLS_OPEN: &str = "<tool_call>";
}

/// The formats, without the templates that only prompts need.
mod format {
    #[allow(dead_code, reason = "in ChatML the bytes alone open a call")]
    pub(crate) enum Format {
        ChatMl {},
        Templated { call_start: u32, call_end: u32 },
    }
}

use std::cell::RefCell;

use haversack_fuzz::{first_line, pieces};
use haversack_wire::{Limits, Message, OutputSpec, PartialJson, Request, Schema, ToolSpec};
use serde_json::Value;

use crate::reader::{Event, Reader};
use crate::task::Task;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (sizes, text) = first_line(input);
    let text = String::from_utf8_lossy(text);
    // serde_json gives the key `$serde_json::private::RawValue` a meaning of its own.
    if !text.contains("::private::") {
        partial_values(&text, sizes);
    }
    model_events(&text, sizes);
});

fn partial_values(text: &str, sizes: &[u8]) {
    let limits = Limits::default();
    let chars = Vec::from_iter(text.chars());
    let document = Schema::of::<Value>().read(&format!(r#"{{"value": {text}}}"#), &limits).ok();
    let document = document.and_then(|_| serde_json::from_str::<Value>(text).ok());
    for schema in [Schema::empty(), Schema::of::<Value>()] {
        let mut whole = PartialJson::new(&schema, &limits);
        let mut cut = PartialJson::new(&schema, &limits);
        whole.push(text);
        for piece in pieces(&chars, sizes) {
            cut.push(&String::from_iter(piece));
        }
        assert_eq!(cut.value(), whole.value());
        assert_eq!(cut.deserialize::<Value>().as_ref(), whole.value());
        assert_eq!(cut.deserialize::<Vec<Vec<u8>>>(), whole.deserialize());
        if !schema.is_wrapped() && document.as_ref().is_some_and(Value::is_object) {
            assert_eq!(whole.value(), document.as_ref());
        }
    }
    let answer = Schema::of::<Value>().read_answer(&format!("Here:\n{text}"), &limits);
    assert!(answer.is_ok() || document.as_ref().is_none_or(|d| !d.is_object() && !d.is_array()));
    if document.is_some() {
        let mut wrapped = PartialJson::new(&Schema::of::<Value>(), &limits);
        wrapped.push(&format!(r#"{{"value": {text}}}"#));
        assert_eq!(wrapped.value(), document.as_ref());
    }
}

fn model_events(text: &str, sizes: &[u8]) {
    let mut request = Request::new("model", vec![Message::user("Hi")].into());
    request.tools = [ToolSpec::new("tool", "", Schema::empty())].into();
    match sizes.len() % 3 {
        0 => request.output = Some(OutputSpec::new("answer", Schema::empty())),
        1 => request.params.stop = Some(["END", "<tool>", "éé"].map(String::from).into()),
        _ => {}
    }
    let task = Task::new(&request).unwrap();
    assert_eq!(events(&task, &pieces(text.as_bytes(), sizes)), events(&task, &[text.as_bytes()]));

    if serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        let calls = format!(r#"<tool_call>[{{"name": "tool", "arguments": {text}}}]</tool_call>"#);
        let expected = [Event::Call("tool".into()), Event::Arguments(text.into())];
        assert_eq!(events(&task, &pieces(calls.as_bytes(), sizes)).0, expected);
    }
}

/// The events with their pieces joined, whether it stopped, and whether it said nothing.
fn events(task: &Task, tokens: &[&[u8]]) -> (Vec<Event>, bool, bool) {
    let joined = RefCell::new(Vec::new());
    let emit = |event| {
        let mut joined = joined.borrow_mut();
        match (joined.last_mut(), event) {
            (Some(Event::Text(text)), Event::Text(more))
            | (Some(Event::Arguments(text)), Event::Arguments(more)) => text.push_str(&more),
            (_, event) => joined.push(event),
        }
    };
    let mut reader = Reader::new(task, &format::Format::ChatMl {}, &emit);
    tokens.iter().for_each(|token| reader.push(0, token));
    let stopped = reader.stopped();
    let is_empty = reader.finish();
    (joined.take(), stopped, is_empty)
}
