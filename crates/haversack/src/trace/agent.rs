//! The span `invoke_agent`.

use haversack_wire::{Error, Usage};
use tracing::Span;

use super::{Open, Site, provider_name};

/// The span of an agent's work, and what the conversation had cost before it.
#[derive(Default)]
pub(crate) struct AgentSpan(Option<Box<(Open, Usage)>>);

impl AgentSpan {
    /// `model` is an id, as `provider/name`.
    pub(crate) fn start(site: &Site, model: Option<&str>, spent: Usage) -> Self {
        let open = open!(
            site,
            "invoke_agent",
            site.agent.as_deref().unwrap_or_default(),
            "internal",
            [
                "gen_ai.provider.name",
                "gen_ai.request.model",
                "gen_ai.usage.input_tokens",
                "gen_ai.usage.output_tokens",
            ]
        );
        let Some(open) = open else { return Self(None) };
        if let Some((provider, name)) = model.and_then(|id| id.split_once('/')) {
            open.set("gen_ai.provider.name", provider_name(provider));
            open.set("gen_ai.request.model", name);
        }
        Self(Some(Box::new((open, spent))))
    }

    pub(crate) fn span(&self) -> Span {
        self.0.as_deref().map_or_else(Span::none, |(open, _)| open.span.clone())
    }

    pub(crate) fn end(&mut self, spent: Usage, error: Option<&Error>) {
        let Some((mut open, before)) = self.0.take().map(|boxed| *boxed) else { return };
        let input = spent.input_tokens.saturating_sub(before.input_tokens);
        let output = spent.output_tokens.saturating_sub(before.output_tokens);
        open.set_count("gen_ai.usage.input_tokens", input);
        open.set_count("gen_ai.usage.output_tokens", output);
        match error {
            Some(error) => open.fail(error.kind(), error),
            None => open.succeed(),
        }
    }
}
