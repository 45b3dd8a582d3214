//! A request, checked against what a model in process can do.

use crate::error::unsupported;
use haversack_wire::{
    Error, ErrorKind, Message, Part, PartKind, Request, Result, Schema, Thinking, ToolChoice,
    ToolSpec,
};

/// A small model can repeat itself for ever, and a CPU would take many minutes to fill its context.
const DEFAULT_MAX_TOKENS: u32 = 1024;

#[derive(Clone)]
pub(crate) struct Task {
    pub(crate) request: Request,
    /// The tools that this reply may call.
    pub(super) callable: Vec<ToolSpec>,
    pub(super) must_call: bool,
}

impl Task {
    pub(crate) fn new(request: &Request) -> Result<Self> {
        check_params(request)?;
        if request.history.iter().flat_map(Message::parts).any(has_media) {
            return Err(unsupported(
                "the model reads text only; leave out images, audio and documents",
            ));
        }
        if request.conversation().next().is_none() {
            return Err(invalid("there is no message to answer; add a user message"));
        }
        let all = request.tools.to_vec();
        let (callable, must_call) = match &request.params.tool_choice {
            Some(ToolChoice::None) => (Vec::new(), false),
            Some(ToolChoice::Required) => (all, true),
            Some(ToolChoice::Tool(name)) => {
                (all.into_iter().filter(|tool| tool.name() == name).collect(), true)
            }
            _ => (all, false),
        };
        if must_call && callable.is_empty() {
            return Err(invalid("`tool_choice` demands a tool that the request does not offer"));
        }
        Ok(Self { request: request.clone(), callable, must_call })
    }

    /// The same task for a model that has found no use for its tools.
    pub(crate) fn without_tools(&self) -> Self {
        Self { callable: Vec::new(), must_call: false, request: self.request.clone() }
    }

    pub(crate) fn max_tokens(&self) -> usize {
        self.request.params.max_tokens.unwrap_or(DEFAULT_MAX_TOKENS) as usize
    }

    /// Whether free text may come before the calls.
    pub(super) fn may_talk_first(&self) -> bool {
        !self.must_call && self.output().is_none()
    }

    pub(super) fn may_call_several(&self) -> bool {
        self.request.params.parallel_tool_calls != Some(false)
    }

    pub(super) fn output(&self) -> Option<&Schema> {
        self.request.output.as_ref().map(|output| &output.schema)
    }
}

fn check_params(request: &Request) -> Result<()> {
    let params = &request.params;
    let has_stops = params.stop.as_ref().is_some_and(|stops| !stops.is_empty());
    let refused = [
        ("`thinking`", params.thinking.is_some_and(|level| level != Thinking::Off)),
        ("`web_search`", params.web_search == Some(true)),
        ("`cache_ttl`", params.cache_ttl.is_some() && params.cache != Some(false)),
        ("`stop` with typed output", has_stops && request.output.is_some()),
        ("a key, a base URL or another connection setting", !request.connection.is_default()),
    ];
    if let Some((what, _)) = refused.iter().find(|(_, set)| *set) {
        return Err(unsupported(format!("a model in process cannot take {what}; leave it unset")));
    }
    let outside = |value: Option<f64>, low, high| value.is_some_and(|v| !(low..=high).contains(&v));
    let wrong = [
        ("`temperature` must be from 0 to 100", outside(params.temperature, 0.0, 100.0)),
        ("`top_p` must be from 0 to 1", outside(params.top_p, 0.0, 1.0)),
        ("`frequency_penalty` must be from -2 to 2", outside(params.frequency_penalty, -2.0, 2.0)),
        ("`presence_penalty` must be from -2 to 2", outside(params.presence_penalty, -2.0, 2.0)),
        ("`top_k` must be at least 1", params.top_k == Some(0)),
        ("`max_tokens` must be at least 1", params.max_tokens == Some(0)),
        ("a `stop` text must not be empty", params.stop.iter().flatten().any(String::is_empty)),
    ];
    wrong.iter().find(|(_, wrong)| *wrong).map_or(Ok(()), |(rule, _)| Err(invalid(rule)))
}

fn has_media(part: &Part) -> bool {
    match part.kind() {
        PartKind::Media(_) => true,
        PartKind::ToolResult(result) => result.content().iter().any(has_media),
        _ => false,
    }
}

fn invalid(message: &str) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
