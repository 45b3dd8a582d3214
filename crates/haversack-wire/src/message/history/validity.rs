//! The rule that each call has exactly one result, in place.

use std::collections::HashSet;
use std::sync::atomic::Ordering;

use super::{History, invalid};
use crate::error::Result;
use crate::message::{Message, PartKind, Role, ToolCall, ToolResult};

impl History {
    /// Checks that a provider would take this history: every call has exactly one result, in the
    /// next message and in call order, and no result stands without its call.
    ///
    /// # Errors
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput), naming the first message at fault.
    pub fn validate(&self) -> Result<()> {
        let checked = self.0.checked.load(Ordering::Relaxed);
        let mut previous = self.0.messages[..checked].last();
        for (index, message) in self.iter().enumerate().skip(checked) {
            check_parts(index, message)?;
            check_answers(index, previous, Some(message))?;
            previous = Some(message);
        }
        self.0.checked.store(self.len(), Ordering::Relaxed);
        check_answers(self.len(), previous, None)
    }

    /// The nearest valid history. A call without a result gets one that says it was cancelled;
    /// results are put in call order; a result without a call, or a repeated call, is dropped.
    #[must_use]
    pub fn repaired(&self) -> Self {
        let mut repaired = Vec::with_capacity(self.len() + 1);
        let open_results = self.open_results();
        for (index, message) in self.iter().enumerate() {
            let mut seen = HashSet::new();
            let kept = message.parts().iter().filter(|part| match part.kind() {
                PartKind::ToolCall(call) => {
                    message.role() == Role::Assistant && seen.insert(call.id())
                }
                PartKind::ToolResult(_) => false,
                _ => true,
            });
            let kept = Message { parts: kept.cloned().collect(), ..message.clone() };
            if message.role() == Role::Tool
                || (kept.parts().is_empty() && !message.parts().is_empty())
            {
                continue;
            }
            let answer = |call: &ToolCall| {
                let calls_again = |m: &Message| m.tool_calls().any(|other| other.id() == call.id());
                let later = self.iter().skip(index + 1).take_while(|m| !calls_again(m));
                let mut results = later.flat_map(Message::results).chain(&open_results);
                let found = results.find(|result| result.call_id() == call.id());
                found
                    .cloned()
                    .unwrap_or_else(|| ToolResult::failed(call, "The call was cancelled."))
            };
            let results = Message::tool_results(kept.tool_calls().map(answer));
            let results = Message { is_summary: kept.is_summary, ..results };
            repaired.push(kept);
            if !results.parts().is_empty() {
                repaired.push(results);
            }
        }
        repaired.into()
    }
}

fn check_parts(index: usize, message: &Message) -> Result<()> {
    let role = message.role();
    let misplaced = |kind: &PartKind| match kind {
        PartKind::ToolCall(_) => role != Role::Assistant,
        PartKind::ToolResult(_) => role != Role::Tool,
        _ => role == Role::Tool,
    };
    if message.parts().iter().any(|part| misplaced(part.kind())) {
        return Err(invalid(format!(
            "message {index} ({role:?}) holds a part that is out of place: calls belong in \
             assistant messages, and tool messages hold results and nothing else"
        )));
    }
    if role == Role::Tool && message.parts().is_empty() {
        return Err(invalid(format!("message {index} is a tool message without results")));
    }
    if message.tool_calls().nth(1).is_some() {
        let mut seen = HashSet::new();
        if let Some(call) = message.tool_calls().find(|call| !seen.insert(call.id())) {
            return Err(invalid(format!("message {index} holds the call `{}` twice", call.id())));
        }
    }
    Ok(())
}

/// Checks the results in `message`, which stands at `index`, against the calls just before it.
fn check_answers(
    index: usize,
    previous: Option<&Message>,
    message: Option<&Message>,
) -> Result<()> {
    let mut results = message.into_iter().flat_map(Message::results);
    for call in previous.into_iter().flat_map(Message::tool_calls) {
        if results.next().is_none_or(|result| result.call_id() != call.id()) {
            return Err(invalid(format!(
                "message {} calls `{}` (id `{}`), but the next message does not hold its result in \
                 call order; add the result, or use `History::repaired`",
                index - 1,
                call.name(),
                call.id(),
            )));
        }
    }
    results.next().map_or(Ok(()), |result| {
        Err(invalid(format!(
            "message {index} holds a result for `{}`, which the message before it does not call",
            result.call_id()
        )))
    })
}
