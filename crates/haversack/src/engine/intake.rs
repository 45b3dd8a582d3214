//! Taking what the caller gives into the history: messages, tool outputs and decisions.

use std::sync::atomic::Ordering;

use haversack_wire::{Error, ErrorKind, History, Message, Result, Role, ToolResult};

use super::batch::{Batch, SlotState, refuse_actions};
use super::driver::Driver;
use super::handoff::find_agent;
use crate::context::{Action, Control, RunStatus, Snapshot};
use crate::hook::UserMessage;
use crate::input::{Decision, InputKind};
use crate::journal::Entry;
use crate::outcome::Outcome;
use crate::sync::lock;
use crate::tool::{ToolOutput, ToolStatus};

impl Driver {
    /// `None` if the model is to be asked next.
    pub(super) async fn take_input(&mut self) -> Result<Option<Outcome>> {
        let outcome = match std::mem::replace(&mut self.input, InputKind::None) {
            InputKind::Messages(messages) => return self.take_messages(messages).await,
            InputKind::Outputs(outputs) => self.settle(&outputs, false).await?,
            InputKind::Decisions(decisions) => {
                self.decide(&decisions).await?;
                Box::pin(self.run_tools()).await;
                self.settle(&[], false).await?
            }
            InputKind::None => {
                Box::pin(self.run_tools()).await;
                self.settle(&[], false).await?
            }
        };
        let snapshot = &self.conversation.snapshot;
        let is_answered = !snapshot.is_reply_paused && snapshot.last_reply().is_some();
        Ok(outcome
            .or((is_answered && snapshot.flow.transfer.is_none()).then_some(Outcome::Finished)))
    }

    async fn take_messages(&mut self, messages: History) -> Result<Option<Outcome>> {
        if let Some(Outcome::AwaitingApproval { calls }) = self.settle(&[], true).await? {
            let names: Vec<_> = calls
                .iter()
                .map(|call| format!("`{}` (id `{}`)", call.name(), call.id()))
                .collect();
            return Err(invalid(format!(
                "a decision on {} is pending; pass `Decision::approve` or `Decision::deny` before a new message",
                names.join(", ")
            )));
        }
        // A transfer that leads nowhere or fails is overruled too, or it would fail every later turn.
        if let Some(agent) = self.conversation.snapshot.flow.transfer.take()
            && find_agent(&self.conversation.first.reachable(), &agent).is_ok()
            && let Err(error) = Box::pin(self.switch_to(agent)).await
        {
            tracing::warn!(kind = ?error.kind(), "dropped a handoff that was left from an earlier turn");
        }
        // A reply at the very end is a prefill, which does not make history of what it follows.
        let last_asked = messages.iter().rposition(|m| matches!(m.role(), Role::User | Role::Tool));
        let earlier = messages
            .iter()
            .take(last_asked.map_or(0, |at| at + 1))
            .rposition(|m| matches!(m.role(), Role::Assistant | Role::Tool))
            .map_or(0, |at| at + 1);
        self.conversation.snapshot.tool_choice_spent =
            messages.last().is_some_and(|last| last.role() == Role::Tool);

        let history = &mut self.conversation.snapshot.history;
        if history.is_empty() && self.conversation.first.hooks.is_empty() {
            *history = messages;
            return Ok(None);
        }
        for (index, message) in messages.iter().enumerate() {
            let is_new = index >= earlier && message.role() == Role::User;
            let event = || UserMessage { message: message.clone(), rejection: None };
            let message =
                match if is_new { self.notify(RunStatus::Preparing, event).await? } else { None } {
                    Some(UserMessage { rejection: Some(reason), .. }) => {
                        return Ok(Some(Outcome::Rejected { reason }));
                    }
                    Some(UserMessage { message, .. }) => message,
                    None => message.clone(),
                };
            self.conversation.snapshot.push_input(message);
        }
        Ok(None)
    }

