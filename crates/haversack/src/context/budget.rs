use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use serde::{Deserialize, Serialize};

use crate::outcome::Outcome;

/// The steps and tokens that a run may spend, and has spent. Nested runs draw on it too.
pub(crate) struct Budget {
    most: Spent,
    steps: AtomicU32,
    tokens: AtomicU64,
}

/// What a run has used of its limits. Journals hold it.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct Spent {
    steps: u32,
    tokens: u64,
}

impl Budget {
    pub(crate) fn new(steps: Option<u32>, tokens: Option<u64>) -> Self {
        let most = Spent { steps: steps.unwrap_or(u32::MAX), tokens: tokens.unwrap_or(u64::MAX) };
        Self { most, steps: 0.into(), tokens: 0.into() }
    }

    pub(crate) fn spent(&self) -> Spent {
        Spent { steps: self.steps.load(Relaxed), tokens: self.tokens.load(Relaxed) }
    }

    /// Counts what the run spent before it was resumed or loaded.
    pub(crate) fn carry_over(&self, earlier: Spent) {
        let add = |steps: u32| Some(steps.saturating_add(earlier.steps));
        let _ = self.steps.fetch_update(Relaxed, Relaxed, add);
        self.spend(earlier.tokens);
    }

    /// Takes one step, or says which limit forbids it.
    pub(crate) fn take_step(&self) -> Result<(), Outcome> {
        if self.tokens.load(Relaxed) >= self.most.tokens {
            return Err(Outcome::TokenLimit);
        }
        let take = |steps| (steps < self.most.steps).then(|| steps + 1);
        self.steps.fetch_update(Relaxed, Relaxed, take).map(drop).map_err(|_| Outcome::StepLimit)
    }

    /// Undoes [`Budget::take_step`], for a request that failed.
    pub(crate) fn return_step(&self) {
        let _ = self.steps.fetch_update(Relaxed, Relaxed, |steps| steps.checked_sub(1));
    }

    pub(crate) fn spend(&self, tokens: u64) {
        let _ = self.tokens.fetch_update(Relaxed, Relaxed, |sum| Some(sum.saturating_add(tokens)));
    }
}
