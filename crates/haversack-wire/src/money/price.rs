//! A model's rates, and what they make of a request's usage.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use super::{Tier, Usd, table};
use crate::reply::Usage;

const DAY: u64 = 86_400;
const MILLION: u128 = 1_000_000;

/// What a model charges. Cheap to clone.
///
/// ```
/// # use haversack_wire::{Price, Usage, Usd};
/// let long = Price::per_million(Usd::dollars(6), Usd::cents(2250));
/// let price = Price::per_million(Usd::dollars(3), Usd::dollars(15))
///     .cache_read(Usd::cents(30))
///     .above(200_000, long);
/// assert_eq!(price.cost_of(&Usage::new(100_000, 2_000)), Usd::cents(33));
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Price(Arc<Vec<Sheet>>);

/// Rates, and when they hold. Of a price's sheets, the last that holds is in force.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Sheet {
    /// In seconds since 1970.
    since: u64,
    /// Since midnight, in UTC.
    second: u64,
    tier: Option<Tier>,
    /// The input tokens that a request must exceed, unless 0.
    above: u64,
    input: Usd,
    output: Usd,
    cache_read: Option<Usd>,
    cache_write: Option<Usd>,
    cache_write_1h: Option<Usd>,
    audio_input: Option<Usd>,
    audio_cache_read: Option<Usd>,
    audio_output: Option<Usd>,
    image_output: Option<Usd>,
    reasoning: Option<Usd>,
    thousand_searches: Option<Usd>,
    thousand_requests: Usd,
}

/// What may make a request dearer than its plain tokens.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras {
    pub(super) tier: Option<Tier>,
    pub(super) has_audio: bool,
    pub(super) caches_for_long: bool,
}

impl Price {
    /// So much for a million tokens read, and for a million written. Cached tokens cost as other
    /// input does, unless they are given rates.
    pub fn per_million(input: Usd, output: Usd) -> Self {
        Self(Arc::new(vec![Sheet { input, output, ..Sheet::default() }]))
    }

    /// Nothing, for a model that you run yourself.
    pub fn free() -> Self {
        Self::per_million(Usd::ZERO, Usd::ZERO)
    }

    /// The price that haversack has for the model `provider/name`. Give it to a model whose own name
    /// says nothing, such as a deployment or a gateway's alias.
    ///
    /// ```
    /// # use haversack_wire::Price;
    /// assert!(Price::of("anthropic/claude-haiku-4-5").is_some());
    /// assert_eq!(Price::of("ollama/llama3.2"), Some(Price::free()));
    /// assert_eq!(Price::of("azure/my-deployment"), None);
    /// ```
    pub fn of(id: &str) -> Option<Self> {
        let (provider, name) = id.split_once('/')?;
        table::listing(provider, name, None).price
    }

    /// Sets the rate for a million tokens that come from the cache.
    #[must_use]
    pub fn cache_read(self, rate: Usd) -> Self {
        self.edited(|sheet| sheet.cache_read = Some(rate))
    }

    /// Sets the rate for a million tokens that go into the cache.
    #[must_use]
    pub fn cache_write(self, rate: Usd) -> Self {
        self.edited(|sheet| sheet.cache_write = Some(rate))
    }

    /// Sets the rate for a million tokens that go into the cache for an hour.
    #[must_use]
    pub fn cache_write_1h(self, rate: Usd) -> Self {
        self.edited(|sheet| sheet.cache_write_1h = Some(rate))
    }

    /// Sets the price of one search that the provider runs.
    #[must_use]
    pub fn web_search(self, each: Usd) -> Self {
        let thousand = Usd::from_nanos(each.nanos().saturating_mul(1000));
        self.edited(|sheet| sheet.thousand_searches = Some(thousand))
    }

    /// Charges all of a request at `price` if it has more than `input_tokens`. Give such tiers
    /// last, since a rate that is set afterwards holds for them too.
    #[must_use]
    pub fn above(mut self, input_tokens: u64, price: Self) -> Self {
        let raised =
            |sheet: &Sheet| Sheet { above: sheet.above.max(input_tokens), ..sheet.clone() };
        let sheets = Arc::make_mut(&mut self.0);
        sheets.extend(price.0.iter().map(raised));
        sheets.sort_by_key(|sheet| sheet.above);
        self
    }

    /// What one request with `usage` costs now, rounded up to a billionth of a dollar.
    pub fn cost_of(&self, usage: &Usage) -> Usd {
        self.sheet_for(usage, None).cost_of(usage)
    }

    pub(super) fn from_sheets(sheets: Vec<Sheet>) -> Option<Self> {
        (!sheets.is_empty()).then(|| Self(Arc::new(sheets)))
    }

    pub(super) fn is_free(&self) -> bool {
        let is_free =
            |sheet: &Sheet| sheet.input + sheet.output + sheet.thousand_requests == Usd::ZERO;
        self.0.iter().all(is_free)
    }

