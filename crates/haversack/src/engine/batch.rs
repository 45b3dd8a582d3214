//! The calls of one reply, with one result slot each.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use haversack_wire::{
    BoxFuture, Error, ErrorKind, Message, Result, ToolCall, ToolResult, ToolSpec, Usage,
};

use crate::context::{Control, Scope, ToolError};
use crate::event::Event;
use crate::sync::{CancelToken, lock};
use crate::tool::{ToolOutput, ToolStatus};

/// To drop a tool's future undoes nothing that it has sent, so a model should not just try again.
pub(super) const MAY_HAVE_RUN: &str = "It may have taken effect.";

/// Shared by every clone of a response and every resume of it, so that no tool runs twice.
pub(crate) struct Batch {
    pub(crate) calls: Vec<ToolCall>,
    pub(super) slots: Vec<Slot>,
    /// The tools that the request offered, if it is known.
    pub(super) offered: Option<Arc<[ToolSpec]>>,
    pub(super) abort: CancelToken,
    /// Why calls could not be run, until `resume` has reported it.
    pub(super) failure: Mutex<Option<Error>>,
    /// What hooks spent on calls that then paused, for each `resume` to count.
    pub(super) paused_usage: Mutex<Vec<Usage>>,
}

#[derive(Default)]
pub(super) struct Slot {
    /// Held by whoever is working on the call.
    pub(super) gate: tokio::sync::Mutex<()>,
    pub(super) state: Mutex<SlotState>,
    /// Whether the result is in the session's journal.
    pub(super) is_stored: AtomicBool,
    /// Whether a run that is gone started the call, which may run again.
    pub(super) was_started: AtomicBool,
    /// Whether the call has had its `ToolEnd` event.
    pub(super) is_announced: AtomicBool,
}

#[derive(Default)]
pub(super) enum SlotState {
    #[default]
    Empty,
    /// Awaits a decision on these arguments.
    Paused(ToolCall),
    /// May run, with these arguments.
    Approved(ToolCall),
    Running,
    /// Nobody is waiting for the call any more, but it is too late to cancel it.
    Detached(Invocation),
    Done(ToolOutput),
}

/// A call under way.
pub(super) struct Invocation {
    pub(super) output: BoxFuture<'static, ToolOutput>,
    pub(super) scope: Arc<Scope>,
}

impl Batch {
    /// `None` if `reply` calls no tool.
    pub(super) fn of(
        reply: &Message,
        offered: Option<Arc<[ToolSpec]>>,
        abort: CancelToken,
    ) -> Option<Arc<Self>> {
        let calls: Vec<ToolCall> = reply.tool_calls().cloned().collect();
        let slots = calls.iter().map(|_| Slot::default()).collect();
        let (failure, paused_usage) = Default::default();
        (!calls.is_empty())
            .then(|| Arc::new(Self { calls, slots, offered, abort, failure, paused_usage }))
    }

    /// The tools that are called and were not offered.
    pub(super) fn withheld(&self) -> Vec<String> {
        let Some(offered) = &self.offered else { return Vec::new() };
        let called = self.calls.iter().map(ToolCall::name);
        called
            .filter(|&name| offered.iter().all(|spec| spec.name() != name))
            .map(Into::into)
            .collect()
    }

    pub(crate) fn index_of(&self, call_id: &str) -> Result<usize> {
        self.calls
            .iter()
            .position(|call| call.id() == call_id)
            .ok_or_else(|| Self::no_such_call(call_id))
    }

    pub(crate) fn no_such_call(call_id: &str) -> Error {
        Error::new(
            ErrorKind::InvalidInput,
            format!("`{call_id}` is not the id of an open tool call of this response"),
        )
    }

    pub(super) fn set(&self, index: usize, state: SlotState) {
        // The old state may hold a tool's future, which is not to be dropped under the lock.
        let old = std::mem::replace(&mut *lock(&self.slots[index].state), state);
        drop(old);
    }

