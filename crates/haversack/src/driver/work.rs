//! The loop.

use std::pin::pin;
use std::sync::Arc;

use haversack_wire::{Cost, Error, Message, Result};
use tokio::sync::oneshot;
use tracing::Instrument;

use super::conversation::Conversation;
use super::execute::Executor;
use super::salvage::Salvage;
use super::step::Step;
use crate::context::{AnyContext, Control, Events, RunStatus};
use crate::event::Event;
use crate::hook::RunEnd;
use crate::input::InputKind;
use crate::journal::{Lease, Outlet};
use crate::machine::{Effect, Fact, OpenCall, Progress, Tally};
use crate::model::Model;
use crate::outcome::Outcome;
use crate::sync::{Abort, CancelToken, out_of_line};
use crate::tool::ToolOutput;
use crate::trace::{self, AgentSpan};

/// A conversation while it is being worked on.
pub(crate) struct Driver {
    pub(crate) ctx: AnyContext,
    pub(crate) conversation: Conversation,
    pub(crate) input: InputKind,
    /// Whether whoever was working on the conversation is gone.
    pub(crate) is_orphaned: bool,
    /// Whether to find out that the session is free before anything else is done.
    pub(crate) takes_lease_first: bool,
    /// Told once the input of a spawned run is stored.
    pub(crate) started: Option<oneshot::Sender<()>>,
    /// The means to stop the run, while the store still holds a stop that was not meant for it.
    pub(super) unheard_stop: Option<CancelToken>,
    /// The messages that were sent to the session, as far as they are known.
    pub(super) inbox: Vec<(String, Message)>,
    pub(super) control: Control,
    /// Before the lease, so that what it keeps when dropped goes with the lease's last commit.
    pub(super) salvage: Salvage,
    pub(crate) lease: Option<Arc<Lease>>,
    /// Where a spawned run passes its lease on to.
    pub(super) next_turn: Option<oneshot::Sender<Arc<Lease>>>,
    /// The open calls are to be run, even in a loop that the caller writes.
    pub(super) runs_open_calls: bool,
    pub(super) has_reply: bool,
    /// Present if a scheduler advances the run, and tries again when it fails.
    pub(super) requests_left: Option<u32>,
    /// An earlier run was asked to end, and did not get to.
    pub(super) was_ending: bool,
    /// Whether hooks are now preparing a message or a reply, rather than looking back on one.
    pub(crate) is_preparing: bool,
    /// The cost of a reply that is with its hooks, which are to see it counted.
    pub(super) arrived: Option<Box<Tally>>,
    /// What the conversation had cost when this work began.
    cost_at_start: Cost,
    /// The outputs that the caller gave, and once the calls are settled those of all of them.
    pub(super) outputs: Vec<ToolOutput>,
    /// The state keys that its prompt and hooks have written since it last published.
    pub(super) written: Vec<String>,
    /// The span of the agent that was handed to last, within that of the run.
    pub(super) handed_to: AgentSpan,
    /// The model whose window was looked up last, and what is known of that.
    pub(super) window: Option<Box<(Model, Option<u64>)>>,
}

impl Driver {
    pub(crate) fn new(
        ctx: AnyContext,
        conversation: Conversation,
        events: Events,
        resumed: Option<Arc<Step>>,
    ) -> Self {
        Self {
            control: Control {
                allowance: conversation.early_allowance(),
                ..conversation.control(&ctx, events, Abort::default())
            },
            cost_at_start: conversation.state().total_cost(),
            was_ending: conversation.state().ending().is_some(),
            is_preparing: false,
            ctx,
            conversation,
            input: InputKind::None,
            is_orphaned: false,
            takes_lease_first: false,
            salvage: Salvage::new(resumed),
            started: None,
            unheard_stop: None,
            inbox: Vec::new(),
            lease: None,
            next_turn: None,
            runs_open_calls: false,
            has_reply: false,
            requests_left: None,
            arrived: None,
            outputs: Vec::new(),
            written: Vec::new(),
            handed_to: AgentSpan::default(),
            window: None,
        }
    }

