//! What requests have cost.

use std::fmt;
use std::iter::Sum;
use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Usd;
use crate::reply::Usage;

/// What some requests cost, by model, at the prices of their time. Cheap to clone, and it serializes.
///
/// It shows as `$0.0042`, as `at least $0.0042`, or as `unknown`.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Cost(Option<Arc<[Line]>>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Line {
    pub(super) model: Arc<str>,
    pub(super) requests: u64,
    pub(super) usage: Usage,
    pub(super) amount: Usd,
    /// The requests that have no amount.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) unpriced: u64,
    /// Those that may have cost more than theirs.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) partial: u64,
    /// What budgets have counted for both kinds, beyond the amount.
    #[serde(skip_serializing_if = "is_default")]
    pub(super) assumed: Usd,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Cost {
    /// The cost of `usage` on a model that is not known.
    pub fn unknown(usage: Usage) -> Self {
        let line =
            Line { model: "unknown".into(), requests: 1, usage, unpriced: 1, ..Line::default() };
        if usage == Usage::default() { Self::default() } else { Self::of(line) }
    }

    /// The sum, or `None` if a model has no price, or its server reported no usage.
    pub fn total(&self) -> Option<Usd> {
        self.lines().iter().all(|line| line.unpriced == 0).then(|| self.at_least())
    }

    /// The sum of all that is known.
    pub fn at_least(&self) -> Usd {
        self.lines().iter().map(|line| line.amount).sum()
    }

    /// Whether nothing is missing from the sum. A request that was cancelled or broke off counts
    /// only with what its provider had reported by then, and may be billed for more.
    pub fn is_complete(&self) -> bool {
        self.lines().iter().all(|line| line.unpriced == 0 && line.partial == 0)
    }

    /// What budgets have counted. Where a request's cost is not complete, that is all that it had
    /// reserved, or for a stream that was stopped, an estimate on the high side.
    pub fn budgeted(&self) -> Usd {
        self.lines().iter().map(|line| line.amount + line.assumed).sum()
    }

    /// The number of requests, with each retry that was paid for.
    pub fn requests(&self) -> u64 {
        self.lines().iter().map(|line| line.requests).fold(0, u64::saturating_add)
    }

    /// Whether there was no request.
    pub fn is_empty(&self) -> bool {
        self.lines().is_empty()
    }

    /// The tokens that were paid for, those of embeddings included.
    pub fn usage(&self) -> Usage {
        self.lines().iter().fold(Usage::default(), |sum, line| sum + line.usage)
    }

    /// Each model that was asked, as `provider/name`, with its share.
    pub fn by_model(&self) -> impl Iterator<Item = (&str, Self)> {
        self.lines().iter().map(|line| (&*line.model, Self::of(line.clone())))
    }

    /// What has been added since this cost stood at `earlier`.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        let rest = self.lines().iter().map(|line| match earlier.line(&line.model) {
            Some(before) => line.combined(before, u64::saturating_sub),
            None => line.clone(),
        });
        let rest: Arc<[Line]> = rest.filter(|line| line.requests > 0).collect();
        Self((!rest.is_empty()).then_some(rest))
    }

    pub(super) fn of(line: Line) -> Self {
        Self(Some(Arc::new([line])))
    }

    fn lines(&self) -> &[Line] {
        self.0.as_deref().unwrap_or_default()
    }

    fn line(&self, model: &str) -> Option<&Line> {
        self.lines().iter().find(|line| *line.model == *model)
    }
}

impl Line {
    fn combined(&self, other: &Self, with: fn(u64, u64) -> u64) -> Self {
        let money = |ours: Usd, theirs: Usd| Usd::from_nanos(with(ours.nanos(), theirs.nanos()));
        Self {
            model: self.model.clone(),
            requests: with(self.requests, other.requests),
            usage: self.usage.combined(other.usage, with),
            amount: money(self.amount, other.amount),
            unpriced: with(self.unpriced, other.unpriced),
            partial: with(self.partial, other.partial),
            assumed: money(self.assumed, other.assumed),
        }
    }
}

impl AddAssign<&Self> for Cost {
    fn add_assign(&mut self, more: &Self) {
        if self.is_empty() {
            return self.clone_from(more);
        }
        for added in more.lines() {
            let lines = self.0.get_or_insert_default();
            match lines.iter().position(|line| line.model == added.model) {
                Some(at) => {
                    Arc::make_mut(lines)[at] = lines[at].combined(added, u64::saturating_add)
                }
                None => *lines = lines.iter().chain([added]).cloned().collect(),
            }
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut sum = Self::default();
        costs.for_each(|cost| sum += &cost);
        sum
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.is_complete() {
            if self.at_least() == Usd::ZERO {
                return f.write_str("unknown");
            }
            f.write_str("at least ")?;
        }
        fmt::Display::fmt(&self.at_least(), f)
    }
}

impl fmt::Debug for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shares = self.by_model().map(|(model, share)| (model, share.to_string()));
        f.debug_map().entries(shares).finish()
    }
}

/// One request that was paid for, or may have been, however it ended.
#[derive(Clone, Debug)]
pub struct Charge<'a> {
    pub(super) cost: Cost,
    pub(super) answering_model: Option<&'a str>,
    pub(super) has_replied: bool,
}

impl Charge<'_> {
    /// The model that was asked, as `provider/name`.
    pub fn model(&self) -> &str {
        self.cost.lines().first().map_or("", |line| &line.model)
    }

    /// The model as its reply names it, if that came so far.
    pub fn answering_model(&self) -> Option<&str> {
        self.answering_model
    }

    /// The amount and the tokens.
    pub fn cost(&self) -> &Cost {
        &self.cost
    }

    /// Whether it gave a reply. If not, it failed or was cancelled.
    pub fn has_replied(&self) -> bool {
        self.has_replied
    }
}
