//! The most that a request can cost.

use std::time::Duration;

use serde_json::Value;

use super::price::Extras;
use super::{Measure, Tariff, Tier, TokenCount, Usd};
use crate::error::Result;
use crate::provider::Provider;
use crate::request::{Request, Thinking};

/// The most that the great makers' servers let a model write, however large its window.
const USUAL_LONGEST_REPLY: u64 = 128_000;
/// The most that a budget asks for of its own accord.
const CEILING: u64 = 32_000;
/// Fewer make no usable reply.
const FLOOR: u32 = 1_024;
const THINKING_FLOOR: u32 = 4_096;
/// The most that a model can write in a second, shown or not. The quickest of the vendors below write
/// less than half of it.
const TOKENS_A_SECOND: u64 = 2_500;
/// The vendors that OpenRouter lists as ending the bill with a stream's connection, and their domains.
/// It says of Google, Bedrock, Groq and Mistral that they write on.
const STOP_ON_HANG_UP: [(&str, &str); 9] = [
    ("openai", "api.openai.com"),
    ("azure", "openai.azure.com"),
    ("azure", "services.ai.azure.com"),
    ("azure", "cognitiveservices.azure.com"),
    ("anthropic", "api.anthropic.com"),
    ("deepseek", "api.deepseek.com"),
    ("fireworks", "api.fireworks.ai"),
    ("together", "api.together.xyz"),
    ("xai", "api.x.ai"),
];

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
    /// That of `request`, whose beginning the provider may have `counted` before.
    ///
    /// # Errors
    /// [`ErrorKind::Config`](crate::ErrorKind::Config) if the model has no price.
    pub fn new(
        provider: &dyn Provider,
        request: &Request,
        counted: Option<TokenCount>,
    ) -> Result<Self> {
        Self::of(provider, request, counted).map(|(quote, _)| quote)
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
        let longest = longest_reply(&request.model, window);
        let max_tokens = set.unwrap_or(longest.unwrap_or(CEILING).try_into().unwrap_or(u32::MAX));
        let likely = window.map_or(CEILING, |it| (it / 8).clamp(THINKING_FLOOR.into(), CEILING));
        let thinks = request.params.thinking.is_some_and(|level| level != Thinking::Off);
        let quote = Self {
            input,
            per_million_output,
            max_tokens,
            floor: max_tokens.min(if thinks { THINKING_FLOOR } else { FLOOR }),
            likely_ceiling: set.unwrap_or(likely as u32),
            // A reply of any length has no worst case.
            is_lowered: set.is_none() && longest.is_none() && per_million_output > Usd::ZERO,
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

    /// Whether the model stops writing when `request` is dropped. A gateway may not pass that on.
    pub(crate) fn ends_on_hang_up(provider: &dyn Provider, request: &Request) -> bool {
        if !request.stream {
            return false;
        }
        let name = provider.name();
        let Some((host, _)) = provider.server(request) else {
            return matches!(name, "local" | "scripted");
        };
        if matches!(name, "ollama" | "vllm" | "llamacpp") {
            return matches!(host.as_str(), "localhost" | "127.0.0.1" | "[::1]");
        }
        STOP_ON_HANG_UP.iter().any(|&(vendor, domain)| {
            let front = host.strip_suffix(domain);
            vendor == name && front.is_some_and(|it| it.is_empty() || it.ends_with('.'))
        })
    }

    /// The most that such a request can have cost, which had `lasted` so long and given so many `bytes`. `reported`
    /// is the cost so far, if the provider has counted the input.
    pub(crate) fn until_hang_up(&self, reported: Option<Usd>, bytes: u64, lasted: Duration) -> Usd {
        let written = bytes.max((lasted.as_secs_f64() * TOKENS_A_SECOND as f64) as u64);
        // With a second for the server to notice.
        let tokens = written.saturating_add(TOKENS_A_SECOND).try_into().unwrap_or(u32::MAX);
        self.most().min(reported.unwrap_or(self.input) + self.output(tokens))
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
        self.input + self.output(tokens)
    }

    fn output(&self, tokens: u32) -> Usd {
        Usd::from_ratio(u128::from(tokens) * u128::from(self.per_million_output.nanos()), 1_000_000)
    }
}

/// The most that `model` can write in answer to one request, if that is known.
fn longest_reply(model: &str, window: Option<u64>) -> Option<u64> {
    let model = model.to_ascii_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| model.contains(word));
    let is_usual = has(&["claude", "gemini"]) || (has(&["gpt-"]) && !has(&["-oss", "-pro"]));
    window.into_iter().chain(is_usual.then_some(USUAL_LONGEST_REPLY)).min()
}