    /// Works until the caller has tools to run, or the run has an outcome.
    pub(crate) async fn run(mut self: Box<Self>) -> Result<Arc<Step>> {
        let as_child =
            if let Outlet::Child(link) = &self.conversation.outlet { link.work() } else { None };
        let mut whole = self.agent_span();
        let outcome = {
            let span = whole.span();
            // Pinned first, like each large future that is wrapped, so that it is not copied.
            pin!(self.drive()).instrument(span).await
        };
        for span in [&mut self.handed_to, &mut whole] {
            span.end(self.conversation.state(), outcome.as_ref().err());
        }
        let error = match outcome {
            Ok(Some(outcome)) if outcome.is_limit() && self.ctx.scope.is_some() => {
                let message = format!("the nested run ended without an answer: {outcome}");
                Error::new(outcome.error_kind(), message)
            }
            Ok(Some(outcome))
                if outcome.is_waiting()
                    && matches!(self.conversation.outlet, Outlet::Child(_))
                    && let Some(child) = as_child =>
            {
                out_of_line(|| child.suspend()).await
            }
            Ok(outcome) => {
                return Ok(Arc::new(Step::new(self.conversation, outcome, self.has_reply)));
            }
            Err(error) => {
                std::hint::cold_path();
                // To the run's own reader, the error says that the reply was cut.
                let is_own = self.ctx.scope.is_none() && self.control.events.has_reader();
                let events = if is_own { &Events::default() } else { &self.control.events };
                self.salvage.keep_failure(&error, events);
                // The run's own error says more than one of this could.
                let _ = out_of_line(|| self.release()).await;
                error
            }
        };
        Err(self.with_history(error))
    }

    #[cold]
    pub(crate) fn with_history(&mut self, error: Error) -> Error {
        self.conversation.catch_up();
        let unfinished = |open: &OpenCall| match open.has_begun() {
            true => open.closing_result(),
            false => ToolOutput::unfinished(open).result().clone(),
        };
        let state = self.conversation.state();
        error.with_history(state.whole(&state.valid_history(unfinished)))
    }

    async fn drive(&mut self) -> Result<Option<Outcome>> {
        if let Some(cursor) = self.conversation.outlet.cursor() {
            self.lease = Some(out_of_line(|| cursor.lease()).await?);
            out_of_line(|| self.take_session()).await?;
        }
        let outcome = match self.take_input().await? {
            Some(outcome) => Some(outcome),
            None => self.perform_effects().await?,
        };
        self.finish(outcome.as_ref()).await?;
        Ok(outcome)
    }

    async fn take_session(&mut self) -> Result<()> {
        if self.takes_lease_first {
            self.conversation.outlet.flush().await?;
        }
        self.begin_listening().await
    }

    async fn perform_effects(&mut self) -> Result<Option<Outcome>> {
        loop {
            if self.salvage.has_begun()
                && let Some(started) = self.started.take()
            {
                out_of_line(|| self.flush()).await?;
                let _ = started.send(());
            }
            let effect = self.next();
            if self.conversation.outlet.cursor().is_some()
                && out_of_line(|| self.take_mail_before(&effect)).await?
            {
                continue;
            }
            match effect {
                Effect::End(outcome) => return Ok(Some(outcome)),
                Effect::HandBack => return Ok(None),
                _ if !self.salvage.has_begun() => self.begin()?,
                Effect::Ask | Effect::RunCalls if self.conversation.options.is_leaving() => {
                    return Ok(None);
                }
                Effect::Ask if !self.may_ask() => return Ok(None),
                Effect::Ask => {
                    let span = self.handed_to.span();
                    pin!(self.ask()).instrument(span).await?;
                }
                Effect::RunCalls => self.run_calls().await?,
                Effect::Settle => self.settle(false).await?,
                Effect::Review => {
                    out_of_line(|| self.review()).await?;
                    // What the hooks wrote belongs to this step, and is not to be rewound with the next.
                    if !self.written.is_empty() {
                        self.publish()?;
                    }
                }
                Effect::HandOff(agent) => out_of_line(|| self.hand_off(agent)).await?,
                Effect::CheckAnswer => out_of_line(|| self.check_answer()).await?,
                Effect::Nudge(nudge) => self.conversation.note(Fact::Nudged(nudge)),
            }
        }
    }

    /// What is due, now that the state knows of signals and of what has happened to its calls.
    pub(super) fn next(&mut self) -> Effect {
        self.conversation.catch_up();
        let signal = self.signal();
        if signal.is_some() && signal.as_ref() != self.conversation.state().ending() {
            self.conversation.note(Fact::Ending(signal));
        }
        // A call that fails the run does so when it is settled.
        if self.conversation.batch.as_ref().is_some_and(|batch| batch.has_fatal_output()) {
            return Effect::Settle;
        }
        self.conversation.next(self.conversation.options.runs_tools || self.runs_open_calls)
    }

    /// An abort or a cancel, which overrule any other ending.
    pub(super) fn signal(&self) -> Option<Outcome> {
        let of_batch = self.conversation.batch.as_ref().map(|batch| &batch.abort);
        if of_batch.into_iter().chain([&self.control.abort]).any(|abort| abort.is_raised()) {
            return Some(Outcome::Aborted);
        }
        self.conversation.is_cancelled().then_some(Outcome::Cancelled)
    }

