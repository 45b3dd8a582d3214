//! A session's events as those of AG-UI.

use std::collections::HashMap;

use haversack::{Event, Media, ToolCall};
use serde_json::{Value, json};

use super::subagents::Subagents;
use super::thread::Thread;
use crate::citation;
use crate::ending::{Ending, Progress};
use crate::record::{Nested, Record, answer_in, json_or_text, voids_reply};

#[derive(Default)]
pub(super) struct Writer {
    pub(super) thread: Thread,
    pub(super) progress: Progress,
    subagents: Subagents,
    root: Speaker,
    nested: HashMap<String, Speaker>,
}

/// One run of the tree.
#[derive(Default)]
struct Speaker {
    /// What its messages' ids begin with: the id of the user's message, or of the call around it.
    stem: String,
    subagent: Option<String>,
    /// The agent that was last handed to.
    name: Option<String>,
    replies: usize,
    has_said: bool,
    /// Whether the last reply is counted, and may yet be rejected.
    is_provisional: bool,
    open: Option<Kind>,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Text,
    Thought,
}

impl Writer {
    pub(super) fn replaying(record: &Record) -> Self {
        let mut writer = Self::default();
        writer.thread.is_silent = true;
        for turn in &record.turns {
            writer.root.stem.clone_from(&turn.id);
            if let Some(question) = &turn.question {
                writer.ask(&turn.id, &question.text, &question.media);
            }
            turn.events.iter().for_each(|event| writer.write(event));
        }
        writer.close_all();
        writer.thread.is_silent = false;
        writer
    }

    pub(super) fn write(&mut self, outer: &Event) {
        self.progress.note(outer);
        if let Event::UserMessage { text, media, message_id, .. } = outer {
            return self.ask(message_id.as_deref().unwrap_or_default(), text, media);
        }
        let nested = Nested::of(outer);
        let id = nested.path.last();
        // What a tool asks of a model in its own code is its own business, but for calls, which may wait.
        let is_private = id.is_some() && nested.agent.is_none();
        let is_work = matches!(
            nested.event,
            Event::ToolCall { .. } | Event::ToolEnd { .. } | Event::Custom { .. }
        );
        if is_private && !is_work {
            return;
        }
        if is_work || matches!(nested.event, Event::Text { .. } | Event::Thought { .. }) {
            self.subagents.enter(&nested, &mut self.thread);
        }
        if let Event::ToolEnd { call_id, text, is_error, .. } = nested.event {
            if let Some(mut inner) = self.nested.remove(call_id) {
                inner.close(&mut self.thread);
            }
            self.subagents.end(call_id, is_error.then_some(text.as_str()), &mut self.thread);
        }
        if let Event::ToolCall { call, .. } = nested.event {
            self.subagents.names.insert(call.id().to_owned(), call.name().to_owned());
        }
        let speaker = match id {
            None => &mut self.root,
            Some(id) => self.nested.entry(id.clone()).or_insert_with(|| Speaker {
                stem: id.clone(),
                subagent: Some(id.clone()),
                ..Speaker::default()
            }),
        };
        speaker.write(nested.event, &mut self.thread);
    }

    pub(super) fn finish(&mut self, ending: &Ending) {
        self.close_all();
        self.subagents.end_all(*ending == Ending::Waiting, &mut self.thread);
    }

    fn ask(&mut self, id: &str, text: &str, media: &[Media]) {
        self.close_all();
        self.root =
            Speaker { stem: id.to_owned(), name: self.root.name.take(), ..Speaker::default() };
        self.progress = Progress::default();
        self.thread.ask(id, text, media);
        self.thread.snapshot();
    }

    fn close_all(&mut self) {
        for speaker in self.nested.values_mut().chain([&mut self.root]) {
            speaker.close(&mut self.thread);
        }
    }
}

impl Speaker {
    fn write(&mut self, event: &Event, thread: &mut Thread) {
        match event {
            Event::Text { text, .. } => self.piece(Kind::Text, text, thread),
            Event::Thought { text, .. } => self.piece(Kind::Thought, text, thread),
            Event::ToolCall { call, .. } => self.call(call, thread),
            Event::ToolEnd { call_id, text, is_error, .. } => {
                self.end_reply(thread);
                self.result(call_id, text, *is_error, thread);
            }
            Event::Custom { name, data, .. } => self.custom(name, data.clone(), thread),
            Event::Source { source, .. } => self.custom("source", json!(source), thread),
            Event::Citation { citation, .. } if self.has_said => {
                let said = self.message(Kind::Text, thread)["content"].as_str().unwrap_or_default();
                let cited = citation::to_json(citation, said);
                self.custom("citation", cited, thread);
            }
            Event::Handoff { from, to, .. } => {
                self.name = Some(to.clone());
                self.custom("handoff", json!({"from": from, "to": to}), thread);
            }
            event if voids_reply(event) => {
                self.close(thread);
                let is_whole = matches!(event, Event::AnswerRejected { .. });
                self.discard(is_whole, thread);
            }
            Event::ReplyEnd { .. } => self.is_provisional = self.end_reply(thread),
            Event::ReplyCut { .. } | Event::Outcome { .. } => {
                if let Some(answer) = answer_in(event) {
                    self.piece(Kind::Text, &answer, thread);
                }
                self.end_reply(thread);
            }
            _ => {}
        }
    }

