//! Taking the messages and the stop that were sent to a stored session.

use std::sync::Arc;

use haversack_wire::{History, Message, Result};
use tokio::sync::oneshot;

use super::work::Driver;
use crate::context::Events;
use crate::event::Event;
use crate::input::InputKind;
use crate::journal::{Lease, keys};
use crate::machine::{Effect, Fact};
use crate::sync::{CancelToken, lock};

impl Driver {
    /// Makes it a run that others follow, and that leaves off when its process shuts down. If it ends
    /// with messages waiting, it passes on its lease.
    pub(crate) fn set_spawned(&mut self) -> oneshot::Receiver<Arc<Lease>> {
        self.be_followed();
        let (sender, kept) = oneshot::channel();
        self.next_turn = Some(sender);
        kept
    }

    /// Makes it a run that others follow, and that leaves off for its scheduler.
    pub(crate) fn set_advanced(&mut self, requests: u32, leave: CancelToken) {
        self.be_followed();
        self.conversation.options.leave = Some(leave);
        self.requests_left = Some(requests);
        self.takes_lease_first = true;
        self.salvage.will_be_retried = true;
    }

    /// Counts a request that is about to be made. False if it is to be left to the next worker.
    pub(super) fn may_ask(&mut self) -> bool {
        let Some(left) = self.requests_left else { return true };
        self.requests_left = Some(left.saturating_sub(1));
        left > 0 || !self.can_move()
    }

    pub(super) fn leaves_retries_to_scheduler(&self) -> bool {
        self.requests_left.is_some() && self.can_move()
    }

    /// No other worker would have the turn's `temp:` keys.
    fn can_move(&self) -> bool {
        lock(&self.conversation.snapshot.temp).is_empty()
    }

    /// Points a spawned run at the session as it has been read anew.
    pub(crate) fn follow_anew(&mut self) {
        if self.control.events.followed().is_some() {
            self.be_followed();
        }
    }

    fn be_followed(&mut self) {
        if let Some(cursor) = self.conversation.outlet.cursor() {
            self.conversation.options.leave = Some(cursor.sessions().hub().shutdown.clone());
            self.control.events = Events::followed_through(cursor.clone());
        }
    }

    pub(super) async fn begin_listening(&mut self) -> Result<()> {
        let Some(cursor) = self.conversation.outlet.cursor().cloned() else { return Ok(()) };
        cursor.set_followed(self.control.events.followed().is_some());
        // A loop that the caller writes comes here for each step, and is told of what is sent then.
        let is_step = !self.is_orphaned && matches!(self.input, InputKind::Outputs(_));
        let signals = if is_step { Default::default() } else { cursor.first_signals().await? };
        self.inbox = signals.inbox;

        let ended = self.conversation.state().runs_ended();
        let stop = CancelToken::new();
        let is_open = self.conversation.state().outcome().is_none_or(|it| it.is_waiting());
        let was_queued = self.requests_left.is_some() && !self.inbox.is_empty();
        let is_same_turn = (is_open || was_queued) && !matches!(self.input, InputKind::Messages(_));
        match signals.stop {
            // It was meant for a worker that died. A new message overrules it.
            Some(meant) if meant == ended && is_same_turn => stop.cancel(),
            Some(_) => self.conversation.marks.push((keys::STOP.into(), None)),
            None => {}
        }
        self.conversation.options.stop = Some(stop.clone());
        if signals.stop == Some(ended) {
            self.unheard_stop = Some(stop);
        } else {
            cursor.stop_with(ended, stop);
        }
        Ok(())
    }

    /// Takes the messages that have been sent, if `effect` is a request or a run's first and last.
    /// Says whether there were any.
    pub(super) async fn take_mail_before(&mut self, effect: &Effect) -> Result<bool> {
        let is_idle = matches!(effect, Effect::End(_)) && !self.salvage.has_begun();
        let can_take = self.conversation.batch.is_none() && self.signal().is_none();
        if !can_take
            || !(*effect == Effect::Ask || is_idle)
            || self.conversation.options.is_leaving()
        {
            return Ok(false);
        }
        let Some(cursor) = self.conversation.outlet.cursor().cloned() else { return Ok(false) };
        // A spawned run always looks, so that no request misses a message whose `send` has returned.
        let is_spawned = self.control.events.followed().is_some();
        if self.inbox.is_empty() && (cursor.take_has_mail() || (is_spawned && self.has_reply)) {
            // Those that it has taken are gone from the store by then.
            self.flush().await?;
            self.inbox = cursor.signals().await?.inbox;
        }
        if self.inbox.is_empty() {
            return Ok(false);
        }
        if self.take_mail().await? {
            self.begin()?
        } else {
            self.publish()?
        }
        Ok(true)
    }

    /// Takes the messages that were sent before `given`, which may repeat some of them.
    pub(super) async fn take_mail_beside(&mut self, given: &History) -> Result<()> {
        let is_given = |(_, sent): &mut (String, Message)| {
            sent.id().is_some() && given.iter().any(|message| message.id() == sent.id())
        };
        let repeated = self.inbox.extract_if(.., is_given).map(|(key, _)| (key, None));
        self.conversation.marks.extend(repeated);
        self.take_mail().await.map(drop)
    }

    /// Keeps the session for another turn, if this is a spawned run and messages wait.
    pub(super) async fn keep_lease_for_mail(&mut self) {
        let (Some(next_turn), Some(cursor), Some(lease)) =
            (self.next_turn.take(), self.conversation.outlet.cursor(), &self.lease)
        else {
            return;
        };
        if cursor.signals().await.is_ok_and(|signals| !signals.inbox.is_empty()) {
            cursor.pending_state().forget_commits();
            let _ = next_turn.send(lease.clone());
        }
    }

    /// Ends a turn that came to wait before it heard of a stop. Whoever stops looks for a run after
    /// asking, and this looks after the session is given back, so one of the two ends it.
    pub(super) async fn heed_late_stop(&self) -> Result<()> {
        let Some(cursor) = self.conversation.outlet.cursor() else { return Ok(()) };
        let ended = self.conversation.state().runs_ended();
        if cursor.signals().await?.stop.is_some_and(|meant| meant.saturating_add(1) >= ended) {
            cursor.sessions().stop(cursor.session()).await?;
        }
        Ok(())
    }

    /// Each message leaves the inbox in the commit that stores it, so none is lost or taken twice.
    /// Says whether any has joined the history.
    pub(super) async fn take_mail(&mut self) -> Result<bool> {
        let mut has_joined = false;
        for (key, message) in std::mem::take(&mut self.inbox) {
            let message_id = message.id().map(str::to_owned);
            let is_known =
                message.id().is_some_and(|id| self.conversation.state().knows_message(id));
            if !is_known {
                let screened = self.screen(History::from(vec![message])).await;
                // A hook that fails on it would do so in every later turn.
                let screened = screened.unwrap_or_else(|error| {
                    tracing::warn!(kind = ?error.kind(), "a hook failed on a message that was sent");
                    Err("The message could not be checked.".into())
                });
                has_joined |= screened.is_ok();
                let fact = screened
                    .map_or_else(|reason| Fact::Rejected { message_id, reason }, Fact::Messages);
                let shown = self.conversation.state().shown(&fact).into_iter();
                shown.for_each(|event: Event| self.control.events.emit(|| event));
                self.conversation.note(fact);
            }
            self.conversation.marks.push((key, None));
        }
        Ok(has_joined)
    }
}
