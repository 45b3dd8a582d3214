//! Limits that runs which are under way at the same time draw on together.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use haversack_wire::Usd;

use crate::machine::Spent;
use crate::money::Purse;
use crate::outcome::Outcome;

/// The limits that the program has set for a run and all that are nested in it. A request takes its
/// step before it is sent, so branches that run side by side cannot overdraw it.
pub(crate) struct Allowance {
    most_steps: u32,
    most_tokens: u64,
    steps: AtomicU32,
    tokens: AtomicU64,
    pub(super) purse: Option<Arc<Purse>>,
}

impl Allowance {
    pub(crate) fn new(
        steps: Option<u32>,
        tokens: Option<u64>,
        cost: Option<Usd>,
        spent: Spent,
    ) -> Self {
        Self {
            most_steps: steps.unwrap_or(u32::MAX),
            most_tokens: tokens.unwrap_or(u64::MAX),
            steps: spent.steps.into(),
            tokens: spent.tokens.into(),
            purse: cost.map(|limit| Arc::new(Purse::new(limit, spent.cost))),
        }
    }

    /// Takes one step, or says which limit forbids it.
    pub(crate) fn take_step(&self) -> Result<(), Outcome> {
        if self.tokens.load(Relaxed) >= self.most_tokens {
            return Err(Outcome::TokenLimit);
        }
        let take = |steps| (steps < self.most_steps).then(|| steps + 1);
        self.steps.fetch_update(Relaxed, Relaxed, take).map(drop).map_err(|_| Outcome::StepLimit)
    }

    /// Undoes [`Allowance::take_step`], for a request that failed.
    pub(crate) fn return_step(&self) {
        let _ = self.steps.fetch_update(Relaxed, Relaxed, |steps| steps.checked_sub(1));
    }

    pub(crate) fn spend(&self, tokens: u64) {
        let _ = self.tokens.fetch_update(Relaxed, Relaxed, |sum| Some(sum.saturating_add(tokens)));
    }
}