    pub(super) fn sheet_for(&self, usage: &Usage, tier: Option<Tier>) -> &Sheet {
        let is_timed = self.0.iter().any(|sheet| sheet.since > 0 || sheet.second > 0);
        let now = if is_timed { now() } else { 0 };
        let holds = |sheet: &&Sheet| {
            sheet.since <= now
                && sheet.second <= now % DAY
                && sheet.serves(usage.input_tokens, tier)
        };
        self.0.iter().rfind(holds).unwrap_or(&self.0[0])
    }

    /// The most that a request can cost before it writes, and the most for a million that it writes.
    pub(super) fn at_worst(&self, input_tokens: u64, extras: Extras) -> (Usd, Usd) {
        // The rates may change while the request is under way.
        let soon = now() + DAY / 24;
        let mut most = (Usd::ZERO, Usd::ZERO);
        for sheet in
            self.0.iter().filter(|it| it.since <= soon && it.serves(input_tokens, extras.tier))
        {
            let long = sheet.cache_write_1h.filter(|_| extras.caches_for_long);
            let audio = sheet.audio_input.filter(|_| extras.has_audio);
            let input = dearest(sheet.input, [sheet.cache_read, sheet.cache_write, long, audio]);
            let output = [sheet.reasoning, sheet.audio_output, sheet.image_output];
            let fixed = times(input_tokens, input) + times(1000, sheet.thousand_requests);
            most.0 = most.0.max(Usd::from_ratio(fixed, MILLION));
            most.1 = most.1.max(dearest(sheet.output, output));
        }
        most
    }

    fn edited(mut self, edit: impl Fn(&mut Sheet)) -> Self {
        Arc::make_mut(&mut self.0).iter_mut().for_each(edit);
        self
    }
}

impl Sheet {
    /// Reads the table's `above=200000 in=6 out=22.5`.
    pub(super) fn read(text: &str) -> Option<Self> {
        let mut sheet = Self::default();
        for field in text.split(' ') {
            let (key, value) = field.split_once('=')?;
            let rate = || value.parse::<Usd>().ok();
            match key {
                "since" => sheet.since = value.parse().ok()?,
                "second" => sheet.second = value.parse().ok()?,
                "tier" => sheet.tier = Some(Tier::named(value)?),
                "above" => sheet.above = value.parse().ok()?,
                "in" => sheet.input = rate()?,
                "out" => sheet.output = rate()?,
                "read" => sheet.cache_read = rate(),
                "write" => sheet.cache_write = rate(),
                "write_1h" => sheet.cache_write_1h = rate(),
                "audio_in" => sheet.audio_input = rate(),
                "audio_read" => sheet.audio_cache_read = rate(),
                "audio_out" => sheet.audio_output = rate(),
                "image_out" => sheet.image_output = rate(),
                "reasoning" => sheet.reasoning = rate(),
                "searches" => sheet.thousand_searches = rate(),
                "requests" => sheet.thousand_requests = rate()?,
                _ => return None,
            }
        }
        Some(sheet)
    }

    fn serves(&self, input_tokens: u64, tier: Option<Tier>) -> bool {
        (self.tier.is_none() || self.tier == tier) && (self.above == 0 || input_tokens > self.above)
    }

    /// Whether it has a rate for all of `usage`.
    pub(super) fn covers(&self, usage: &Usage) -> bool {
        usage.web_searches == 0 || self.thousand_searches.is_some()
    }

    pub(super) fn cost_of(&self, usage: &Usage) -> Usd {
        let cached_audio = usage.cache_read_audio_tokens.min(usage.cache_read_tokens);
        let long_writes = usage.cache_write_1h_tokens.min(usage.cache_write_tokens);
        let input = [
            (cached_audio, self.audio_cache_read.or(self.cache_read).or(self.audio_input)),
            (usage.cache_read_tokens - cached_audio, self.cache_read),
            (long_writes, self.cache_write_1h.or(self.cache_write)),
            (usage.cache_write_tokens - long_writes, self.cache_write),
            (usage.input_audio_tokens.saturating_sub(cached_audio), self.audio_input),
        ];
        let output = [
            (usage.output_image_tokens, self.image_output),
            (usage.output_audio_tokens, self.audio_output),
            (usage.reasoning_tokens, self.reasoning),
        ];
        let searches = usage.web_searches.saturating_mul(1000);
        let parts = [
            shared_out(usage.input_tokens, self.input, &input),
            shared_out(usage.output_tokens, self.output, &output),
            times(searches, self.thousand_searches.unwrap_or_default()),
            times(1000, self.thousand_requests),
        ];
        Usd::from_ratio(parts.into_iter().fold(0, u128::saturating_add), MILLION)
    }
}

/// `tokens` at `rate`, but for those `parts` of them that have rates of their own.
fn shared_out(mut tokens: u64, rate: Usd, parts: &[(u64, Option<Usd>)]) -> u128 {
    let mut sum = 0;
    for &(count, own_rate) in parts {
        let count = count.min(tokens);
        tokens -= count;
        sum += times(count, own_rate.unwrap_or(rate));
    }
    sum + times(tokens, rate)
}

fn times(count: u64, rate: Usd) -> u128 {
    u128::from(count) * u128::from(rate.nanos())
}

fn dearest<const N: usize>(rate: Usd, others: [Option<Usd>; N]) -> Usd {
    others.into_iter().flatten().fold(rate, Usd::max)
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs())
}
