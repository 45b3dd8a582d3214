//! How much of an answer a client has. It adds what it is sent to that, so it is sent only the rest.

use std::collections::{HashMap, HashSet};

use haversack::Event;
use serde_json::Value;

use crate::record::{Nested, Turn};

#[derive(Default)]
pub(super) struct Had {
    /// Whether its last step breaks off in the middle. That one is sent again.
    pub(super) is_cut: bool,
    steps: usize,
    data_parts: usize,
    calls: HashSet<String>,
    decided_calls: HashSet<String>,
    /// What the server has given for each call, which it may replace.
    outputs: HashMap<String, Value>,
    /// Whether the chunks that are passing are of a step that it has.
    has_step: bool,
}

impl Had {
    pub(super) fn of(parts: &[Value]) -> Self {
        let mut had = Self::default();
        let mut steps: Vec<&[Value]> = parts.split(|part| part["type"] == "step-start").collect();
        let is_cut = |step: &mut &[Value]| step.iter().any(|part| part["state"] == "streaming");
        had.is_cut = steps.pop_if(is_cut).is_some();
        for step in steps {
            let is_void =
                |part: &&Value| part["providerMetadata"]["haversack"]["discarded"] == true;
            let data_parts = step.iter().filter(|part| kind(part).starts_with("data-")).count();
            had.data_parts += data_parts;
            had.steps += usize::from(step.len() > data_parts + step.iter().filter(is_void).count());
            step.iter().for_each(|part| had.note_call(part));
        }
        had
    }

    fn note_call(&mut self, part: &Value) {
        let Some(id) = part["toolCallId"].as_str() else { return };
        let state = part["state"].as_str().unwrap_or_default();
        self.calls.insert(id.to_owned());
        if state == "approval-responded" {
            self.decided_calls.insert(id.to_owned());
        } else if state.starts_with("output-") && part["providerExecuted"] == true {
            self.outputs.insert(id.to_owned(), output(part).clone());
        }
    }

    /// False if it is of an answer that `turn` has replaced.
    pub(super) fn is_of(&self, turn: &Turn) -> bool {
        let stored = turn.events.iter().filter_map(|event| match Nested::of(event).event {
            Event::ToolCall { call, .. } => Some(call.id()),
            _ => None,
        });
        let stored: HashSet<&str> = stored.collect();
        self.calls.iter().all(|id| stored.contains(id.as_str()))
    }

    /// Whether the client has decided on a call that has no result in `turn`.
    pub(super) fn has_open_decision(&self, turn: &Turn) -> bool {
        let mut open = self.decided_calls.clone();
        for event in &turn.events {
            if let Event::ToolEnd { call_id, .. } = Nested::of(event).event {
                open.remove(call_id);
            }
        }
        !open.is_empty()
    }

    /// Is to be asked about each chunk of the stored answer, in order.
    pub(super) fn lacks(&mut self, chunk: &Value) -> bool {
        match kind(chunk) {
            "start-step" => {
                self.has_step = take_one(&mut self.steps);
                !self.has_step
            }
            kind if kind.starts_with("data-") => !take_one(&mut self.data_parts),
            kind if kind.starts_with("tool-output-") => {
                let had = chunk["toolCallId"].as_str().and_then(|id| self.outputs.get(id));
                had != Some(output(chunk))
            }
            _ => !self.has_step,
        }
    }
}

pub(super) fn kind(chunk: &Value) -> &str {
    chunk["type"].as_str().unwrap_or_default()
}

fn output(part: &Value) -> &Value {
    part.get("errorText").unwrap_or(&part["output"])
}

fn take_one(count: &mut usize) -> bool {
    let had_one = *count > 0;
    *count = count.saturating_sub(1);
    had_one
}
