//! The most that a request can cost.

use serde_json::Value;

use super::price::Extras;
use super::{Measure, Tariff, Tier, TokenCount, Usd};
use crate::error::Result;
use crate::provider::Provider;
use crate::request::{Request, Thinking};

/// What a reply without `max_tokens` is taken to have at most.
const LONGEST_REPLY: u64 = 128_000;
/// Fewer make no usable reply.
const FLOOR: u32 = 1_024;
const THINKING_FLOOR: u32 = 4_096;

/// The worst case of one request, which a budget may lower by shortening the reply.
#[derive(Clone, Debug, Default)]
pub struct Quote {
    input: Usd,
    per_million_output: Usd,
    max_tokens: u32,
    floor: u32,
    /// The most to ask for once it is lowered. A server refuses more than its model can write.
    likely_ceiling: u32,
    is_lowered: bool,
}

impl Quote {
    /// Fails if `provider` has no price for `request`.
    ///
    /// # Errors
    /// [`ErrorKind::Config`](crate::ErrorKind::Config), which names the model.
    pub fn check(provider: &dyn Provider, request: &Request) -> Result<()> {
        Tariff::of(provider, request, None).price().map(drop)
    }

    pub(crate) fn of(
        provider: &dyn Provider,
        request: &Request,
        counted: Option<TokenCount>,
    ) -> Result<(Self, Measure)> {
        let tariff = Tariff::of(provider, request, None);
        let price = tariff.price()?;
        let window = provider.context_window(&request.model).filter(|&it| it < u64::MAX);
        let window = window.or(tariff.window);
        let measure = Measure::of(request, window, counted);
        let extra = |name| request.connection.settings().extra_body.get(name);
        let tier = extra("service_tier").or(extra("speed")).and_then(Value::as_str);
        let extras = Extras {
            tier: tier.and_then(Tier::named),
            has_audio: measure.has_audio,
            caches_for_long: request.params.cache_ttl.is_some_and(|ttl| ttl.as_secs() > 300)
                || extra("cache_control").is_some(),
        };
        let (input, per_million_output) = price.at_worst(measure.tokens, extras);

        let set = request.params.max_tokens.or_else(|| provider.default_max_tokens(request));
        let window = window.unwrap_or(LONGEST_REPLY);
        let max_tokens = set.unwrap_or(window.min(LONGEST_REPLY) as u32);
        let thinks = request.params.thinking.is_some_and(|level| level != Thinking::Off);
        let quote = Self {
            input,
            per_million_output,
            max_tokens,
            floor: max_tokens.min(if thinks { THINKING_FLOOR } else { FLOOR }),
            likely_ceiling: set.unwrap_or((window / 8).clamp(THINKING_FLOOR.into(), 32_000) as u32),
            is_lowered: false,
        };
        Ok((quote, measure))
    }

    /// That of a request which reads so many tokens and writes none.
    pub(crate) fn of_reading(tariff: &Tariff, tokens: u64) -> Result<Self> {
        Ok(Self { input: tariff.price()?.at_worst(tokens, Extras::default()).0, ..Self::default() })
    }

    /// The most that the request can cost.
    pub fn most(&self) -> Usd {
        self.with(self.max_tokens)
    }

    /// What it needs for the shortest reply that is of use.
    pub fn least(&self) -> Usd {
        self.with(self.floor)
    }

    /// Shortens the reply until the request cannot cost more than `room`, and says whether it now fits.
    pub fn lower_to(&mut self, room: Usd) -> bool {
        if self.most() <= room || self.least() > room {
            return self.most() <= room;
        }
        let left = u128::from(room.saturating_sub(self.input).nanos());
        let affordable = left * 1_000_000 / u128::from(self.per_million_output.nanos());
        self.max_tokens = self.likely_ceiling.min(affordable as u32);
        self.is_lowered = true;
        true
    }

    /// The `max_tokens` to send in place of the request's own.
    pub(crate) fn lowered(&self) -> Option<u32> {
        self.is_lowered.then_some(self.max_tokens)
    }

    /// Halves a lowered `max_tokens` that the server has refused, if that leaves enough.
    pub(crate) fn halve(&mut self) -> bool {
        let can_halve = self.is_lowered && self.max_tokens / 2 >= self.floor;
        if can_halve {
            self.max_tokens /= 2;
        }
        can_halve
    }

    fn with(&self, tokens: u32) -> Usd {
        let output = u128::from(tokens) * u128::from(self.per_million_output.nanos());
        self.input + Usd::from_ratio(output, 1_000_000)
    }
}
