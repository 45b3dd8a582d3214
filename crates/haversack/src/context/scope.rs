//! The link from one running prompt, tool or hook to its conversation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use haversack_wire::{ToolCall, Usage};

use super::action::Action;
use super::budget::Budget;
use super::snapshot::Snapshot;
use crate::event::{Event, EventSender};
use crate::sync::{CancelToken, lock};

/// What a conversation is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RunStatus {
    /// The context belongs to no conversation.
    Idle,
    /// A request is being put together.
    Preparing,
    /// The model is replying, or has just replied.
    Generating,
    /// Tools are being run.
    RunningTools,
    /// The run has been told to end.
    Stopping,
    /// The run has ended.
    Ended,
}

/// What the scopes of one stretch of work share.
#[derive(Clone, Default)]
pub(crate) struct Control {
    pub(crate) abort: CancelToken,
    pub(crate) events: Option<EventSender>,
    pub(crate) budget: Option<Arc<Budget>>,
    /// The tool or hook that the conversation is nested in.
    pub(crate) parent: Option<Arc<Scope>>,
}

impl Control {
    pub(crate) fn emit(&self, event: impl FnOnce() -> Event) {
        if let Some(events) = &self.events {
            // The receiver goes only together with the run.
            let _ = events.send(event());
        }
    }

    /// The scopes that the conversation is nested in, innermost first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(self.parent.as_deref(), |scope| scope.control.parent.as_deref())
    }

    /// This run's budget, and those of the runs around it.
    pub(crate) fn budgets(&self) -> impl Iterator<Item = &Budget> {
        let outer = self.ancestors().map(|scope| &scope.control);
        std::iter::once(self).chain(outer).filter_map(|control| control.budget.as_deref())
    }
}

pub(crate) struct Scope {
    pub(crate) call: Option<ToolCall>,
    pub(crate) status: RunStatus,
    pub(crate) control: Control,
    /// The tool is on a thread, or has returned: dropping its future would not undo it.
    past_cancelling: AtomicBool,
    /// The sync tools of nested conversations that have not been seen to return.
    nested_blocking: AtomicUsize,
    inner: Mutex<Inner>,
}

struct Inner {
    /// The snapshot plus this scope's own edits.
    view: Snapshot,
    recorded: Recorded,
    closed: bool,
}

/// What a prompt, tool or hook left behind.
#[derive(Clone, Default)]
pub(crate) struct Recorded {
    pub(crate) actions: Vec<Action>,
    /// Events that had no stream to go to.
    pub(crate) events: Vec<Event>,
    /// The session keys that it wrote.
    pub(crate) state_keys: Vec<String>,
    /// What its nested calls cost.
    pub(crate) usage: Usage,
}

impl Scope {
    pub(crate) fn new(
        view: Snapshot,
        status: RunStatus,
        call: Option<ToolCall>,
        control: Control,
    ) -> Arc<Self> {
        let inner = Mutex::new(Inner { view, recorded: Recorded::default(), closed: false });
        let (past_cancelling, nested_blocking) = Default::default();
        Arc::new(Self { call, status, control, past_cancelling, nested_blocking, inner })
    }

    pub(crate) fn view<T>(&self, read: impl FnOnce(&Snapshot) -> T) -> T {
        read(&lock(&self.inner).view)
    }

    /// Records an action. False if the scope's work is over, so that nothing will apply it.
    pub(crate) fn act(&self, action: Action) -> bool {
        let mut inner = lock(&self.inner);
        if !inner.closed {
            inner.view.apply(&action, None);
            inner.recorded.actions.push(action);
        }
        !inner.closed
    }

    pub(crate) fn record<T>(&self, edit: impl FnOnce(&mut Recorded) -> T) -> T {
        edit(&mut lock(&self.inner).recorded)
    }

    pub(crate) fn close(&self) -> Recorded {
        let mut inner = lock(&self.inner);
        inner.closed = true;
        std::mem::take(&mut inner.recorded)
    }

    pub(crate) fn is_closed(&self) -> bool {
        lock(&self.inner).closed
    }

    pub(crate) fn set_past_cancelling(&self, past: bool) {
        self.past_cancelling.store(past, Ordering::Relaxed);
    }

    /// Notes that blocking work has begun or is over, for the calls around this one too.
    pub(super) fn set_blocking(&self, is_blocking: bool) {
        self.set_past_cancelling(is_blocking);
        let change = if is_blocking { AtomicUsize::fetch_add } else { AtomicUsize::fetch_sub };
        for outer in self.control.ancestors() {
            change(&outer.nested_blocking, 1, Ordering::Relaxed);
        }
    }

    pub(crate) fn has_nested_blocking(&self) -> bool {
        self.nested_blocking.load(Ordering::Relaxed) > 0
    }

    pub(crate) fn is_past_cancelling(&self) -> bool {
        self.past_cancelling.load(Ordering::Relaxed)
    }
}
