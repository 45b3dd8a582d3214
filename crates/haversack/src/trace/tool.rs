//! The span `execute_tool`.

use std::fmt;

use haversack_wire::{ToolCall, ToolResult, ToolSpec};
use tracing::Span;

use super::{Open, Site};

/// The span of one tool call.
pub(crate) struct ToolSpan(Option<Box<Open>>);

impl ToolSpan {
    /// `tool` is `None` if the model made the name up. Such a name is its own text, and stays out.
    pub(crate) fn start(site: &Site, call: &ToolCall, tool: Option<&ToolSpec>) -> Self {
        let name = tool.map_or("(unknown)", ToolSpec::name);
        let open = open!(
            site,
            "execute_tool",
            name,
            "internal",
            [
                "gen_ai.tool.name",
                "gen_ai.tool.type",
                "gen_ai.tool.description",
                "gen_ai.tool.call.id",
                "gen_ai.tool.call.arguments",
                "gen_ai.tool.call.result",
            ]
        );
        Self(open.map(|open| {
            open.set("gen_ai.tool.name", name);
            open.set("gen_ai.tool.type", "function");
            open.set("gen_ai.tool.description", tool.map(ToolSpec::description));
            open.set("gen_ai.tool.call.id", call.id());
            open.set_content("gen_ai.tool.call.arguments", || call.arguments().to_string());
            Box::new(open)
        }))
    }

    pub(crate) fn span(&self) -> Span {
        self.0.as_ref().map_or_else(Span::none, |open| open.span.clone())
    }

    /// The call goes on later, under a span of its own.
    pub(crate) fn end_waiting(self) {
        self.0.into_iter().for_each(|mut open| open.succeed());
    }

    /// `failure` is the kind of failure, and the error.
    pub(crate) fn end(
        self,
        result: &ToolResult,
        failure: Option<(impl fmt::Debug, impl fmt::Display)>,
    ) {
        let Some(mut open) = self.0 else { return };
        open.set_content("gen_ai.tool.call.result", || result.text().to_string());
        match failure {
            Some((kind, error)) => open.fail(kind, error),
            None => open.succeed(),
        }
    }
}
