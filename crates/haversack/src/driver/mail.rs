//! Taking the messages and the stop that were sent to a stored session.

use haversack_wire::{History, Result};

use super::work::Driver;
use crate::context::Events;
use crate::event::Event;
use crate::input::InputKind;
use crate::journal::keys;
use crate::machine::{Effect, Fact};
use crate::sync::CancelToken;

impl Driver {
    /// Makes it a run that others follow, and that leaves off when its process shuts down.
    pub(crate) fn set_spawned(&mut self) {
        if let Some(cursor) = self.conversation.outlet.cursor() {
            self.conversation.options.leave = Some(cursor.sessions().hub().shutdown.clone());
            self.control.events = Events::followed_through(cursor.clone());
        }
    }

    /// The same again, once the session has been read anew.
    pub(crate) fn follow_anew(&mut self) {
        if self.control.events.followed().is_some() {
            self.set_spawned();
        }
    }

    pub(super) async fn begin_listening(&mut self) -> Result<()> {
        let Some(cursor) = self.conversation.outlet.cursor().cloned() else { return Ok(()) };
        cursor.set_followed(self.control.events.followed().is_some());
        // A loop that the caller writes comes here for each step, and is told of what is sent then.
        let is_step = !self.is_orphaned && matches!(self.input, InputKind::Outputs(_));
        let signals = if is_step { Default::default() } else { cursor.first_signals().await? };
        self.inbox = signals.inbox;

        let (ended, stop) = (self.conversation.state().runs_ended(), CancelToken::new());
        match signals.stop {
            // It was meant for a worker that died. A new message overrules it.
            Some(meant) if meant == ended && !matches!(self.input, InputKind::Messages(_)) => {
                stop.cancel()
            }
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
