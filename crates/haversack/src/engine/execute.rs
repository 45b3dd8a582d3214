//! Running the calls of one reply, side by side.

use std::ops::Range;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures_util::{StreamExt, stream};
use haversack_wire::{Limits, Message, Result, ToolCall};

use super::batch::{Batch, Invocation, SlotState, cut_short};
use super::conversation::{Conversation, Step};
use super::invoke::{Invoker, Prepared};
use super::profile::Profile;
use crate::context::{AnyContext, AnyTool, Control, RunStatus, Scope, Tools};
use crate::event::Event;
use crate::journal::{Entry, Lease};
use crate::sync::{CancelToken, lock};
use crate::tool::{ToolOutput, ToolStatus};

const MAX_CONCURRENT_TOOLS: usize = 16;

impl Step {
    /// Fills the empty slots in `range`. What keeps it from doing so is left for `resume` to report.
    pub(crate) async fn execute(&self, ctx: &AnyContext, batch: &Batch, range: Range<usize>) {
        let conversation = &self.conversation;
        let leased = async {
            conversation.check_session(ctx)?;
            match &conversation.cursor {
                Some(cursor)
                    if !batch.outputs()[range.clone()].iter().all(ToolOutput::is_answer) =>
                {
                    Box::pin(cursor.lease()).await.map(Some)
                }
                _ => Ok(None),
            }
        };
        match leased.await {
            Err(error) => *lock(&batch.failure) = Some(error),
            Ok(lease) => {
                let control = conversation.control(ctx, batch.abort.clone());
                Executor { conversation, ctx, control: &control, batch, lease: lease.as_deref() }
                    .run(range)
                    .await;
                if let Some(lease) = lease {
                    lease.release().await;
                }
            }
        }
    }
}

/// Runs one call that belongs to no conversation.
pub(crate) async fn execute_alone(
    tools: &Tools,
    ctx: &AnyContext,
    call: &ToolCall,
    limits: Option<Limits>,
) -> ToolOutput {
    let profile = Arc::new(Profile { tools: tools.clone(), limits, ..Profile::default() });
    let mut conversation = Conversation::new(profile.clone());
    conversation.activate(profile);
    conversation.nest_in(ctx);
    let reply = Message::assistant(call.clone());
    let batch = Batch::of(&reply, None, CancelToken::new()).expect("the reply has a call");
    conversation.snapshot.history.push(reply);
    let control = conversation.control(ctx, batch.abort.clone());
    Executor { conversation: &conversation, ctx, control: &control, batch: &batch, lease: None }
        .run(0..1)
        .await;
    batch.output(0)
}

pub(super) struct Executor<'a> {
    pub(super) conversation: &'a Conversation,
    pub(super) ctx: &'a AnyContext,
    pub(super) control: &'a Control,
    pub(super) batch: &'a Batch,
    pub(super) lease: Option<&'a Lease>,
}