    /// Records the decisions, all or none, before any of their tools runs.
    async fn decide(&mut self, decisions: &[Decision]) -> Result<()> {
        let not_pending = |decision: &Decision| {
            let id = decision.call_id();
            let message = format!(
                "no call with the id `{id}` awaits approval here; it may have been decided already"
            );
            Error::new(ErrorKind::NotFound, message)
        };
        let Some(batch) = self.batch.clone() else {
            return decisions.first().map_or(Ok(()), |decision| Err(not_pending(decision)));
        };
        let (mut decided, mut entries) = (Vec::new(), Vec::new());
        for decision in decisions {
            let index = batch.index_of(decision.call_id()).map_err(|_| not_pending(decision))?;
            // Whoever holds the gate is deciding on this call too, or has.
            let gate = batch.slots[index].gate.try_lock().map_err(|_| not_pending(decision))?;
            let SlotState::Paused(call) = &*lock(&batch.slots[index].state) else {
                return Err(not_pending(decision));
            };
            let state = if decision.is_approved() {
                entries.push(Entry::Approved { call_id: call.id().to_owned() });
                SlotState::Approved(call.clone())
            } else {
                let denied = ToolOutput::denied(&batch.calls[index], decision.reason());
                entries.push(Entry::finished(&denied));
                SlotState::Done(denied)
            };
            decided.push((index, state, gate));
        }
        if let (Some(cursor), Some(lease)) = (&self.conversation.cursor, &self.lease) {
            cursor.append(lease, &entries, &[]).await?;
        }
        for (index, state, _gate) in decided {
            if let SlotState::Done(denied) = &state {
                batch.slots[index].is_stored.store(true, Ordering::Relaxed);
                batch.announce(index, denied.result(), &self.control);
            }
            batch.set(index, state);
        }
        Ok(())
    }

    /// Puts the open calls' results into the history, and applies their actions in call order.
    /// With `moving_on` the user has more to say, which overrules a call that would end the run.
    pub(super) async fn settle(
        &mut self,
        given: &[ToolOutput],
        moving_on: bool,
    ) -> Result<Option<Outcome>> {
        let Some(batch) = self.batch.clone() else {
            return given
                .first()
                .map_or(Ok(None), |output| Err(Batch::no_such_call(output.call().id())));
        };
        if let Some(error) = lock(&batch.failure).take() {
            return Err(error);
        }
        for &usage in lock(&batch.paused_usage).iter().skip(self.conversation.pauses_counted) {
            self.conversation.snapshot.usage += usage;
            self.conversation.pauses_counted += 1;
        }
        let prompts_ending = self.conversation.snapshot.flow.end.clone();
        let is_abandoned = moving_on && self.is_restored && batch.paused().is_empty();
        batch.close(is_abandoned || batch.is_ending() || self.ending().is_some());

        let mut outputs = batch.outputs();
        for output in given.iter().filter(|output| output.is_answer()) {
            let slot = &mut outputs[batch.index_of(output.call().id())?];
            if !slot.is_answer() {
                refuse_actions(output)?;
            }
            if slot.result() != output.result() || slot.is_fatal() != output.is_fatal() {
                *slot = output.clone().with_recorded(slot.recorded().clone());
            }
        }
        Box::pin(self.store_results(&batch, &outputs)).await?;
        if let Some(failed) = outputs.iter().find(|output| output.is_fatal() && !moving_on) {
            self.announce_early(&batch, &outputs);
            return Err(run_failure(failed));
        }
        let paused =
            outputs.iter().filter(|output| output.status() == ToolStatus::AwaitingApproval);
        let calls: Vec<_> = paused.map(|output| output.call().clone()).collect();
        if !calls.is_empty() {
            self.announce_early(&batch, &outputs);
            // What the caller gave must outlast the pause, or the decision would run those tools.
            for (index, output) in outputs.into_iter().enumerate() {
                if let (true, Ok(_gate)) = (output.is_answer(), batch.slots[index].gate.try_lock())
                {
                    batch.set(index, SlotState::Done(output));
                }
            }
            return Ok(Some(Outcome::AwaitingApproval { calls }));
        }
        if let Some(open) = outputs.iter().find(|output| !output.is_answer()) {
            let (name, id) = (open.call().name(), open.call().id());
            return Err(invalid(format!(
                "the call of `{name}` (id `{id}`) has no result, so nothing was sent; run `execute_tools`, \
                 or answer it with `ToolOutput::new`"
            )));
        }

        let snapshot = &mut self.conversation.snapshot;
        let applied = |(index, output)| apply(snapshot, &batch, index, output, &self.control);
        let results = Message::tool_results(outputs.iter().enumerate().map(applied));
        snapshot.history.push(results);
        self.batch = None;
        if batch.abort.is_cancelled() {
            self.conversation.snapshot.flow.end = Some(Outcome::Aborted);
        }
        match self.after_step(|| outputs).await {
            // The step is replayed from the journal, so its error would fail every later turn.
            Err(error) if moving_on && self.is_restored => {
                tracing::warn!(kind = ?error.kind(), "an `after_step` hook failed on an earlier turn's step");
            }
            result => result?,
        }
        if moving_on {
            self.conversation.snapshot.flow.end = prompts_ending;
        }
        Ok(None)
    }