    /// From here on, the run leaves a trace however it ends.
    pub(super) fn begin(&mut self) -> Result<()> {
        let state = self.conversation.state();
        let is_limited = self.conversation.is_limited();
        let is_empty = state.history().is_empty();
        let goes_on = *state.progress() != Progress::NotBegun;
        // Followers learn from it that what a dead worker had written of a reply is void.
        let takes_over = self.is_orphaned && !self.salvage.has_begun();
        if !state.is_under_way() || takes_over || (is_limited && state.spent().is_none()) {
            self.conversation.note(Fact::Began { is_limited });
        }
        if let Some(cost) = self.conversation.state().cost_before_turn_since(&self.cost_at_start) {
            self.conversation.note(Fact::Prepaid(cost));
        }
        if let Some(here) = trace::follow(self.conversation.state().trace(), goes_on) {
            self.conversation.note(Fact::Traced(here.into()));
        }
        self.control.allowance = self.conversation.allowance();
        self.salvage.begin();
        // A request without messages is an error, which is not to make a session.
        if is_empty { Ok(()) } else { self.publish() }
    }

    /// Passes the facts so far on. Whatever happens from here on, they stand.
    pub(super) fn publish(&mut self) -> Result<()> {
        let written = std::mem::take(&mut self.written);
        let keys = match &self.conversation.outlet {
            Outlet::Nowhere => return Ok(()),
            Outlet::Session(cursor) => cursor.pending_state().keys(),
            _ => written,
        };
        self.conversation.publish(&keys)?;
        self.conversation.seal();
        self.salvage.stand_at(&self.conversation);
        Ok(())
    }

    /// Waits until all that was published is stored.
    pub(super) async fn flush(&mut self) -> Result<()> {
        self.conversation.outlet.flush().await?;
        if let (Some(cursor), Some(stop)) =
            (self.conversation.outlet.cursor(), self.unheard_stop.take())
        {
            cursor.stop_with(self.conversation.state().runs_ended(), stop);
        }
        self.check_clashes()
    }

    fn check_clashes(&self) -> Result<()> {
        self.conversation.outlet.cursor().map_or(Ok(()), |it| it.pending_state().check_clashes())
    }

    async fn run_calls(&mut self) -> Result<()> {
        let Some(batch) = &self.conversation.batch else { return Ok(()) };
        let control = Control { abort: batch.abort.clone(), ..self.control.clone() };
        let Self { conversation, ctx, .. } = &*self;
        let outlet = &conversation.outlet;
        let executor = Executor { conversation, ctx, control: &control, batch, outlet };
        pin!(executor.run(None)).instrument(self.handed_to.span()).await
    }

    /// Ends the run with `outcome`, or without one leaves it to the caller.
    async fn finish(&mut self, outcome: Option<&Outcome>) -> Result<()> {
        if let Some(outcome) = outcome {
            self.announce_results();
            let state = self.conversation.state();
            let is_news = state.is_under_way() || state.outcome().as_ref() != Some(outcome);
            // A rejected message is no part of the conversation.
            if is_news && !matches!(outcome, Outcome::Rejected { .. }) {
                self.conversation.note(Fact::Ended(outcome.clone()));
            }
            if self.conversation.registry.has_hooks::<RunEnd>() {
                out_of_line(|| self.show_end_to_hooks(outcome)).await?;
            }
            if self.conversation.state().ending().is_some() {
                self.conversation.note(Fact::Ending(None));
            }
        }
        self.publish()?;
        self.salvage.end();
        if self.next_turn.is_some() && outcome.is_some_and(|outcome| !outcome.is_waiting()) {
            out_of_line(|| self.keep_lease_for_mail()).await;
        }
        self.release().await?;
        self.check_clashes()?;
        self.salvage.disarm();
        if outcome.is_some_and(Outcome::is_waiting) {
            out_of_line(|| self.heed_late_stop()).await?;
        }
        outcome.inspect(|&it| self.control.events.emit(|| Event::Outcome { outcome: it.clone() }));
        Ok(())
    }

    async fn show_end_to_hooks(&mut self, outcome: &Outcome) -> Result<()> {
        // What is stored by now survives a hook that fails.
        self.publish()?;
        self.flush().await?;
        self.salvage.end();
        self.notify(RunStatus::Ended, || RunEnd { outcome: outcome.clone() }).await.map(drop)
    }

    async fn release(&mut self) -> Result<()> {
        match self.lease.take() {
            Some(lease) => out_of_line(|| lease.release()).await,
            None if self.conversation.outlet.cursor().is_some() => Ok(()),
            None => self.conversation.outlet.flush().await,
        }
    }
}