impl Executor<'_> {
    pub(super) async fn run(&self, range: Range<usize>) {
        lock(&self.batch.failure).take();
        let cancelled = async {
            match &self.conversation.cancel {
                Some(token) => token.cancelled().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            biased;
            () = self.run_groups(range) => {}
            () = self.batch.abort.cancelled() => {}
            () = cancelled => {}
        }
        if self.batch.is_ending() || self.conversation.is_cancelled() {
            self.close();
        }
    }

    /// A sequential tool is a group of its own; the calls between two of them run side by side.
    async fn run_groups(&self, range: Range<usize>) {
        let is_sequential =
            |index: usize| self.tool(index).is_some_and(|tool| tool.definition().is_sequential());
        let bound =
            self.conversation.active.max_concurrent_tools.unwrap_or(MAX_CONCURRENT_TOOLS).max(1);
        // Once a call ends the run, those that wait for their turn do not get it.
        let is_ending = &AtomicBool::new(false);
        let mut start = range.start;
        while start < range.end && !self.batch.is_ending() {
            let end = (start..range.end)
                .find(|&index| is_sequential(index))
                .unwrap_or(range.end)
                .max(start + 1);
            if end == start + 1 {
                self.run_call(start, is_ending).await;
            } else {
                let queue = (start..end).take_while(|_| !is_ending.load(Ordering::Relaxed));
                let calls = stream::iter(queue).map(|index| self.run_call(index, is_ending));
                let mut running = pin!(calls.buffer_unordered(bound));
                while let Some(output) = running.next().await {
                    if output.is_some_and(|output| output.is_fatal()) {
                        return;
                    }
                }
            }
            if end < range.end && !(start..end).all(|index| self.batch.output(index).is_answer()) {
                return;
            }
            start = end;
        }
    }

    /// Gives the call's output, if it got one now.
    async fn run_call(&self, index: usize, is_ending: &AtomicBool) -> Option<ToolOutput> {
        let slot = &self.batch.slots[index];
        let _gate = slot.gate.lock().await;
        if self.batch.abort.is_cancelled() || self.conversation.is_cancelled() {
            return None;
        }
        let before = std::mem::replace(&mut *lock(&slot.state), SlotState::Running);
        let mut claim = Claim { executor: self, index, before: SlotState::Empty, invocation: None };
        match before {
            SlotState::Detached(invocation) => claim.invocation = Some(invocation),
            SlotState::Empty | SlotState::Approved(_) => {
                let approved =
                    if let SlotState::Approved(call) = &before { Some(call.clone()) } else { None };
                claim.before = before;
                match self.start(index, approved.as_ref()).await {
                    Ok(Started::Running(invocation)) => claim.invocation = Some(invocation),
                    Ok(Started::Paused(call)) => claim.before = SlotState::Paused(call),
                    Err(error) => *lock(&self.batch.failure) = Some(error),
                }
            }
            settled => claim.before = settled,
        }
        let output = claim.invocation.as_mut()?.output.as_mut().await;
        (claim.invocation, claim.before) = (None, SlotState::Done(output.clone()));
        drop(claim);
        is_ending.fetch_or(output.ends_run(), Ordering::Relaxed);

        // Whether a handoff wins is known only when all the calls are settled.
        if !(self.control.events.is_some() && self.tool(index).is_some_and(|tool| tool.is_handoff))
        {
            self.batch.announce(index, output.result(), self.control);
        }
        // If this fails, it is tried again before the next request, which reports the trouble.
        let stored = self.journal(|| Entry::finished(&output), &output.recorded().state_keys).await;
        slot.is_stored.store(stored.is_ok(), Ordering::Relaxed);
        Some(output)
    }

    async fn start(&self, index: usize, approved: Option<&ToolCall>) -> Result<Started> {
        let (conversation, call) = (self.conversation, &self.batch.calls[index]);
        let snapshot = conversation.snapshot.clone();
        let scope =
            Scope::new(snapshot, RunStatus::RunningTools, Some(call.clone()), self.control.clone());
        let invoker = Invoker { conversation, ctx: self.ctx, scope, call };
        let prepared = match self.tool(index) {
            Some(tool) => invoker.prepare(tool, approved).await,
            None => Prepared::Answer(ToolOutput::failed(call, self.unknown_tool(call))),
        };
        Ok(match prepared {
            Prepared::Answer(output) => {
                Started::Running(invoker.finish(std::future::ready(output)))
            }
            // A hook has aborted the run, which must not let the tool slip through.
            Prepared::Run { .. } if self.batch.abort.is_cancelled() => {
                let output = ToolOutput::without_result(call, ToolStatus::Cancelled);
                Started::Running(invoker.finish(std::future::ready(output)))
            }
            Prepared::Pause(call) => {
                // The hooks ask for their actions again when the call is approved.
                lock(&self.batch.paused_usage).push(invoker.scope.close().usage);
                self.journal(|| Entry::Paused { call: call.clone() }, &[]).await?;
                Started::Paused(call)
            }
            Prepared::Run { tool, call, arguments } => {
                self.journal(|| Entry::Started { call_id: call.id().to_owned() }, &[]).await?;
                self.control.emit(|| Event::ToolStart { call });
                Started::Running(invoker.run(tool, arguments))
            }
        })
    }

    /// Gives every call that is left a result.
    fn close(&self) {
        self.batch.close(true);
        for (index, output) in self.batch.outputs().iter().enumerate() {
            if output.is_cut_short() {
                self.batch.announce(index, output.result(), self.control);
            }
        }
    }

    fn offered(&self) -> impl Iterator<Item = &AnyTool> {
        self.conversation.snapshot.setup.tools.iter().filter(|tool| self.is_offered(tool))
    }

    fn tool(&self, index: usize) -> Option<&AnyTool> {
        self.conversation
            .snapshot
            .setup
            .tools
            .get(self.batch.calls[index].name())
            .filter(|tool| self.is_offered(tool))
    }

    fn is_offered(&self, tool: &AnyTool) -> bool {
        self.batch
            .offered
            .as_ref()
            .is_none_or(|specs| specs.iter().any(|spec| spec.name() == tool.name()))
    }

    fn unknown_tool(&self, call: &ToolCall) -> String {
        let name: String = call.name().chars().take(100).collect();
        match self.offered().map(AnyTool::name).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => format!("Unknown tool `{name}`. There are no tools."),
            names => format!("Unknown tool `{name}`. The tools are: {names}."),
        }
    }

    async fn journal(&self, entry: impl FnOnce() -> Entry, state_keys: &[String]) -> Result<()> {
        match (&self.conversation.cursor, self.lease) {
            (Some(cursor), Some(lease)) => {
                Box::pin(cursor.append(lease, &[entry()], state_keys)).await
            }
            _ => Ok(()),
        }
    }
}

enum Started {
    Running(Invocation),
    Paused(ToolCall),
}

/// Leaves a slot in the right state however the work on it ends, by being dropped too.
struct Claim<'a> {
    executor: &'a Executor<'a>,
    index: usize,
    /// What the slot goes back to if no call is under way.
    before: SlotState,
    invocation: Option<Invocation>,
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let (batch, index) = (self.executor.batch, self.index);
        let may_run_again =
            || self.executor.tool(index).is_some_and(|tool| tool.definition().is_idempotent());
        let state = match self.invocation.take() {
            Some(invocation)
                if invocation.scope.is_past_cancelling() && !std::thread::panicking() =>
            {
                SlotState::Detached(invocation)
            }
            Some(Invocation { scope, .. }) if !may_run_again() => {
                let status = if scope.has_nested_blocking() {
                    ToolStatus::Unknown
                } else {
                    ToolStatus::Cancelled
                };
                SlotState::Done(cut_short(&batch.calls[index], &scope, status))
            }
            Some(Invocation { scope, .. }) => {
                // What the call has spawned must not wait for a result to store its writes.
                scope.close();
                std::mem::take(&mut self.before)
            }
            None => std::mem::take(&mut self.before),
        };
        batch.set(index, state);
    }
}
