//! When nested runs begin and end. Each has the id of the call that it is nested in.

use std::collections::HashMap;

use serde_json::json;

use super::thread::Thread;
use crate::record::Nested;

#[derive(Default)]
pub(super) struct Subagents {
    /// That of the agent once it is known, and until then that of the tool.
    pub(super) names: HashMap<String, String>,
    /// Those that this run of the client has been told of, outermost first.
    active: Vec<String>,
}

impl Subagents {
    /// Begins the run of `nested` and those around it, unless they have begun.
    pub(super) fn enter(&mut self, nested: &Nested<'_>, thread: &mut Thread) {
        if let (Some(id), Some(agent)) = (nested.path.last(), nested.agent) {
            self.names.insert(id.clone(), agent.to_owned());
        }
        for (depth, id) in nested.path.iter().enumerate() {
            if thread.is_silent || self.active.contains(id) {
                continue;
            }
            let name = self.names.get(id).map_or("agent", String::as_str);
            let mut started =
                json!({"type": "SUBAGENT_STARTED", "name": name, "parentToolCallId": id});
            if let Some(parent) = nested.path[..depth].last() {
                started["parentSubagentRunId"] = parent.as_str().into();
            }
            thread.emit(Some(id), started);
            self.active.push(id.clone());
        }
    }

    pub(super) fn end(&mut self, id: &str, error: Option<&str>, thread: &mut Thread) {
        let Some(at) = self.active.iter().position(|active| active == id) else { return };
        self.active.remove(at);
        let event = match error {
            Some(message) => json!({"type": "SUBAGENT_ERROR", "message": message}),
            None => json!({"type": "SUBAGENT_FINISHED", "outcome": {"type": "success"}}),
        };
        thread.emit(Some(id), event);
    }

    pub(super) fn end_all(&mut self, are_waiting: bool, thread: &mut Thread) {
        for id in self.active.drain(..).rev() {
            let event = match are_waiting {
                true => json!({"type": "SUBAGENT_FINISHED", "outcome": {"type": "suspended"}}),
                false => {
                    json!({"type": "SUBAGENT_ERROR", "message": "It ended without an answer."})
                }
            };
            thread.emit(Some(&id), event);
        }
    }
}
