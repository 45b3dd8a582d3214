//! What a provider says of a reply's price.

use serde_json::Value;
use serde_json::value::RawValue;

use super::Usd;

/// A class of service that has rates of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tier {
    Flex,
    Priority,
    Fast,
    Ultrafast,
}

impl Tier {
    /// `None` for the standard one. Vertex writes `ON_DEMAND_FLEX`.
    pub(crate) fn named(name: &str) -> Option<Self> {
        Some(match name.strip_prefix("ON_DEMAND_").unwrap_or(name) {
            "flex" | "FLEX" => Self::Flex,
            "priority" | "PRIORITY" => Self::Priority,
            "fast" => Self::Fast,
            "ultrafast" => Self::Ultrafast,
            _ => return None,
        })
    }
}

/// The fields of `usage` in which servers of OpenAI's protocols name an amount.
pub(crate) struct Stated<'a> {
    /// OpenRouter's is a number, and Perplexity's an object.
    pub(crate) cost: Option<&'a RawValue>,
    pub(crate) cost_details: Option<&'a RawValue>,
    pub(crate) is_byok: Option<&'a RawValue>,
    /// xAI's, in tenths of a billionth.
    pub(crate) ticks: Option<u64>,
}

impl Stated<'_> {
    pub(crate) fn amount(&self) -> Option<Usd> {
        if let Some(ticks) = self.ticks {
            return Some(Usd::from_ratio(ticks.into(), 10));
        }
        let cost = self.cost?;
        let own = cost.get().parse().ok().or_else(|| field(cost, "total_cost"))?;
        // With the user's own key, OpenRouter names only its fee, and the maker bills the rest.
        match self.is_byok.map(RawValue::get) {
            Some("true") => Some(own + field(self.cost_details?, "upstream_inference_cost")?),
            _ => Some(own),
        }
    }
}

fn field(object: &RawValue, name: &str) -> Option<Usd> {
    serde_json::from_str::<Value>(object.get()).ok()?.get(name)?.to_string().parse().ok()
}
