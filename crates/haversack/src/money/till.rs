//! Drawing one request from all the budgets that it is under.

use std::fmt;
use std::iter::successors;
use std::sync::{Arc, Weak};
use std::time::Duration;

use haversack_wire::runtime::{Payer, Quote, Reservation};
use haversack_wire::{BoxFuture, Charge, Error, ErrorKind, Result, Usd, unique_id};

use super::purse::Purse;
use super::{Budget, OnCharge};
use crate::context::{Control, Env, Scope};
use crate::outcome::Outcome;
use crate::store::SessionId;
use crate::unwind::contain;

/// For how long a request holds its part of one named budget while it waits for another.
const LONGEST_HOLD: Duration = Duration::from_secs(120);

/// The budgets and the callbacks of one place in a program.
///
/// That of a run holds no `Env`, nor a scope that does: a model in there may keep its requests, and
/// each of those keeps its till.
pub(crate) struct Till {
    budgets: Vec<Budget>,
    on_charge: Vec<OnCharge>,
    session: Option<SessionId>,
    /// Those of the run and of the runs around it.
    purses: Vec<Arc<Purse>>,
    /// The prompt, tool or hook whose run is to count the cost, if no fact will.
    scope: Option<Arc<Scope>>,
    /// Those that have bound this context to another session, whose facts they do not get.
    outer_scopes: Vec<Weak<Scope>>,
}

/// What is set aside for a request in each budget.
#[derive(Default)]
pub(crate) struct Reservations {
    each: Vec<Box<dyn Reservation>>,
    /// The budget that has lowered `max_tokens`, and so ends the run if the reply is cut.
    pub(crate) lowered_by: Option<Shortfall>,
}

impl Till {
    pub(crate) fn of_run(control: &Control) -> Self {
        Self::new(&control.env, Some(control), None)
    }

    pub(crate) fn of_context(env: &Arc<Env>, scope: Option<&Arc<Scope>>) -> Self {
        Self::new(env, scope.map(|scope| &scope.control), scope.cloned())
    }

    fn new(env: &Env, control: Option<&Control>, scope: Option<Arc<Scope>>) -> Self {
        let outer = |env: &Env| env.outer_scope.as_ref()?.upgrade().filter(|it| !it.is_closed());
        let mut purses = Vec::new();
        let mut outer_scopes = Vec::new();
        let mut draw_on =
            |control: &Control| control.purses().for_each(|it| purses.push(it.clone()));
        control.inspect(|control| draw_on(control));
        for scope in successors(outer(env), |it| outer(&it.control.env)) {
            draw_on(&scope.control);
            outer_scopes.push(Arc::downgrade(&scope));
        }
        Self {
            budgets: env.budgets.clone(),
            on_charge: env.on_charge.clone(),
            session: env.stored_session().map(|(_, session)| session.clone()),
            purses,
            scope,
            outer_scopes,
        }
    }

    pub(crate) async fn reserve_all(&self, quote: &mut Quote) -> Result<Reservations> {
        loop {
            if let Some(all) = self.reserve_in_order(quote).await? {
                return Ok(all);
            }
        }
    }

    /// All requests take their budgets in one order, so that none waits for one that waits for it:
    /// the purses from the innermost, and then the named ones from the smallest. `None` if it has
    /// given up what it held, since processes that disagree on a limit may disagree on that order.
    async fn reserve_in_order(&self, quote: &mut Quote) -> Result<Option<Reservations>> {
        let mut all = Reservations::default();
        if quote.most() == Usd::ZERO {
            return Ok(Some(all));
        }
        let mut lowered = quote.clone();
        for purse in &self.purses {
            let granted = purse.reserve(&lowered).await;
            all.add(granted, &mut lowered, None).await?;
        }
        // One for all, since two handles on a store may lead to the same ledger.
        let id = unique_id("");
        for (index, budget) in self.budgets.iter().enumerate() {
            let patience = if index == 0 { Duration::MAX } else { LONGEST_HOLD };
            let reserving = budget.reserve(&id, &lowered);
            let Ok(granted) = tokio::time::timeout(patience, reserving).await else {
                return Ok(None);
            };
            all.add(granted?, &mut lowered, Some(budget.name())).await?;
        }
        *quote = lowered;
        Ok(Some(all))
    }
}

impl Reservations {
    /// Takes what `budget` has `granted` of `quote`, which is nothing if it is spent.
    async fn add(
        &mut self,
        granted: Option<(Quote, impl Reservation + 'static)>,
        quote: &mut Quote,
        budget: Option<&str>,
    ) -> Result<()> {
        let needed = quote.least();
        let shortfall = || Shortfall { budget: budget.map(str::to_owned), needed };
        let Some((granted, reservation)) = granted else {
            self.stored().await;
            let error = Error::new(ErrorKind::CostLimit, "nothing was sent: a budget has run out");
            return Err(error.with_source(shortfall()));
        };
        if granted.most() < quote.most() {
            self.lowered_by = Some(shortfall());
        }
        *quote = granted;
        self.each.push(Box::new(reservation));
        Ok(())
    }
}

impl Payer for Till {
    fn pay(&self, charge: &Charge<'_>) {
        let outer = self.outer_scopes.iter().filter_map(Weak::upgrade);
        self.scope.iter().cloned().chain(outer).for_each(|it| it.count_charge(charge.cost()));
        for callback in &self.on_charge {
            // This may run while a request is dropped, where a panic could end the process.
            if contain(|| callback(charge)).is_err() {
                tracing::warn!("a callback of `on_charge` panicked");
            }
        }
    }

    fn is_limited(&self) -> bool {
        !self.purses.is_empty() || !self.budgets.is_empty()
    }

    fn reserve<'a>(&'a self, quote: &'a mut Quote) -> BoxFuture<'a, Result<Box<dyn Reservation>>> {
        Box::pin(async { Ok(Box::new(self.reserve_all(quote).await?) as _) })
    }

    fn conversation_id(&self) -> Option<&str> {
        self.session.as_ref().map(SessionId::id)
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
pub(crate) struct Shortfall {
    budget: Option<String>,
    needed: Usd,
}

impl Shortfall {
    pub(crate) fn outcome(&self) -> Outcome {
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
    let mut causes = successors(Some(first), |cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref()).map(Shortfall::outcome)
}
