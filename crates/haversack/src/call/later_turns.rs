//! Giving turns to the messages that were sent while a spawned run was ending.
//!
//! A sender looks for a run after it has left its message, and a run looks for messages after it has
//! given the session back. So at least one of them finds the other.

use std::sync::Arc;

use haversack_wire::{ErrorKind, Result};
use tokio::sync::oneshot;

use super::opening::Purpose;
use super::plan::{Plan, Source};
use crate::context::{AnyContext, Events};
use crate::driver::{Conversation, Driver, Step};
use crate::input::{Input, InputKind};
use crate::journal::Lease;

pub(super) struct LaterTurns {
    ctx: AnyContext,
    /// Has the first run's agents and options, for a turn that follows a failure.
    first: Conversation,
    /// The lease of a run that found messages as it ended, so that followers see no gap.
    kept: oneshot::Receiver<Arc<Lease>>,
}

impl LaterTurns {
    /// Makes `driver` that of a spawned run.
    pub(super) fn after(driver: &mut Driver) -> Self {
        let first = driver.conversation.clone();
        Self { ctx: driver.ctx.clone(), first, kept: driver.set_spawned() }
    }

    pub(super) async fn take(mut self, mut ending: Result<Arc<Step>>) -> Result<()> {
        let mut tried = None;
        loop {
            let lease = self.kept.try_recv().ok();
            let Some(last) = self.step_after(ending).await? else { return Ok(()) };
            let Some(cursor) = last.conversation.outlet.cursor() else { return Ok(()) };
            let oldest = cursor.signals().await?.inbox.into_iter().next().map(|(key, _)| key);
            // A turn that failed before it took its message would do so again.
            if oldest.is_none()
                || oldest == tried
                || cursor.sessions().hub().shutdown.is_cancelled()
            {
                return match lease {
                    Some(lease) => lease.release().await,
                    None => Ok(()),
                };
            }
            tried = oldest;
            let mut plan =
                Plan::new(self.ctx.clone(), Source::Given(Input(InputKind::Again)), None);
            plan.from = Some(last);
            let mut opened = Box::pin(Box::new(plan).open(Events::default(), Purpose::Run)).await?;
            opened.driver.conversation.snapshot.temp = Arc::default();
            opened.driver.lease = lease;
            self.kept = opened.driver.set_spawned();
            ending = Box::pin(opened.work(Events::default(), None)).await;
        }
    }

    /// From where a new turn would begin, if one can.
    async fn step_after(&self, ending: Result<Arc<Step>>) -> Result<Option<Arc<Step>>> {
        let error = match ending {
            Ok(last) => {
                let is_over = last.outcome.as_ref().is_some_and(|outcome| !outcome.is_waiting());
                return Ok(is_over.then_some(last));
            }
            // Another run has the session, and so the messages.
            Err(error) if error.kind() == ErrorKind::Conflict => return Ok(None),
            Err(error) if error.kind() == ErrorKind::Store => return Err(error),
            Err(error) => error,
        };
        tracing::warn!(kind = ?error.kind(), "a spawned run failed");
        let mut conversation = self.first.clone();
        let is_held = conversation.load(&self.ctx).await?;
        let is_free = !is_held && conversation.state().waiting_outcome().is_none();
        Ok(is_free.then(|| Arc::new(Step::restored(conversation))))
    }
}
