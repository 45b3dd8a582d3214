use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use crate::outcome::Outcome;

/// The steps and tokens that a run may still spend. Nested runs draw on it too.
pub(crate) struct Budget {
    steps: AtomicU32,
    tokens: AtomicU64,
}

impl Budget {
    pub(crate) fn new(steps: Option<u32>, tokens: Option<u64>) -> Self {
        Self { steps: steps.unwrap_or(u32::MAX).into(), tokens: tokens.unwrap_or(u64::MAX).into() }
    }

    /// What is left, for a branch to spend on its own.
    pub(crate) fn branch(&self) -> Self {
        Self::new(Some(self.steps.load(Relaxed)), Some(self.tokens.load(Relaxed)))
    }

    /// Takes one step, or says which limit forbids it.
    pub(crate) fn take_step(&self) -> Result<(), Outcome> {
        if self.tokens.load(Relaxed) == 0 {
            return Err(Outcome::TokenLimit);
        }
        let taken = self.steps.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        taken.map(drop).map_err(|_| Outcome::StepLimit)
    }

    /// Undoes [`Budget::take_step`], for a request that failed.
    pub(crate) fn return_step(&self) {
        let _ = self.steps.fetch_update(Relaxed, Relaxed, |left| left.checked_add(1));
    }

    pub(crate) fn spend(&self, tokens: u64) {
        let _ =
            self.tokens.fetch_update(Relaxed, Relaxed, |left| Some(left.saturating_sub(tokens)));
    }
}