    /// Fills a slot by hand.
    pub(crate) fn answer(&self, output: ToolOutput) -> Result<()> {
        let slot = &self.slots[self.index_of(output.call().id())?];
        refuse_actions(&output)?;
        let (gate, mut state) = (slot.gate.try_lock(), lock(&slot.state));
        if gate.is_err() || matches!(*state, SlotState::Detached(_) | SlotState::Done(_)) {
            let message = format!(
                "the call of `{}` has run or been answered already; to tell the model something else, \
                 pass that output to `resume`",
                output.call().name()
            );
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        if output.is_answer() {
            *state = SlotState::Done(output);
        }
        Ok(())
    }

    /// The call's output, or one whose status says why it has none.
    pub(crate) fn output(&self, index: usize) -> ToolOutput {
        match &*lock(&self.slots[index].state) {
            SlotState::Done(output) => output.clone(),
            SlotState::Paused(call) => {
                ToolOutput::without_result(call, ToolStatus::AwaitingApproval)
            }
            _ => ToolOutput::without_result(&self.calls[index], ToolStatus::NotRun),
        }
    }

    pub(crate) fn outputs(&self) -> Vec<ToolOutput> {
        (0..self.calls.len()).map(|index| self.output(index)).collect()
    }

    pub(super) fn paused(&self) -> Vec<ToolCall> {
        let paused = |slot: &Slot| match &*lock(&slot.state) {
            SlotState::Paused(call) => Some(call.clone()),
            _ => None,
        };
        self.slots.iter().filter_map(paused).collect()
    }

    /// Whether a finished call has ended or failed the run, so that no further call should start.
    pub(super) fn is_ending(&self) -> bool {
        self.abort.is_cancelled()
            || self.slots.iter().any(
                |slot| matches!(&*lock(&slot.state), SlotState::Done(output) if output.ends_run()),
            )
    }

    /// Tells a stream of the call's result, once.
    pub(super) fn announce(&self, index: usize, result: &ToolResult, control: &Control) {
        if !self.slots[index].is_announced.swap(true, Ordering::Relaxed) {
            control.emit(|| Event::tool_end(&self.calls[index], result));
        }
    }

    /// Gives a result to every detached call, and with `unstarted` to every call that has not
    /// started.
    pub(super) fn close(&self, unstarted: bool) {
        for (call, slot) in self.calls.iter().zip(&self.slots) {
            let Ok(_gate) = slot.gate.try_lock() else { continue };
            let state = std::mem::replace(&mut *lock(&slot.state), SlotState::Running);
            let closed = match state {
                SlotState::Detached(Invocation { output, scope }) => SlotState::Done(
                    output
                        .now_or_never()
                        .unwrap_or_else(|| cut_short(call, &scope, ToolStatus::Unknown)),
                ),
                SlotState::Empty | SlotState::Paused(_) | SlotState::Approved(_) if unstarted => {
                    let was_started = slot.was_started.load(Ordering::Relaxed);
                    let status =
                        if was_started { ToolStatus::Unknown } else { ToolStatus::Cancelled };
                    SlotState::Done(ToolOutput::without_result(call, status))
                }
                state => state,
            };
            *lock(&slot.state) = closed;
        }
    }
}

/// The output of a call that started and will not finish. What it asked for is dropped with it;
/// what it spent is not.
pub(super) fn cut_short(call: &ToolCall, scope: &Scope, status: ToolStatus) -> ToolOutput {
    let mut recorded = scope.close();
    recorded.actions.clear();
    let output = match status {
        ToolStatus::Cancelled => {
            let told = format!("The call was cancelled after it had started. {MAY_HAVE_RUN}");
            ToolOutput::unsuccessful(call, status, ToolError::new(told))
        }
        _ => ToolOutput::without_result(call, status),
    };
    output.with_recorded(recorded)
}

/// Actions are applied only where they were recorded: a tool that one adds may need other deps.
pub(super) fn refuse_actions(foreign: &ToolOutput) -> Result<()> {
    if foreign.actions().is_empty() {
        return Ok(());
    }
    let message = format!(
        "`{}` steered a run that is not this one; run it with `execute_tools`, or pass only its \
         content with `ToolOutput::new`",
        foreign.call().name()
    );
    Err(Error::new(ErrorKind::InvalidInput, message))
}
