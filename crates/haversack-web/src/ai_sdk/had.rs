//! How much of an answer a client has. It adds what it is sent to that, so it is sent only the rest.

use std::collections::HashSet;

use serde_json::Value;

#[derive(Default)]
pub(super) struct Had {
    /// Whether its last step breaks off in the middle. That one is sent again.
    pub(super) is_cut: bool,
    steps: usize,
    data_parts: usize,
    finished_calls: HashSet<String>,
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
            let finished = step.iter().filter(|part| {
                let state = part["state"].as_str().unwrap_or_default();
                state.starts_with("output-") && part["providerExecuted"] == true
            });
            let ids = finished.filter_map(|part| part["toolCallId"].as_str());
            had.finished_calls.extend(ids.map(str::to_owned));
        }
        had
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
                chunk["toolCallId"].as_str().is_none_or(|id| !self.finished_calls.contains(id))
            }
            _ => !self.has_step,
        }
    }
}

pub(super) fn kind(chunk: &Value) -> &str {
    chunk["type"].as_str().unwrap_or_default()
}

fn take_one(count: &mut usize) -> bool {
    let had_one = *count > 0;
    *count = count.saturating_sub(1);
    had_one
}
