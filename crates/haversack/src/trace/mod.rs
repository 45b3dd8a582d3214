//! Spans for agents, model calls and tools, named as OpenTelemetry's GenAI conventions have it.
//!
//! Whatever allocates is done only after a subscriber has taken the span.

/// Opens a span with the fields that all have, and with `$later` left empty.
macro_rules! open {
    ($site:expr, $operation:literal, $subject:expr, $kind:literal, [$($later:literal),* $(,)?]) => {
        $crate::trace::Open::new(
            $site,
            tracing::info_span!(
                target: "haversack",
                $operation,
                "otel.name" = %$crate::trace::Name($operation, $subject),
                "otel.kind" = $kind,
                "gen_ai.operation.name" = $operation,
                "gen_ai.agent.name" = $site.agent.as_deref(),
                "gen_ai.prompt.name" = $site.prompt_name.or($site.agent.as_deref()),
                "gen_ai.prompt.version" = $site.prompt_version,
                "gen_ai.conversation.id" = tracing::field::Empty,
                "otel.status_code" = tracing::field::Empty,
                "otel.status_description" = tracing::field::Empty,
                "error.type" = tracing::field::Empty,
                $($later = tracing::field::Empty,)*
            ),
        )
    };
}

mod agent;
mod chat;
mod compaction;
mod content;
mod link;
mod thread;
mod tool;

use std::fmt;
use std::sync::Arc;

use haversack_wire::{Cost, Usd};
use tracing::Span;

pub(crate) use self::agent::AgentSpan;
pub(crate) use self::chat::ChatSpan;
pub(crate) use self::compaction::CompactionSpan;
pub(crate) use self::link::follow;
pub(crate) use self::thread::in_current_trace;
pub(crate) use self::tool::ToolSpan;
use crate::store::SessionId;

/// Where in a program a span arises.
pub(crate) struct Site {
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) prompt_name: Option<&'static str>,
    pub(crate) prompt_version: Option<&'static str>,
    pub(crate) session: Option<SessionId>,
    /// Whether the user has asked for content.
    pub(crate) has_content: bool,
}

/// A span whose work is under way. Dropped before its end, it is marked as cancelled.
struct Open {
    span: Span,
    has_content: bool,
    has_ended: bool,
}

impl Open {
    /// `None` if no subscriber wants the span.
    fn new(site: &Site, span: Span) -> Option<Self> {
        if span.is_disabled() {
            return None;
        }
        if let Some(session) = &site.session {
            span.record("gen_ai.conversation.id", session.id());
        }
        Some(Self { span, has_content: site.has_content, has_ended: false })
    }

    fn set(&self, field: &str, value: impl tracing::Value) {
        self.span.record(field, value);
    }

    fn set_content<V: tracing::Value>(&self, field: &str, value: impl FnOnce() -> V) {
        if self.has_content {
            self.set(field, value());
        }
    }

    /// OpenTelemetry has no unsigned numbers, and its bridge would make a string of one.
    fn set_count(&self, field: &str, count: u64) {
        self.set(field, i64::try_from(count).unwrap_or(i64::MAX));
    }

    /// In dollars. A cost that is not known is left out, lest it be read as zero.
    fn set_cost(&self, cost: &Cost) {
        self.set("gen_ai.usage.cost", cost.total().map(Usd::to_f64));
    }

    fn succeed(&mut self) {
        self.has_ended = true;
    }

    /// An error's words count as content: they may quote a prompt or hold a connection string.
    fn fail(&mut self, kind: impl fmt::Debug, error: impl fmt::Display) {
        self.has_ended = true;
        self.set("error.type", tracing::field::debug(kind));
        self.set("otel.status_code", "ERROR");
        self.set_content("otel.status_description", || tracing::field::display(error));
    }
}

impl Drop for Open {
    fn drop(&mut self) {
        if !self.has_ended {
            self.fail(format_args!("Cancelled"), "the work was dropped before its end");
        }
    }
}

/// An operation, and what it is done to.
struct Name<'a>(&'static str, &'a str);

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gap = if self.1.is_empty() { "" } else { " " };
        write!(f, "{}{gap}{}", self.0, self.1)
    }
}