    fn id(&self, kind: Kind) -> String {
        let word = if kind == Kind::Text { "reply" } else { "thought" };
        format!("{}-{word}-{}", self.stem, self.replies)
    }

    fn emit(&self, event: Value, thread: &mut Thread) {
        thread.emit(self.subagent.as_deref(), event);
    }

    fn message<'a>(&self, kind: Kind, thread: &'a mut Thread) -> &'a mut Value {
        let role = if kind == Kind::Text { "assistant" } else { "reasoning" };
        thread.message(&self.id(kind), role, self.subagent.as_deref())
    }

    fn piece(&mut self, kind: Kind, text: &str, thread: &mut Thread) {
        if self.open != Some(kind) {
            self.close(thread);
            self.begin(kind, thread);
        }
        if let Value::String(content) = &mut self.message(kind, thread)["content"] {
            content.push_str(text);
        }
        let event =
            if kind == Kind::Text { "TEXT_MESSAGE_CONTENT" } else { "REASONING_MESSAGE_CONTENT" };
        self.emit(json!({"type": event, "messageId": self.id(kind), "delta": text}), thread);
    }

    fn begin(&mut self, kind: Kind, thread: &mut Thread) {
        self.open = Some(kind);
        self.has_said = true;
        let id = self.id(kind);
        let message = self.message(kind, thread);
        if message["content"].is_null() {
            message["content"] = "".into();
        }
        if kind == Kind::Text {
            let mut start =
                json!({"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant"});
            if let Some(name) = &self.name {
                start["name"] = name.as_str().into();
                message["name"] = name.as_str().into();
            }
            return self.emit(start, thread);
        }
        // Or the client would add this to what it holds under the same id.
        if thread.held_thoughts.remove(&id) {
            thread.snapshot();
        }
        self.emit(json!({"type": "REASONING_START", "messageId": id}), thread);
        let start =
            json!({"type": "REASONING_MESSAGE_START", "messageId": id, "role": "reasoning"});
        self.emit(start, thread);
    }

    fn close(&mut self, thread: &mut Thread) {
        let Some(kind) = self.open.take() else { return };
        let ends: &[&str] = match kind {
            Kind::Text => &["TEXT_MESSAGE_END"],
            Kind::Thought => &["REASONING_MESSAGE_END", "REASONING_END"],
        };
        for end in ends {
            self.emit(json!({"type": end, "messageId": self.id(kind)}), thread);
        }
    }

    /// Says whether there was anything in it.
    fn end_reply(&mut self, thread: &mut Thread) -> bool {
        self.close(thread);
        self.is_provisional = false;
        self.replies += usize::from(self.has_said);
        std::mem::take(&mut self.has_said)
    }

    fn discard(&mut self, is_whole: bool, thread: &mut Thread) {
        let is_counted = std::mem::take(&mut self.is_provisional) && is_whole;
        self.replies -= usize::from(is_counted);
        self.has_said = false;
        let had_text = thread.remove(&self.id(Kind::Text));
        let had_thought = thread.remove(&self.id(Kind::Thought));
        if had_thought {
            thread.held_thoughts.insert(self.id(Kind::Thought));
        }
        if had_text || had_thought {
            thread.snapshot();
        }
    }

    fn call(&mut self, call: &ToolCall, thread: &mut Thread) {
        self.close(thread);
        self.has_said = true;
        let id = call.id();
        let function = json!({"name": call.name(), "arguments": call.arguments()});
        let stored = json!({"id": id, "type": "function", "function": function});
        match &mut self.message(Kind::Text, thread)["toolCalls"] {
            Value::Array(calls) => calls.push(stored),
            none => *none = json!([stored]),
        }
        let start = json!({
            "type": "TOOL_CALL_START",
            "toolCallId": id,
            "toolCallName": call.name(),
            "parentMessageId": self.id(Kind::Text),
        });
        self.emit(start, thread);
        self.emit(
            json!({"type": "TOOL_CALL_ARGS", "toolCallId": id, "delta": call.arguments()}),
            thread,
        );
        self.emit(json!({"type": "TOOL_CALL_END", "toolCallId": id}), thread);
    }

    fn result(&self, call_id: &str, text: &str, is_error: bool, thread: &mut Thread) {
        let mut message = json!({"role": "tool", "toolCallId": call_id, "content": text});
        if is_error {
            message["metadata"] = json!({"isError": true});
        }
        let mut event = message.clone();
        message["id"] = format!("{call_id}-result").into();
        event["messageId"] = message["id"].clone();
        event["type"] = "TOOL_CALL_RESULT".into();
        thread.add_result(message, self.subagent.as_deref());
        self.emit(event, thread);
    }

    fn custom(&self, name: &str, value: Value, thread: &mut Thread) {
        self.emit(json!({"type": "CUSTOM", "name": name, "value": value}), thread);
    }
}

/// The metadata has the arguments that the call would run with, which a hook may have changed.
pub(super) fn interrupt(call: &ToolCall) -> Value {
    json!({
        "id": call.id(),
        "reason": "tool_call",
        "toolCallId": call.id(),
        "message": format!("Allow {}?", call.name()),
        "metadata": {"toolName": call.name(), "arguments": json_or_text(call.arguments())},
        "responseSchema": {
            "type": "object",
            "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
            "required": ["approved"],
        },
    })
}
