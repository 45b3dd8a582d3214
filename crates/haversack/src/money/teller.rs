//! The task that speaks to the store for all of a process's requests on one budget.
//!
//! What they ask at about the same time goes into one swap, so only processes contend, and a
//! request that is dropped is still settled.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};
use std::time::Duration;

use haversack_wire::runtime::{Quote, Reservation};
use haversack_wire::{BoxFuture, Error, ErrorKind, Result, Usd};
use tokio::runtime::{Handle, Id};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender, WeakUnboundedSender};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::budget::Budget;
use super::ledger::{Ledger, Verdict};
use crate::store::Sessions;
use crate::sync::lock;

/// How often those who wait look for what other processes have settled.
const POLL: Duration = Duration::from_millis(50);
const RETRY: Duration = Duration::from_secs(1);
/// Others are not to wait for ever for a stream that nobody reads. It then counts as a dead worker's.
const MOST_LEASES: u32 = 60;
/// After so many failures in a row, what is unsettled stays counted at its worst.
const MOST_FAILURES: u32 = 600;

/// By runtime, the store's address, and the budget's name. A teller keeps its store alive.
type Tellers = HashMap<(Id, usize, Arc<str>), WeakUnboundedSender<Errand>>;
static TELLERS: LazyLock<Mutex<Tellers>> = LazyLock::new(Mutex::default);

enum Errand {
    Reserve(Claim),
    Settle(Settlement),
}

struct Claim {
    id: String,
    quote: Quote,
    limit: Usd,
    /// What is granted, if anything.
    answer: oneshot::Sender<Result<Option<Quote>>>,
}

struct Settlement {
    id: String,
    cost: Usd,
    /// Dropped once the store has been tried.
    tried: Option<oneshot::Sender<()>>,
}

/// A reservation in a named budget.
pub(super) struct Slip {
    teller: UnboundedSender<Errand>,
    /// Until it is settled.
    id: Option<String>,
    tried: Option<oneshot::Receiver<()>>,
}

impl Budget {
    /// Waits until `quote` fits, lowered if need be. `None` if it never will.
    pub(super) async fn reserve(&self, id: &str, quote: &Quote) -> Result<Option<(Quote, Slip)>> {
        // Made first, to give back what the store has granted to one who no longer listens.
        let mut slip = Slip { teller: self.teller(), id: Some(id.into()), tried: None };
        let (answer, answered) = oneshot::channel();
        let claim = Claim { id: id.into(), quote: quote.clone(), limit: self.limit(), answer };
        let _ = slip.teller.send(Errand::Reserve(claim));
        let gone =
            || Err(Error::new(ErrorKind::Store, "the store panicked, or the runtime shut down"));
        let granted = answered.await.unwrap_or_else(|_| gone()).map_err(|error| {
            let message = format!(
                "nothing was sent, since the budget {:?} could not be checked: {}",
                self.name(),
                error.message()
            );
            Error::new(ErrorKind::Store, message).with_source(error)
        })?;
        slip.id.take_if(|_| granted.is_none());
        Ok(granted.map(|quote| (quote, slip)))
    }

    fn teller(&self) -> UnboundedSender<Errand> {
        let key = (Handle::current().id(), self.store_address(), self.name.clone());
        let mut tellers = lock(&TELLERS);
        let known = tellers.get(&key).and_then(WeakUnboundedSender::upgrade);
        if let Some(teller) = known.filter(|teller| !teller.is_closed()) {
            return teller;
        }
        if tellers.len() == tellers.capacity() {
            tellers.retain(|_, teller| teller.strong_count() > 0);
        }
        let (sender, errands) = mpsc::unbounded_channel();
        tellers.insert(key, sender.downgrade());
        drop(tellers);
        tokio::spawn(Teller::new(self).serve(errands));
        sender
    }
}

impl Reservation for Slip {
    fn settle(&mut self, cost: Usd) {
        let Some(id) = self.id.take() else { return };
        let (tried, waiting) = oneshot::channel();
        self.tried = Some(waiting);
        let _ = self.teller.send(Errand::Settle(Settlement { id, cost, tried: Some(tried) }));
    }

    fn stored(&mut self) -> BoxFuture<'_, ()> {
        self.settle(Usd::ZERO);
        Box::pin(async {
            if let Some(tried) = self.tried.take() {
                let _ = tried.await;
            }
        })
    }
}

impl Drop for Slip {
    fn drop(&mut self) {
        self.settle(Usd::ZERO);
    }
}

