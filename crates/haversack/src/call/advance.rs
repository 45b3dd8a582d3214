//! Taking a submitted turn a few steps further.

use haversack_wire::{Error, ErrorKind, Result};

use super::opening::Purpose;
use super::plan::Plan;
use crate::context::Events;
use crate::journal::{Signals, keys};
use crate::remote::{Advanced, SessionStatus, Standing};
use crate::sync::CancelToken;

impl Plan<'_> {
    pub(crate) async fn advance(self, requests: u32, leave: &CancelToken) -> Result<Advanced> {
        let ctx = self.ctx.clone();
        let is_nested = ctx.scope.is_some() || ctx.env.is_in_stage;
        let Some((sessions, id)) = ctx.env.stored_session().filter(|_| !is_nested) else {
            let message = "only a stored session can be advanced; use `Context::with_session`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        };
        let Standing { loaded, signals, status } = sessions.standing(id).await?;
        if loaded.is_held() {
            return Ok(Advanced::Held);
        }
        drop(loaded);
        // The mark can be lost to a worker that takes it off as work comes. What has none of these
        // is a loop that its caller writes.
        let is_own = signals.submitted.is_some()
            || signals.is_open
            || !signals.inbox.is_empty()
            || status != SessionStatus::Interrupted;
        if !(is_own && status.is_due()) {
            return sessions.rest(id, &signals).await;
        }
        if signals.submitted.is_none() {
            sessions.mark_submitted(id, true).await?;
        }

        let mut driver =
            Box::pin(Box::new(self).open(Events::default(), Purpose::Run)).await?.driver;
        driver.set_advanced(requests.max(1), leave.clone());
        if Box::pin(driver.run()).await?.outcome.is_none() {
            return Ok(Advanced::More);
        }
        let signals = Signals::read(sessions, id, keys::DRAFT).await?;
        if signals.inbox.is_empty() {
            sessions.rest(id, &signals).await
        } else {
            Ok(Advanced::More)
        }
    }
}
