//! Drawing one request from all the budgets that it is under.

use std::fmt;
use std::sync::Arc;

use haversack_wire::{BoxFuture, Charge, Error, ErrorKind, Payer, Quote, Reservation, Result, Usd};

use super::ledger::Verdict;
use super::purse::Purse;
use crate::context::{Control, Env, Scope};
use crate::outcome::Outcome;
use crate::unwind::contain;

/// The budgets and the callbacks of one place in a program.
pub(crate) struct Till {
    env: Arc<Env>,
    /// Those of the run and of the runs around it.
    purses: Vec<Arc<Purse>>,
    /// The prompt, tool or hook whose run is to count the cost, if no fact will.
    scope: Option<Arc<Scope>>,
}

/// What is set aside for a request in each budget.
pub(crate) struct Reservations {
    each: Vec<Box<dyn Reservation>>,
    /// How the run ends if the reply is cut, since a budget has lowered `max_tokens`.
    pub(crate) lowered_by: Option<Outcome>,
}

impl Till {
    pub(crate) fn of_run(control: &Control) -> Self {
        Self { env: control.env.clone(), purses: control.purses().cloned().collect(), scope: None }
    }

    pub(crate) fn of_context(env: &Arc<Env>, scope: Option<&Arc<Scope>>) -> Self {
        let purses = scope.into_iter().flat_map(|scope| scope.control.purses()).cloned().collect();
        Self { env: env.clone(), purses, scope: scope.cloned() }
    }

    /// It waits for one budget at a time and holds nothing meanwhile, so no two wait for each other.
    pub(crate) async fn reserve_all(&self, quote: &mut Quote) -> Result<Reservations> {
        let count = self.purses.len() + self.env.budgets.len();
        let mut awaited = 0;
        'again: loop {
            let mut all = Reservations { each: Vec::new(), lowered_by: None };
            if quote.most() == Usd::ZERO {
                return Ok(all);
            }
            let mut lowered = quote.clone();
            for index in (awaited..count).chain(0..awaited) {
                let (verdict, reservation) =
                    self.reserve_in(index, &lowered, index == awaited).await?;
                match verdict {
                    Verdict::Granted(granted) => {
                        if granted.most() < lowered.most() {
                            all.lowered_by = Some(self.shortfall(index, quote).outcome());
                        }
                        lowered = granted;
                        all.each.push(reservation);
                    }
                    Verdict::Busy => {
                        awaited = index;
                        continue 'again;
                    }
                    Verdict::Spent => {
                        all.stored().await;
                        let shortfall = self.shortfall(index, quote);
                        let error = Error::new(
                            ErrorKind::CostLimit,
                            "nothing was sent: a budget has run out",
                        );
                        return Err(error.with_source(shortfall));
                    }
                }
            }
            *quote = lowered;
            return Ok(all);
        }
    }

    /// The purses come first, and then the named budgets.
    async fn reserve_in(
        &self,
        index: usize,
        quote: &Quote,
        waits: bool,
    ) -> Result<(Verdict, Box<dyn Reservation>)> {
        if let Some(purse) = self.purses.get(index) {
            let (verdict, share) = purse.reserve(quote, waits).await;
            return Ok((verdict, Box::new(share)));
        }
        let (verdict, slip) =
            self.env.budgets[index - self.purses.len()].reserve(quote, waits).await?;
        Ok((verdict, Box::new(slip)))
    }

    fn shortfall(&self, index: usize, quote: &Quote) -> Shortfall {
        let named = index.checked_sub(self.purses.len()).map(|index| &self.env.budgets[index]);
        Shortfall { budget: named.map(|budget| budget.name().to_owned()), needed: quote.least() }
    }
}

impl Payer for Till {
    fn pay(&self, charge: &Charge<'_>) {
        self.scope.iter().for_each(|scope| scope.count_charge(charge.cost()));
        for callback in &self.env.on_charge {
            // This may run while a request is dropped, where a panic could end the process.
            if contain(|| callback(charge)).is_err() {
                tracing::warn!("a callback of `on_charge` panicked");
            }
        }
    }

    fn is_limited(&self) -> bool {
        !self.purses.is_empty() || !self.env.budgets.is_empty()
    }

    fn reserve<'a>(&'a self, quote: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>> {
        Box::pin(async { Ok(Box::new(self.reserve_all(quote).await?) as _) })
    }

    fn conversation_id(&self) -> Option<&str> {
        self.env.stored_session().map(|(_, session)| session.id())
    }
}

/// So that a tool has a payer for its embeddings without one being made for each call.
impl Payer for Scope {
    fn pay(&self, charge: &Charge<'_>) {
        self.count_charge(charge.cost());
        Till::of_run(&self.control).pay(charge);
    }

    fn is_limited(&self) -> bool {
        Till::of_run(&self.control).is_limited()
    }

    fn reserve<'a>(&'a self, quote: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>> {
        Box::pin(async { Till::of_run(&self.control).reserve(quote).await })
    }

    fn conversation_id(&self) -> Option<&str> {
        self.control.env.stored_session().map(|(_, session)| session.id())
    }
}

impl Reservation for Reservations {
    fn settle(&mut self, cost: Usd) {
        self.each.iter_mut().for_each(|reservation| reservation.settle(cost));
    }

    fn stored(&mut self) -> BoxFuture<'_, ()> {
        let each: Vec<_> = self.each.iter_mut().map(|reservation| reservation.stored()).collect();
        Box::pin(async {
            for stored in each {
                stored.await;
            }
        })
    }
}

/// The cause of an error of kind `CostLimit`.
#[derive(Debug)]
struct Shortfall {
    budget: Option<String>,
    needed: Usd,
}

impl Shortfall {
    fn outcome(&self) -> Outcome {
        Outcome::CostLimit { budget: self.budget.clone(), needed: self.needed }
    }
}

impl fmt::Display for Shortfall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.budget {
            Some(name) => write!(f, "the budget {name:?} has less than {} left", self.needed),
            None => write!(f, "`max_cost` leaves less than {}", self.needed),
        }
    }
}

impl std::error::Error for Shortfall {}

/// How a run ends if `error` comes of a budget that has run out.
pub(crate) fn outcome_of(error: &Error) -> Option<Outcome> {
    let first: &(dyn std::error::Error + 'static) = error;
    let mut causes = std::iter::successors(Some(first), |cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref()).map(Shortfall::outcome)
}
