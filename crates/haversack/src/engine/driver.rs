//! The loop.

use std::sync::Arc;

use haversack_wire::{FinishReason, Message, Reply, Result, Str};
use tracing::Instrument;

use super::batch::Batch;
use super::conversation::{Conversation, Step};
use super::execute::Executor;
use crate::context::{Action, AnyContext, Control, RunStatus, Scope};
use crate::event::Event;
use crate::hook::{AfterStep, AnyHook, HookEvent, RunEnd};
use crate::input::InputKind;
use crate::journal::Lease;
use crate::outcome::Outcome;
use crate::tool::ToolOutput;
use crate::trace::AgentSpan;

/// How often a provider may pause one reply before its text so far is taken for the answer.
const MAX_PAUSES: u32 = 16;

/// A conversation while the engine is working on it.
pub(crate) struct Driver {
    pub(super) ctx: AnyContext,
    pub(super) conversation: Conversation,
    pub(super) control: Control,
    pub(super) lease: Option<Arc<Lease>>,
    /// The calls of the last message, while they have no results in the history.
    pub(super) batch: Option<Arc<Batch>>,
    /// Whether `batch` was left behind by a run that is gone.
    pub(super) is_restored: bool,
    pub(super) input: InputKind,
    pub(super) reply: Option<Reply>,
    /// The span of the agent that was handed to last, within that of the run.
    pub(super) handed_to: AgentSpan,
}

impl Driver {
    /// Works until the caller has tools to run, or the run has an outcome.
    pub(crate) async fn run(mut self) -> Result<Step> {
        let mut whole = self.agent_span();
        let outcome = self.drive().instrument(whole.span()).await;
        for span in [&mut self.handed_to, &mut whole] {
            span.end(self.conversation.snapshot.usage, outcome.as_ref().err());
        }
        if let Some(lease) = self.lease.take() {
            lease.release().await;
        }
        match outcome {
            Ok(outcome) => Ok(self.into_step(outcome)),
            Err(error) => Err(error.with_history(self.valid_history())),
        }
    }

    async fn drive(&mut self) -> Result<Option<Outcome>> {
        // Boxed, like each rare path, to keep the future of a waiting conversation small.
        let outcome = match Box::pin(self.take_input()).await? {
            Some(outcome) => outcome,
            None => match self.converse().await? {
                Some(outcome) => outcome,
                None => return Ok(None),
            },
        };
        // What is stored by now survives a hook that fails.
        self.store_step(Some(&outcome)).await?;
        self.notify(RunStatus::Ended, || RunEnd { outcome: outcome.clone() }).await?;
        self.store_step(Some(&outcome)).await?;
        self.control.emit(|| Event::Outcome { outcome: outcome.clone() });
        Ok(Some(outcome))
    }

    async fn converse(&mut self) -> Result<Option<Outcome>> {
        let (mut pauses, mut retries) = (0, 0);
        loop {
            if let Some(outcome) = self.follow_flow().await? {
                return Ok(Some(outcome));
            }
            let span = self.handed_to.span();
            let Some(reply) = self.ask().instrument(span).await? else { continue };

            if self.batch.is_some() {
                if self.ending().is_none() {
                    self.store_step(None).await?;
                    if !self.conversation.runs_tools {
                        return Ok(None);
                    }
                    Box::pin(self.run_tools()).await;
                }
                if let Some(outcome) = Box::pin(self.settle(&[], false)).await? {
                    return Ok(Some(outcome));
                }
                continue;
            }

            self.after_step(Vec::new).await?;
            if self.ending().is_some() || self.conversation.snapshot.flow.transfer.is_some() {
                continue;
            }
            if self.conversation.snapshot.is_reply_paused && pauses < MAX_PAUSES {
                pauses += 1;
            } else if let Some(why) =
                self.objection(&reply).filter(|_| retries < self.conversation.format.retries)
            {
                retries += 1;
                self.conversation.snapshot.history.push(Message::nudge(format!(
                    "Your answer is not valid: {why}\nAnswer again, in the required format."
                )));
            } else {
                return Ok(Some(Outcome::Finished));
            }
        }
    }

    /// Carries out a handoff that is due, and says whether the run is to end.
    async fn follow_flow(&mut self) -> Result<Option<Outcome>> {
        if let Some(agent) = self.conversation.snapshot.flow.transfer.take() {
            Box::pin(self.hand_off(agent)).await?;
        }
        Ok(self.ending())
    }

    pub(super) fn ending(&self) -> Option<Outcome> {
        if self.control.abort.is_cancelled() {
            Some(Outcome::Aborted)
        } else if self.conversation.is_cancelled() {
            Some(Outcome::Cancelled)
        } else {
            self.conversation.snapshot.flow.end.clone()
        }
    }

    /// Why the answer does not fit the format, if asking again might help.
    fn objection(&self, reply: &Reply) -> Option<String> {
        let check = self.conversation.format.check.as_ref()?;
        let is_complete =
            !matches!(reply.finish_reason, FinishReason::MaxTokens | FinishReason::Refusal);
        check(&self.text_of(reply), &self.conversation.limits(&self.ctx))
            .err()
            .filter(|_| is_complete)
    }

