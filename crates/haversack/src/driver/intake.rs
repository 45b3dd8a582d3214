//! Taking what the caller gives: messages and tool outputs.

use haversack_wire::{Error, ErrorKind, History, Message, Result, Role, unique_id};

use super::batch::{Batch, refuse_actions};
use super::work::Driver;
use crate::context::RunStatus;
use crate::hook::UserMessage;
use crate::input::InputKind;
use crate::machine::{Awaited, Fact, OpenCalls};
use crate::outcome::Outcome;
use crate::sync::out_of_line;
use crate::tool::ToolOutput;

impl Driver {
    /// `None` if the run is to go on.
    pub(super) async fn take_input(&mut self) -> Result<Option<Outcome>> {
        self.fail_overdue_calls()?;
        match std::mem::replace(&mut self.input, InputKind::None) {
            InputKind::Messages(messages) => return self.take_messages(messages).await,
            InputKind::Outputs(outputs) => return self.take_outputs(outputs),
            InputKind::Decisions(decisions) => out_of_line(|| self.decide(&decisions)).await?,
            InputKind::None | InputKind::Saved(_) => self.reopen_calls(),
            InputKind::Again => return out_of_line(|| self.take_nothing_new()).await,
        }
        self.runs_open_calls = self.conversation.batch.is_some();
        Ok(None)
    }

    /// Lets the nested runs go on that the turn's ending cut short, unless the user has moved on.
    fn reopen_calls(&mut self) {
        if self.inbox.is_empty() && self.conversation.state().can_reopen() {
            self.conversation.catch_up();
            self.conversation.note(Fact::Reopened);
            self.conversation.open_batch(None, self.control.abort.clone());
        }
    }

    /// A run that has ended stays as it is, unless messages have been sent to it.
    async fn take_nothing_new(&mut self) -> Result<Option<Outcome>> {
        let state = self.conversation.state();
        let ended = state.outcome().filter(|_| state.open().is_none());
        if ended.is_some() && self.take_mail().await? {
            return self.begin().map(|()| None);
        }
        Ok(ended)
    }

    async fn take_messages(&mut self, mut messages: History) -> Result<Option<Outcome>> {
        let state = self.conversation.state();
        // A turn that has ended may have been stopped by the hooks, which must then judge it again.
        let is_open = state.outcome().is_none_or(|outcome| outcome.is_waiting());
        if is_open && state.is_sent_again(&messages, self.is_orphaned) {
            return Ok(None);
        }
        let given = messages.clone();
        // Open calls must not be given up for a message that the hooks make into the same one.
        let is_screened_first = is_open && self.is_orphaned && state.waiting_outcome().is_none();
        if is_screened_first {
            messages = match self.screen_input(messages).await? {
                Ok(same) if self.conversation.state().is_sent_again(&same, true) => {
                    return Ok(None);
                }
                Ok(messages) => messages,
                Err(rejected) => return Ok(Some(rejected)),
            };
        }
        self.leave_last_turn().await?;
        if !is_screened_first {
            messages = match self.screen_input(messages).await? {
                Ok(messages) => messages,
                Err(rejected) => return Ok(Some(rejected)),
            };
        }
        if !self.inbox.is_empty() {
            out_of_line(|| self.take_mail_beside(&messages)).await?;
        }
        if !self.conversation.state().is_sent_again(&messages, false) {
            let is_stored = self.conversation.outlet.cursor().is_some();
            let messages = if is_stored { with_ids(&messages)? } else { messages };
            self.conversation.note(Fact::Messages(messages));
            self.conversation.carry_view(&given);
        }
        self.begin().map(|()| None)
    }

    async fn screen_input(&mut self, messages: History) -> Result<Result<History, Outcome>> {
        if !self.conversation.registry.has_hooks::<UserMessage>() {
            return Ok(Ok(messages));
        }
        let message_id = messages.last().and_then(Message::id).map(str::to_owned);
        Ok(out_of_line(|| self.screen(messages)).await?.map_err(|reason| {
            if self.control.events.followed().is_some() {
                self.conversation.note(Fact::Rejected { message_id, reason: reason.clone() });
            }
            Outcome::Rejected { reason }
        }))
    }

    /// Brings the last turn to where a message can follow. The user has more to say, which overrules
    /// a call that would end the run.
    async fn leave_last_turn(&mut self) -> Result<()> {
        let prompts_ending =
            self.conversation.state().ending().filter(|_| !self.was_ending).cloned();
        if let Some(batch) = self.conversation.batch.clone() {
            self.take_finished_calls(&batch)?;
            if !self.is_ending(&batch) {
                self.conversation.state().open().map_or(Ok(()), refuse_waiting)?;
                if !self.is_orphaned {
                    self.refuse_unanswered()?;
                }
            }
            out_of_line(|| self.settle(true)).await?;
            match out_of_line(|| self.review()).await {
                // The step is replayed from the journal, so its error would fail every later turn.
                Err(error) if self.is_orphaned => {
                    tracing::warn!(kind = ?error.kind(), "an `after_step` hook failed on an earlier turn's step");
                }
                reviewed => reviewed?,
            }
        }
        // A transfer that leads nowhere or fails is overruled too, for the same reason.
        if let Some(agent) = self.conversation.state().transfer().map(str::to_owned) {
            let is_reachable = self.conversation.registry.agent(&agent).is_ok();
            if is_reachable && let Err(error) = out_of_line(|| self.switch_to(&agent)).await {
                tracing::warn!(kind = ?error.kind(), "dropped a handoff that was left from an earlier turn");
            }
            if self.conversation.state().transfer() == Some(&agent) {
                self.conversation.note(Fact::HandoffDropped);
            }
        }
        if self.conversation.state().ending() != prompts_ending.as_ref() {
            self.conversation.note(Fact::Ending(prompts_ending));
        }
        Ok(())
    }