struct Teller {
    sessions: Sessions,
    name: Arc<str>,
    /// First come, first served.
    claims: Vec<Claim>,
    settlements: Vec<Settlement>,
    /// The reservations whose leases it renews, and since when.
    held: HashMap<String, Instant>,
    renewed: Instant,
    failures: u32,
}

impl Teller {
    fn new(budget: &Budget) -> Self {
        Self {
            sessions: budget.sessions.clone(),
            name: budget.name.clone(),
            claims: Vec::new(),
            settlements: Vec::new(),
            held: HashMap::new(),
            renewed: Instant::now(),
            failures: 0,
        }
    }

    async fn serve(mut self, mut errands: UnboundedReceiver<Errand>) {
        let mut arrived = Vec::new();
        loop {
            let arriving = errands.recv_many(&mut arrived, usize::MAX);
            if tokio::time::timeout(self.patience(), arriving).await == Ok(0) {
                if self.settlements.is_empty() {
                    return;
                }
                tokio::time::sleep(RETRY).await;
            }
            for errand in arrived.drain(..) {
                match errand {
                    Errand::Reserve(claim) => self.claims.push(claim),
                    Errand::Settle(settlement) => {
                        self.claims.retain(|claim| claim.id != settlement.id);
                        self.held.remove(&settlement.id);
                        self.settlements.push(settlement);
                    }
                }
            }
            self.visit_store().await;
        }
    }

    fn until_renewal(&self) -> Duration {
        (self.sessions.lease() / 3).saturating_sub(self.renewed.elapsed())
    }

    fn patience(&self) -> Duration {
        match (self.failures, self.claims.is_empty()) {
            (0, true) => self.until_renewal(),
            (0, false) => self.until_renewal().min(POLL),
            _ => RETRY,
        }
    }

    async fn visit_store(&mut self) {
        let renews = self.until_renewal().is_zero();
        let started = Instant::now();
        if renews {
            let longest = self.sessions.lease().saturating_mul(MOST_LEASES);
            self.held.retain(|_, since| since.elapsed() < longest);
        }
        let enter = |ledger: &mut Ledger| self.enter(ledger, renews);
        let visit = Ledger::update(self.sessions.store(), &self.name, enter).await;
        let claims = std::mem::take(&mut self.claims);
        match visit {
            Ok(verdicts) => {
                self.failures = 0;
                self.settlements.clear();
                if renews {
                    self.renewed = started;
                }
                claims.into_iter().zip(verdicts).for_each(|(claim, it)| self.answer(claim, it));
            }
            Err(error) => {
                tracing::warn!(kind = ?error.kind(), "a budget could not be written");
                self.failures += 1;
                self.settlements.iter_mut().for_each(|settlement| settlement.tried = None);
                if self.failures >= MOST_FAILURES {
                    self.settlements.clear();
                }
                claims.into_iter().for_each(|claim| drop(claim.answer.send(Err(error.clone()))));
            }
        }
    }

    /// Gives a verdict for each claim.
    fn enter(&self, ledger: &mut Ledger, renews: bool) -> Vec<Verdict> {
        let lease = self.sessions.lease();
        self.settlements.iter().for_each(|it| ledger.settle(&it.id, it.cost));
        if renews {
            self.held.keys().for_each(|id| ledger.renew(id, lease));
        }
        let mut balance = ledger.balance();
        // Small requests would otherwise keep a large one waiting for ever.
        let mut is_one_waiting = false;
        let judge = |claim: &Claim| {
            // Through another handle on this store, whose limit was no higher.
            if ledger.holds(&claim.id) {
                return Verdict::Granted(claim.quote.clone());
            }
            let verdict = match balance.judge(&claim.quote, claim.limit) {
                Verdict::Granted(_) if is_one_waiting => Verdict::Busy,
                verdict => verdict,
            };
            match &verdict {
                Verdict::Granted(quote) => {
                    balance.reserved += quote.most();
                    ledger.reserve(&claim.id, quote.most(), lease);
                }
                Verdict::Busy => is_one_waiting = true,
                Verdict::Spent => {}
            }
            verdict
        };
        self.claims.iter().map(judge).collect()
    }

    fn answer(&mut self, claim: Claim, verdict: Verdict) {
        match verdict {
            Verdict::Granted(quote) => {
                self.held.insert(claim.id, Instant::now());
                let _ = claim.answer.send(Ok(Some(quote)));
            }
            Verdict::Busy => self.claims.push(claim),
            Verdict::Spent => drop(claim.answer.send(Ok(None))),
        }
    }
}
