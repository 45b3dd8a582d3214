//! A tool whose arguments are the answer.

use std::sync::Arc;

use super::relay::Relay;
use crate::message::{Message, Part, PartKind};
use crate::provider::Capabilities;
use crate::reply::{ChunkSink, FinishReason, Reply};
use crate::request::{OutputSpec, Request, ToolChoice, ToolSpec};

const NAME: &str = "final_answer";
const DESCRIPTION: &str =
    "Gives the final answer. Call it once, and not together with other tools.";

pub(super) struct AnswerTool {
    name: String,
    relay: Option<Arc<Relay>>,
}

impl AnswerTool {
    /// Adds the tool to `request` and puts a relay before `sink`, unless the user wants this reply
    /// to call one of their own tools.
    pub(super) fn offer(
        request: &mut Request,
        output: &OutputSpec,
        can: Capabilities,
        sink: &mut Option<ChunkSink>,
    ) -> Option<Self> {
        let mut name = NAME.to_owned();
        while request.tools.iter().any(|tool| tool.name() == name) {
            name.push('_');
        }
        let own_tools = match request.params.tool_choice {
            Some(ToolChoice::Required | ToolChoice::Tool(_)) if !request.tools.is_empty() => {
                return None;
            }
            Some(ToolChoice::None) => &[],
            _ => &*request.tools,
        };
        let tool = ToolSpec::new(&name, DESCRIPTION, output.schema.clone());
        request.tools = own_tools.iter().cloned().chain([tool]).collect();
        // "Some tool" and not this one by name, which would put the user's tools out of reach. A
        // forced call would do the same to a web search.
        let force = can.forced_tool_choice && request.params.web_search != Some(true);
        request.params.tool_choice = force.then_some(ToolChoice::Required);
        request.instruct(&format!("Give your final answer by calling the tool `{name}`."));

        let relay = sink.take().map(|sink| Arc::new(Relay::new(name.clone(), sink)));
        *sink = relay.clone().map(|relay| Arc::new(move |chunk| relay.pass(chunk)) as ChunkSink);
        Some(Self { name, relay })
    }

    /// `reply` with the tool's call turned into its text. Other text becomes a thought.
    pub(super) fn finish(self, mut reply: Reply) -> Reply {
        let attempts = self.attempts(&reply.message);
        if let Some(relay) = &self.relay {
            relay.flush(attempts.get(1..).unwrap_or_default());
        }
        if attempts.is_empty() {
            return reply;
        }
        let is_answer = |part: &Part| matches!(part.kind(), PartKind::ToolCall(call) if call.name() == self.name);
        let goes_on = reply.message.tool_calls().any(|call| call.name() != self.name);
        // Echoes vouch for the reply as the provider wrote it, and some are refused once the call
        // that followed them is gone. They are needed only for calls that are still to be answered.
        let is_tracked =
            reply.message.parts().iter().any(|part| is_answer(part) && part.echo().is_some());
        let keep_echoes = goes_on && !is_tracked;

        let others = reply.message.parts().iter().filter(|part| !is_answer(part));
        let mut parts: Vec<_> =
            others.filter_map(|part| beside_answer(part, keep_echoes)).collect();
        let first_call = parts.iter().position(|part| matches!(part.kind(), PartKind::ToolCall(_)));
        parts.insert(first_call.unwrap_or(parts.len()), attempts.join("\n").into());
        reply.message = Message::assistant(parts);
        if !goes_on && reply.finish_reason == FinishReason::ToolCalls {
            reply.finish_reason = FinishReason::Stop;
        }
        reply
    }

    /// The arguments of the tool's first call, and whatever comes after it that may take it back:
    /// other calls, and text with JSON in it. All go into the answer, which is refused if they differ.
    fn attempts<'m>(&self, message: &'m Message) -> Vec<&'m str> {
        let mut attempts = Vec::new();
        for part in message.parts() {
            let attempt = match part.kind() {
                PartKind::ToolCall(call) if call.name() == self.name => call.arguments().as_str(),
                PartKind::Text(text) if !attempts.is_empty() && text.contains('{') => text.as_str(),
                _ => continue,
            };
            if !attempts.contains(&attempt) {
                attempts.push(attempt);
            }
        }
        attempts
    }
}

fn beside_answer(part: &Part, keep_echo: bool) -> Option<Part> {
    match part.kind() {
        PartKind::Text(prose) => {
            (!prose.trim().is_empty()).then(|| PartKind::Thought(prose.clone()).into())
        }
        // Its text is no longer the reply's.
        PartKind::Citation(_) => None,
        _ if keep_echo => Some(part.clone()),
        PartKind::Opaque => None,
        PartKind::Thought(text) if text.is_empty() => None,
        kind => Some(kind.clone().into()),
    }
}