    /// Passes the user's new messages through the hooks. `Err` is why one of them was rejected.
    pub(super) async fn screen(&mut self, messages: History) -> Result<Result<History, String>> {
        if !self.conversation.registry.has_hooks::<UserMessage>() {
            return Ok(Ok(messages));
        }
        // A reply at the very end is a prefill, which does not make history of what it follows.
        let last_asked = messages.iter().rposition(|m| matches!(m.role(), Role::User | Role::Tool));
        let earlier = messages
            .iter()
            .take(last_asked.map_or(0, |at| at + 1))
            .rposition(|m| matches!(m.role(), Role::Assistant | Role::Tool))
            .map_or(0, |at| at + 1);
        let mut accepted = History::new();
        for (index, message) in messages.iter().enumerate() {
            let mut screened = message.clone();
            if index >= earlier && message.role() == Role::User {
                let event = || UserMessage { message: message.clone(), rejection: None };
                // A history that the program keeps itself is there for the hooks to read and trim.
                if !accepted.is_empty() && self.conversation.outlet.cursor().is_none() {
                    self.conversation.note(Fact::Messages(std::mem::take(&mut accepted)));
                }
                self.is_preparing = true;
                let judged = self.notify(RunStatus::Preparing, event).await;
                self.is_preparing = false;
                match judged? {
                    Some(UserMessage { rejection: Some(reason), .. }) => return Ok(Err(reason)),
                    Some(UserMessage { message, .. }) => screened = message,
                    None => {}
                }
            }
            accepted.push(match message.id() {
                Some(id) => screened.with_id(id),
                None => screened,
            });
        }
        Ok(Ok(accepted))
    }

    fn take_outputs(&mut self, outputs: Vec<ToolOutput>) -> Result<Option<Outcome>> {
        let Some(batch) = self.conversation.batch.clone() else {
            let stray = outputs.first().map(|output| Batch::no_such_call(output.call().id()));
            return stray.map_or(Ok(None), Err);
        };
        self.take_finished_calls(&batch)?;
        let is_ending = self.is_ending(&batch);
        if is_ending {
            self.close_calls(&batch);
        }
        let mut facts = Vec::new();
        for given in outputs.into_iter().filter(ToolOutput::is_answer) {
            let index = batch.index_of(given.call().id())?;
            let own = self.output_at(&batch, index)?;
            if !own.is_answer() {
                refuse_actions(&given)?;
            }
            if own.result() != given.result() || own.is_fatal() != given.is_fatal() {
                let output = given.with_recorded(own.recorded().clone());
                facts.push(self.finished_as(index, &output));
                self.outputs.push(output);
            }
        }
        let given = |id: &str| self.outputs.iter().any(|output| output.call().id() == id);
        let waiting = batch.tail.read(|open| open.waiting().iter().any(|it| !given(it.root_id())));
        if waiting && !self.outputs.iter().any(ToolOutput::is_fatal) {
            // What the caller gave must outlast the pause, or the decision would run those tools.
            batch.keep_outputs(&self.outputs);
            batch.tail.note(facts, &[], &self.conversation.outlet)?;
            self.conversation.catch_up();
            return Ok(self.conversation.state().waiting_outcome());
        }
        // They are this branch's alone.
        facts.into_iter().for_each(|fact| self.conversation.note(fact));
        self.fail_if_fatal(&batch)?;
        self.refuse_unanswered().map(|()| None)
    }

    /// Takes in all that has become of the calls, and reports what kept any from running.
    fn take_finished_calls(&mut self, batch: &Batch) -> Result<()> {
        batch.take_failure()?;
        self.executor(batch).close_abandoned();
        self.conversation.catch_up();
        Ok(())
    }

    fn is_ending(&self, batch: &Batch) -> bool {
        batch.is_ending() || self.signal().is_some() || self.conversation.state().ending().is_some()
    }

    fn refuse_unanswered(&self) -> Result<()> {
        let calls = self.conversation.state().open().map(OpenCalls::calls).unwrap_or_default();
        let Some(open) = calls.iter().find(|open| open.needs_closing()) else { return Ok(()) };
        let name = open.call.name();
        let id = open.call.id();
        Err(invalid(format!(
            "the call of `{name}` (id `{id}`) has no result, so nothing was sent; run `execute_tools`, \
             or answer it with `ToolOutput::new`"
        )))
    }
}

/// The messages as a session stores them. One that is invalid would fail every later turn.
fn with_ids(messages: &History) -> Result<History> {
    messages.validate()?;
    let named = |message: &Message| match message.role() {
        Role::User | Role::Assistant if message.id().is_none() => {
            message.clone().with_id(unique_id("msg_"))
        }
        _ => message.clone(),
    };
    Ok(messages.iter().map(named).collect())
}

pub(crate) fn refuse_waiting(open: &OpenCalls) -> Result<()> {
    let waiting = open.waiting();
    let Some(first) = waiting.first() else { return Ok(()) };
    let alike = waiting.iter().filter(|call| call.wait.awaited == first.wait.awaited);
    let names: Vec<_> =
        alike.map(|it| format!("`{}` (id `{}`)", it.shown().name(), it.shown().id())).collect();
    let (what, how) = match first.wait.awaited {
        Awaited::Decision => ("a decision on", "approve"),
        Awaited::Result => ("the result of", "result"),
    };
    Err(invalid(format!(
        "{what} {} is pending; pass `Decision::{how}` or `Decision::deny` before a new message",
        names.join(", ")
    )))
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}