    fn text_of(&self, reply: &Reply) -> Str {
        let earlier = &self.conversation.snapshot.earlier_pieces;
        // Text before a tool call is no part of an answer.
        if earlier.is_empty() || reply.message.tool_calls().next().is_some() {
            return reply.message.text();
        }
        let pieces = earlier.iter().chain([&reply.message]);
        pieces.map(|piece| piece.text().to_string()).collect::<String>().into()
    }

    pub(super) async fn run_tools(&self) {
        let Some(batch) = self.batch.as_ref().filter(|_| self.ending().is_none()) else { return };
        let control = Control { abort: batch.abort.clone(), ..self.control.clone() };
        let (conversation, ctx, lease) = (&self.conversation, &self.ctx, self.lease.as_deref());
        Executor { conversation, ctx, control: &control, batch, lease }
            .run(0..batch.calls.len())
            .instrument(self.handed_to.span())
            .await;
    }

    pub(super) async fn after_step(
        &mut self,
        outputs: impl FnOnce() -> Vec<ToolOutput>,
    ) -> Result<()> {
        self.notify(RunStatus::Preparing, || AfterStep { outputs: outputs() }).await.map(drop)
    }

    /// Shows an event to its hooks, if it has any, and gives it back as they left it.
    pub(super) async fn notify<E: HookEvent>(
        &mut self,
        status: RunStatus,
        event: impl FnOnce() -> E,
    ) -> Result<Option<E>> {
        let hooks = self.conversation.hooks::<E>();
        if hooks.is_empty() {
            return Ok(None);
        }
        let mut event = Box::new(event());
        for hook in &hooks {
            Box::pin(self.run_hook(hook, status, &mut *event)).await?;
        }
        Ok(Some(*event))
    }

    pub(super) async fn run_hook<E: HookEvent>(
        &mut self,
        hook: &AnyHook,
        status: RunStatus,
        event: &mut E,
    ) -> Result<Vec<Action>> {
        let scope = self.scope(status);
        hook.run(&self.ctx, &scope, event).await?;
        Ok(self.absorb(&scope))
    }

    /// The scope for a prompt, instructions or a hook.
    pub(super) fn scope(&self, status: RunStatus) -> Arc<Scope> {
        Scope::new(self.conversation.snapshot.clone(), status, None, self.control.clone())
    }

    /// Applies what was asked for in `scope`, and gives it back.
    pub(super) fn absorb(&mut self, scope: &Scope) -> Vec<Action> {
        let (recorded, snapshot) = (scope.close(), &mut self.conversation.snapshot);
        snapshot.usage += recorded.usage;
        recorded.actions.iter().for_each(|action| snapshot.apply(action, None));
        recorded.actions
    }

    pub(super) async fn store_step(&mut self, outcome: Option<&Outcome>) -> Result<()> {
        let Conversation { cursor: Some(cursor), snapshot, first, budget, .. } =
            &mut self.conversation
        else {
            return Ok(());
        };
        // The journal shows an answer or a pause as it is, and a rejected message is no part of it.
        let outcome = outcome.filter(|outcome| {
            !matches!(
                outcome,
                Outcome::Finished | Outcome::AwaitingApproval { .. } | Outcome::Rejected { .. }
            )
        });
        let first = first.agent.as_deref();
        let spent = self.batch.as_ref().and(budget.as_ref()).map(|budget| budget.spent());
        match &self.lease {
            Some(lease) if cursor.is_behind(snapshot, first, outcome, spent) => {
                let withheld = self.batch.as_deref().map(Batch::withheld).unwrap_or_default();
                Box::pin(cursor.append_step(lease, snapshot, first, withheld, outcome, spent)).await
            }
            _ => Ok(()),
        }
    }

    /// The history with a result for every call, to go with an error.
    fn valid_history(&self) -> haversack_wire::History {
        let mut history = self.conversation.snapshot.history.clone();
        if let Some(batch) = &self.batch {
            history.push(Message::tool_results(
                batch.outputs().iter().map(|output| output.result().clone()),
            ));
        }
        history
    }

    pub(super) fn into_step(mut self, outcome: Option<Outcome>) -> Step {
        let last_said = || self.conversation.snapshot.last_reply().cloned().map(Reply::new);
        let reply = self
            .reply
            .clone()
            .or_else(|| last_said().filter(|_| matches!(outcome, None | Some(Outcome::Finished))));
        let text = match (&outcome, &reply) {
            (Some(Outcome::Answered { result }), _) => result.text(),
            // Text before a tool call is not an answer.
            (Some(_), Some(reply)) if reply.message.tool_calls().next().is_some() => Str::default(),
            (_, Some(reply)) => self.text_of(reply),
            (_, None) => Str::default(),
        };
        if outcome.is_some() {
            self.conversation.snapshot.flow.end = None;
        }
        Step {
            conversation: self.conversation,
            reply,
            text,
            batch: self.batch,
            outcome,
            is_restored: false,
        }
    }
}
