//! The span `invoke_agent`.

use haversack_wire::{Cost, Error, Usage, conventional_name};
use tracing::Span;

use super::{Open, Site};
use crate::machine::RunState;

/// The span of an agent's work, and what the conversation had cost before it.
#[derive(Default)]
pub(crate) struct AgentSpan(Option<Box<(Open, Usage, Cost)>>);

impl AgentSpan {
    /// `model` is an id, as `provider/name`.
    pub(crate) fn start(site: &Site, model: Option<&str>, state: &RunState) -> Self {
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
                "gen_ai.usage.cost",
            ]
        );
        let Some(open) = open else { return Self(None) };
        if let Some((provider, name)) = model.and_then(|id| id.split_once('/')) {
            open.set("gen_ai.provider.name", conventional_name(provider));
            open.set("gen_ai.request.model", name);
        }
        Self(Some(Box::new((open, state.total_usage(), state.total_cost()))))
    }

    pub(crate) fn span(&self) -> Span {
        self.0.as_deref().map_or_else(Span::none, |(open, ..)| open.span.clone())
    }

    pub(crate) fn end(&mut self, state: &RunState, error: Option<&Error>) {
        let Some((mut open, before, cost)) = self.0.take().map(|boxed| *boxed) else { return };
        let spent = state.total_usage();
        open.set_cost(&state.total_cost().since(&cost));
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
