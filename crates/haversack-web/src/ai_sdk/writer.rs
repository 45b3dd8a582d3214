//! A turn's events as the chunks of one UI message.

use std::collections::HashMap;
use std::sync::Arc;

use haversack::{Event, SessionStatus, Str, ToolCall};
use serde_json::{Value, json};

use super::REPLY;
use crate::citation;
use crate::ending::{Ending, Progress};
use crate::record::{Nested, Turn, answer_in, json_or_text, voids_reply};
use crate::refusal::Refusal;
use crate::settings::Settings;

pub(super) struct Writer {
    settings: Arc<Settings>,
    chunks: Vec<Value>,
    progress: Progress,
    /// How many steps have begun.
    steps: usize,
    /// The run whose reply the last step is, while that reply goes on.
    speaker: Option<Vec<String>>,
    /// Whether the last step is a reply that may yet turn out to be void.
    is_provisional: bool,
    /// `text` or `reasoning`, and the part's id.
    open_part: Option<(&'static str, String)>,
    parts: usize,
    /// The text of the last step, which its citations point into.
    said: String,
    /// The step of each call, and the arguments that it was shown with.
    calls: HashMap<String, (usize, Str)>,
}

impl Writer {
    pub(super) fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            chunks: Vec::new(),
            progress: Progress::default(),
            steps: 0,
            speaker: None,
            is_provisional: false,
            open_part: None,
            parts: 0,
            said: String::new(),
            calls: HashMap::new(),
        }
    }

    pub(super) fn take(&mut self) -> Vec<Value> {
        std::mem::take(&mut self.chunks)
    }

    pub(super) fn start(&mut self, turn_id: &str, drops_last_step: bool) {
        let id = format!("{turn_id}{REPLY}");
        let metadata = Ending::Running.to_json();
        self.chunks.push(json!({"type": "start", "messageId": id, "messageMetadata": metadata}));
        if drops_last_step && !self.settings.is_ai_sdk_6 {
            self.chunks.push(json!({"type": "reset-step"}));
        }
    }

    pub(super) fn replay(&mut self, turn: &Turn) {
        turn.events.iter().for_each(|event| self.write(event));
        self.close_part();
    }

    pub(super) fn write(&mut self, outer: &Event) {
        self.progress.note(outer);
        let nested = Nested::of(outer);
        match nested.event {
            Event::ToolCall { call, .. } => self.call(call, &nested),
            Event::ToolEnd { call_id, text, is_error, is_denied, .. } => {
                self.end_reply(nested.path);
                self.output(call_id, text, *is_error, *is_denied);
            }
            Event::Custom { name, data, .. } => self.data(name, data.clone()),
            Event::ReplyEnd { .. } => self.end_reply(nested.path),
            _ if !nested.path.is_empty() => {}
            Event::Text { text, .. } => {
                self.piece("text", text);
                self.said.push_str(text);
            }
            Event::Thought { text, .. } => self.piece("reasoning", text),
            Event::Source { source, .. } => {
                self.enter(&[]);
                let url = &source.url;
                let mut chunk = json!({"type": "source-url", "sourceId": url, "url": url});
                if let Some(title) = &source.title {
                    chunk["title"] = title.as_str().into();
                }
                self.chunks.push(chunk);
            }
            Event::Citation { citation, .. } => {
                self.data("citation", citation::to_json(citation, &self.said));
            }
            Event::Handoff { from, to, .. } => {
                self.data("handoff", json!({"from": from, "to": to}))
            }
            event if voids_reply(event) => self.discard(),
            event @ (Event::ReplyCut { .. } | Event::Outcome { .. }) => {
                self.end_reply(&[]);
                if let Some(answer) = answer_in(event) {
                    self.piece("text", &answer);
                    self.end_reply(&[]);
                }
                self.is_provisional = false;
            }
            _ => {}
        }
    }

    pub(super) fn finish(&mut self, rest: Result<SessionStatus, Refusal>) {
        self.close_part();
        if let Ok(SessionStatus::Waiting { approvals, results, .. }) = &rest {
            self.ask(approvals, results);
        }
        self.finish_step();
        let ending = match rest {
            Ok(status) => self.progress.ending(&status),
            Err(refusal) => Ending::Failed(refusal.words),
        };
        // The client reads nothing after an error.
        self.chunks.push(json!({"type": "message-metadata", "messageMetadata": ending.to_json()}));
        if ending.is_error() {
            self.chunks.push(json!({"type": "error", "errorText": ending.notice()}));
        } else if ending == Ending::Stopped {
            self.chunks.push(json!({"type": "abort"}));
        }
        let reason = match ending {
            Ending::Finished => "stop",
            Ending::Waiting => "tool-calls",
            Ending::Length => "length",
            Ending::Filtered => "content-filter",
            Ending::Failed(_) | Ending::Interrupted => "error",
            _ => "other",
        };
        self.chunks.push(json!({"type": "finish", "finishReason": reason}));
    }

    /// Each reply is a step. So is that of a nested run, since clients send their decisions only
    /// once every call of the last step has one, and the call around it has none.
    fn enter(&mut self, path: &[String]) {
        if self.speaker.as_deref() != Some(path) {
            self.close_part();
            self.finish_step();
            self.chunks.push(json!({"type": "start-step"}));
            self.steps += 1;
            self.said.clear();
            self.speaker = Some(path.to_vec());
        }
    }

    fn finish_step(&mut self) {
        if self.steps > 0 {
            self.chunks.push(json!({"type": "finish-step"}));
        }
    }

    /// Its text stays open, so that it can still be marked if the answer is rejected.
    fn end_reply(&mut self, path: &[String]) {
        self.is_provisional &= self.speaker.take_if(|speaker| speaker.as_slice() == path).is_some();
    }

    fn piece(&mut self, kind: &'static str, text: &str) {
        self.enter(&[]);
        self.is_provisional = true;
        if self.open_part.as_ref().is_none_or(|(open, _)| *open != kind) {
            self.close_part();
            self.parts += 1;
            let id = self.parts.to_string();
            self.chunks.push(json!({"type": format!("{kind}-start"), "id": id}));
            self.open_part = Some((kind, id));
        }
        let id = self.parts.to_string();
        self.chunks.push(json!({"type": format!("{kind}-delta"), "id": id, "delta": text}));
    }

    fn close_part(&mut self) {
        if let Some((kind, id)) = self.open_part.take() {
            self.chunks.push(json!({"type": format!("{kind}-end"), "id": id}));
        }
    }

    fn discard(&mut self) {
        self.said.clear();
        if !std::mem::take(&mut self.is_provisional) {
            return;
        }
        self.speaker = Some(Vec::new());
        let open_part = self.open_part.take();
        if !self.settings.is_ai_sdk_6 {
            self.chunks.push(json!({"type": "reset-step"}));
        } else if let Some((kind, id)) = open_part {
            let mark = json!({"haversack": {"discarded": true}});
            let kind = format!("{kind}-end");
            self.chunks.push(json!({"type": kind, "id": id, "providerMetadata": mark}));
        }
    }

    fn call(&mut self, call: &ToolCall, nested: &Nested<'_>) {
        self.enter(nested.path);
        self.close_part();
        self.is_provisional = false;
        let mut chunk = input(call, false);
        if let Some(parent) = nested.path.last() {
            chunk["toolMetadata"] = json!({"parentCallId": parent, "agent": nested.agent});
        }
        self.chunks.push(chunk);
        self.calls.insert(call.id().to_owned(), (self.steps, call.arguments().clone()));
    }

    fn output(&mut self, id: &str, text: &str, is_error: bool, is_denied: bool) {
        // Its call may be in the turn before, and a client fails on a call that it does not know.
        if !self.calls.contains_key(id) {
            return;
        }
        let mut chunk = match (is_denied, is_error) {
            (true, _) => json!({"type": "tool-output-denied"}),
            (_, true) => json!({"type": "tool-output-error", "errorText": text}),
            _ => json!({"type": "tool-output-available", "output": json_or_text(text)}),
        };
        chunk["toolCallId"] = id.into();
        if !is_denied {
            chunk["providerExecuted"] = true.into();
        }
        self.chunks.push(chunk);
    }

    fn data(&mut self, name: &str, data: Value) {
        self.chunks.push(json!({"type": format!("data-{name}"), "data": data}));
    }

    /// A call is the browser's to run only now, when its arguments, hooks and approval have passed.
    fn ask(&mut self, approvals: &[ToolCall], results: &[ToolCall]) {
        for call in results {
            self.restate(call, self.settings.runs_in_browser(call.name()));
        }
        for call in approvals {
            let is_asked = self.settings.is_approved_in_browser(call.name());
            let shown = self.calls.get(call.id()).map(|(_, shown)| shown);
            if is_asked || shown != Some(call.arguments()) {
                self.restate(call, false);
            }
            if is_asked {
                let kind = "tool-approval-request";
                self.chunks
                    .push(json!({"type": kind, "approvalId": call.id(), "toolCallId": call.id()}));
            }
        }
    }

    /// Gives the arguments that the call now has. For a call of an earlier step a client adds a
    /// second part, so that is done only when it matters.
    fn restate(&mut self, call: &ToolCall, runs_in_browser: bool) {
        let is_settled =
            |(step, shown): &(usize, Str)| *step < self.steps && shown == call.arguments();
        if runs_in_browser || !self.calls.get(call.id()).is_some_and(is_settled) {
            self.chunks.push(input(call, runs_in_browser));
        }
    }
}

/// A client neither runs a call that is `providerExecuted`, nor sends its output back.
fn input(call: &ToolCall, runs_in_browser: bool) -> Value {
    json!({
        "type": "tool-input-available",
        "toolCallId": call.id(),
        "toolName": call.name(),
        "input": json_or_text(call.arguments()),
        "providerExecuted": !runs_in_browser,
    })
}
