//! What one run and all that are nested in it may cost.

use std::sync::{Arc, Mutex};

use haversack_wire::runtime::{Quote, Reservation};
use haversack_wire::{BoxFuture, Usd};
use tokio::sync::Notify;

use super::ledger::{Balance, Verdict};
use crate::sync::lock;

pub(crate) struct Purse {
    limit: Usd,
    balance: Mutex<Balance>,
    settled: Notify,
}

/// A reservation in a purse.
pub(super) struct Share {
    purse: Arc<Purse>,
    amount: Usd,
}

impl Purse {
    pub(crate) fn new(limit: Usd, spent: Usd) -> Self {
        Self {
            limit,
            balance: Mutex::new(Balance { spent, reserved: Usd::ZERO }),
            settled: Notify::new(),
        }
    }

    /// What is not yet spent.
    pub(crate) fn room(&self) -> Usd {
        self.limit.saturating_sub(lock(&self.balance).spent)
    }

    /// Waits until `quote` fits, lowered if need be. `None` if it never will.
    pub(super) async fn reserve(self: &Arc<Self>, quote: &Quote) -> Option<(Quote, Share)> {
        loop {
            let settled = self.settled.notified();
            match self.try_reserve(quote) {
                Verdict::Granted(quote) => {
                    let share = Share { purse: self.clone(), amount: quote.most() };
                    return Some((quote, share));
                }
                Verdict::Busy => settled.await,
                Verdict::Spent => return None,
            }
        }
    }

    fn try_reserve(&self, quote: &Quote) -> Verdict {
        let mut balance = lock(&self.balance);
        let verdict = balance.judge(quote, self.limit);
        if let Verdict::Granted(quote) = &verdict {
            balance.reserved += quote.most();
        }
        verdict
    }
}

impl Reservation for Share {
    fn settle(&mut self, cost: Usd) {
        let mut balance = lock(&self.purse.balance);
        balance.reserved = balance.reserved.saturating_sub(std::mem::take(&mut self.amount));
        balance.spent += cost;
        drop(balance);
        self.purse.settled.notify_waiters();
    }

    fn stored(&mut self) -> BoxFuture<'_, ()> {
        self.settle(Usd::ZERO);
        Box::pin(async {})
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.settle(Usd::ZERO);
    }
}
