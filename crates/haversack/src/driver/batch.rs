//! The calls of one reply, with all about them that is not data.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use haversack_wire::{Error, ErrorKind, Result, ToolCall, ToolResult, ToolSpec};

use super::invoke::Invocation;
use crate::context::{Action, Allowance, Control};
use crate::event::Event;
use crate::journal::Tail;
use crate::machine::OpenCalls;
use crate::sync::{Abort, lock};
use crate::tool::ToolOutput;

/// Shared by every clone of a response and every resume of it, so that no tool runs twice.
pub(crate) struct Batch {
    pub(crate) calls: Vec<ToolCall>,
    pub(crate) tail: Arc<Tail>,
    pub(super) slots: Vec<Slot>,
    /// The tools that the request offered, if it is known.
    pub(super) offered: Option<Arc<[ToolSpec]>>,
    pub(super) abort: Abort,
    /// What all the calls that are run by hand draw on.
    pub(super) allowance: OnceLock<Option<Arc<Allowance>>>,
    /// Why `execute_tools` could not run calls, until `resume` has reported it.
    pub(super) failure: Mutex<Option<Error>>,
}

pub(super) struct Slot {
    /// Held by whoever is working on the call.
    pub(super) gate: tokio::sync::Mutex<()>,
    held: Mutex<Held>,
    /// Whether the call has had its `ToolEnd` event.
    is_announced: AtomicBool,
}

#[derive(Default)]
pub(super) enum Held {
    #[default]
    Nothing,
    /// Nobody is waiting for the call any more, but it is too late to cancel it.
    Detached(Invocation),
    /// What the tool asked for before it left its result for later.
    Actions(Vec<Action>),
    Output(ToolOutput),
}

impl Batch {
    pub(super) fn new(
        open: &OpenCalls,
        offered: Option<Arc<[ToolSpec]>>,
        abort: Abort,
    ) -> Arc<Self> {
        let slots = open.calls().iter().map(|call| Slot {
            gate: tokio::sync::Mutex::default(),
            held: Mutex::default(),
            is_announced: call.finished().is_some().into(),
        });
        Arc::new(Self {
            calls: open.calls().iter().map(|open| open.call.clone()).collect(),
            tail: Arc::new(Tail::new(open.clone())),
            slots: slots.collect(),
            offered,
            abort,
            allowance: OnceLock::new(),
            failure: Mutex::default(),
        })
    }

    pub(crate) fn index_of(&self, call_id: &str) -> Result<usize> {
        let found = self.calls.iter().position(|call| call.id() == call_id);
        found.ok_or_else(|| Self::no_such_call(call_id))
    }

    pub(crate) fn no_such_call(call_id: &str) -> Error {
        Error::new(
            ErrorKind::InvalidInput,
            format!("`{call_id}` is not the id of an open tool call of this response"),
        )
    }

    /// The caller drops what was held, since a tool's future is not to be dropped under the lock.
    pub(super) fn hold(&self, index: usize, held: Held) -> Held {
        std::mem::replace(&mut *lock(&self.slots[index].held), held)
    }

    pub(super) fn is_detached(&self, index: usize) -> bool {
        matches!(*lock(&self.slots[index].held), Held::Detached(_))
    }

    /// The call's output, if it got one in this process.
    pub(super) fn output(&self, index: usize) -> Option<ToolOutput> {
        if let Held::Output(it) = &*lock(&self.slots[index].held) { Some(it.clone()) } else { None }
    }

    pub(super) fn keep_outputs(&self, outputs: &[ToolOutput]) {
        for output in outputs {
            if let Ok(index) = self.index_of(output.call().id()) {
                self.hold(index, Held::Output(output.clone()));
            }
        }
    }

    pub(super) fn take_failure(&self) -> Result<()> {
        lock(&self.failure).take().map_or(Ok(()), Err)
    }

    pub(super) fn has_fatal_output(&self) -> bool {
        self.slots
            .iter()
            .any(|slot| matches!(&*lock(&slot.held), Held::Output(it) if it.is_fatal()))
    }

    /// Whether a call has ended or failed the run, so that no further one should start.
    pub(super) fn is_ending(&self) -> bool {
        self.abort.is_raised() || self.tail.read(OpenCalls::is_ending) || self.has_fatal_output()
    }

    /// Tells a stream of the call's result, once.
    pub(super) fn announce(&self, index: usize, result: &ToolResult, control: &Control) {
        if !self.slots[index].is_announced.swap(true, Ordering::Relaxed) {
            control.events.emit(|| Event::tool_end(&self.calls[index], result));
        }
    }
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
