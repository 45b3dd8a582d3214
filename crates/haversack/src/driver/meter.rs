//! Keeping count of one request to the model, however it ends.

use std::sync::Mutex;

use haversack_wire::runtime::{Payer, Quote, Reservation, TokenCount};
use haversack_wire::{BoxFuture, Charge, Cost, Result};

use crate::context::Control;
use crate::money::{Shortfall, Till};
use crate::sync::lock;

/// What has come so far of the reply that is being written.
#[derive(Default)]
pub(super) struct Draft {
    /// As it was shown.
    pub(super) text: String,
    pub(super) cost: Cost,
    /// The tokens of the newest attempt alone.
    pub(super) size: u64,
    /// Kept only under a budget.
    pub(super) token_count: Option<Box<TokenCount>>,
    /// The budget that lowered the newest attempt's `max_tokens`.
    pub(super) lowered_by: Option<Box<Shortfall>>,
}

pub(super) struct Meter {
    pub(super) draft: Mutex<Draft>,
    till: Till,
    earlier_count: Option<TokenCount>,
}

impl Meter {
    pub(super) fn new(control: &Control, earlier_count: Option<TokenCount>) -> Self {
        Self { draft: Mutex::default(), till: Till::of_run(control), earlier_count }
    }
}

impl Payer for Meter {
    fn pay(&self, charge: &Charge<'_>) {
        let mut draft = lock(&self.draft);
        draft.cost += charge.cost();
        draft.size = charge.cost().usage().total_tokens();
        drop(draft);
        self.till.pay(charge);
    }

    fn is_limited(&self) -> bool {
        self.till.is_limited()
    }

    fn reserve<'a>(&'a self, quote: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>> {
        Box::pin(async {
            let mut reservations = self.till.reserve_all(quote).await?;
            lock(&self.draft).lowered_by = reservations.lowered_by.take().map(Box::new);
            Ok(Box::new(reservations) as _)
        })
    }

    fn token_count(&self) -> Option<TokenCount> {
        self.earlier_count
    }

    fn keep_token_count(&self, count: TokenCount) {
        lock(&self.draft).token_count = Some(Box::new(count));
    }

    fn conversation_id(&self) -> Option<&str> {
        self.till.conversation_id()
    }
}