    /// Tells a stream that is about to end of the results that it was not told of as they came.
    fn announce_early(&self, batch: &Batch, outputs: &[ToolOutput]) {
        let mut trial = self.conversation.snapshot.clone();
        for (index, output) in outputs.iter().enumerate().filter(|(_, output)| output.is_answer()) {
            apply(&mut trial, batch, index, output, &self.control);
        }
    }

    /// Journals the results that were given by hand, or whose first commit failed.
    async fn store_results(&self, batch: &Batch, outputs: &[ToolOutput]) -> Result<()> {
        let (Some(cursor), Some(lease)) = (&self.conversation.cursor, &self.lease) else {
            return Ok(());
        };
        let (mut entries, mut keys, mut marks) = (Vec::new(), Vec::new(), Vec::new());
        for (index, output) in outputs.iter().enumerate().filter(|(_, output)| output.is_answer()) {
            let is_stored = &batch.slots[index].is_stored;
            let is_slots_own = batch.output(index).result() == output.result();
            if !(is_slots_own && is_stored.load(Ordering::Relaxed)) {
                entries.push(Entry::finished(output));
                keys.extend_from_slice(&output.recorded().state_keys);
                marks.push((is_stored, is_slots_own));
            }
        }
        if !entries.is_empty() {
            cursor.append(lease, &entries, &keys).await?;
        }
        marks.into_iter().for_each(|(is_stored, now)| is_stored.store(now, Ordering::Relaxed));
        Ok(())
    }
}

/// Applies an output's actions, and gives what the model is to be told.
fn apply(
    snapshot: &mut Snapshot,
    batch: &Batch,
    index: usize,
    output: &ToolOutput,
    control: &Control,
) -> ToolResult {
    snapshot.usage += output.recorded().usage;
    let mut result = output.result().clone();
    let tool = snapshot.setup.tools.get(output.call().name());
    let is_handoff = tool.is_some_and(|tool| tool.is_handoff);
    // A hook or the caller may have failed the call after it ran.
    let is_void = |action: &Action| match action {
        Action::AnswerWithResult => output.result().is_error(),
        Action::TransferTo(_) => output.result().is_error() && is_handoff,
        _ => false,
    };
    for action in output.actions().iter().filter(|action| !is_void(action)) {
        if let (Action::TransferTo(asked), Some(first)) = (action, &snapshot.flow.transfer)
            && asked != first
            && is_handoff
        {
            let told = format!(
                "Not transferred: the conversation went to `{first}`, which was asked for first."
            );
            result = ToolResult::failed(output.call(), told);
        }
        snapshot.apply(action, Some(output.result()));
    }
    if is_handoff || output.is_cut_short() {
        batch.announce(index, &result, control);
    }
    result
}

fn invalid(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

fn run_failure(output: &ToolOutput) -> Error {
    let source = output.error().and_then(|error| error.shared_source());
    let own = source.as_deref().and_then(|source| source.downcast_ref::<Error>());
    if let Some(hook_error) = own.filter(|error| error.kind() == ErrorKind::Hook) {
        return hook_error.clone();
    }
    let why = source.as_ref().map(ToString::to_string).unwrap_or_default();
    let error = Error::new(
        ErrorKind::Tool,
        format!("the tool `{}` failed the run: {why}", output.call().name()),
    );
    source.into_iter().fold(error, Error::with_shared_source)
}
