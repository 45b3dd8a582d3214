//! The link from one running prompt, tool or hook to its conversation.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use haversack_wire::{Cost, History, ToolCall};

use super::action::Action;
use super::allowance::Allowance;
use super::env::Env;
use super::events::Events;
use super::snapshot::Snapshot;
use crate::event::Event;
use crate::journal::{Family, Nest, Owed};
use crate::machine::{Answered, Edit, Splice, Tally};
use crate::money::Purse;
use crate::sync::{Abort, lock};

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
    pub(crate) abort: Abort,
    pub(crate) events: Events,
    pub(crate) env: Arc<Env>,
    pub(crate) allowance: Option<Arc<Allowance>>,
    /// The tool or hook that the conversation is nested in.
    pub(crate) parent: Option<Arc<Scope>>,
}

impl Control {
    /// The scopes that the conversation is nested in, innermost first.
    pub(crate) fn ancestors(&self) -> impl Iterator<Item = &Scope> {
        std::iter::successors(self.parent.as_deref(), |scope| scope.control.parent.as_deref())
    }

    pub(crate) fn is_nested_in_followed(&self) -> bool {
        self.ancestors().any(|scope| scope.control.events.followed().is_some())
    }

    /// This run's allowance, and those of the runs around it.
    pub(crate) fn allowances(&self) -> impl Iterator<Item = &Allowance> {
        let outer = self.ancestors().map(|scope| &scope.control);
        std::iter::once(self).chain(outer).filter_map(|control| control.allowance.as_deref())
    }

    pub(crate) fn purses(&self) -> impl Iterator<Item = &Arc<Purse>> {
        self.allowances().filter_map(|allowance| allowance.purse.as_ref())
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
    /// Present while a tool itself runs, and not its hooks.
    nest: Option<Nest>,
    family: Option<Arc<Family>>,
    owed: Option<Owed>,
    answered: Option<Answered>,
    /// What its nested calls have cost so far, at any depth.
    nested: Option<Box<Tally>>,
}

/// What a prompt, tool or hook left behind.
#[derive(Clone, Default)]
pub(crate) struct Recorded {
    pub(crate) actions: Vec<Action>,
    /// Events that had no stream to go to.
    pub(crate) events: Vec<Event>,
    /// The session keys that it wrote.
    pub(crate) state_keys: Vec<String>,
    /// What its nested calls cost, as far as they were not journalled under it.
    pub(crate) tally: Tally,
}

impl Recorded {
    /// The actions of a call whose reply ends `history`, as they are stored.
    pub(crate) fn edits(&self, history: &History) -> Vec<Edit> {
        let edit = |action: &Action| match action {
            Action::SetMessages(new) => Edit::Splice(
                Splice::between(history, new).unwrap_or_else(|| Splice::keeping(history)),
            ),
            action => action.to_edit(),
        };
        self.actions.iter().map(edit).collect()
    }
}

impl Scope {
    pub(crate) fn new(
        view: Snapshot,
        status: RunStatus,
        call: Option<ToolCall>,
        control: Control,
    ) -> Arc<Self> {
        let inner = Mutex::new(Inner {
            view,
            recorded: Recorded::default(),
            closed: false,
            nest: None,
            family: None,
            owed: None,
            answered: None,
            nested: None,
        });
        Arc::new(Self {
            call,
            status,
            control,
            past_cancelling: AtomicBool::new(false),
            nested_blocking: AtomicUsize::new(0),
            inner,
        })
    }

    pub(crate) fn view<T>(&self, read: impl FnOnce(&Snapshot) -> T) -> T {
        read(&lock(&self.inner).view)
    }

    /// Lets this scope alone see what has left the view, which is in `record`.
    pub(crate) fn keep_originals(&self, record: &History) {
        lock(&self.inner).view.state_mut().keep_originals(record);
    }

    /// Records an action. False if the scope's work is over, so that nothing will apply it.
    pub(crate) fn act(&self, action: Action) -> bool {
        let mut inner = lock(&self.inner);
        if !inner.closed {
            inner.view.preview(&action);
            inner.recorded.actions.push(action);
        }
        !inner.closed
    }

    pub(crate) fn record<T>(&self, edit: impl FnOnce(&mut Recorded) -> T) -> T {
        edit(&mut lock(&self.inner).recorded)
    }

    pub(crate) fn close(&self) -> Recorded {
        self.end_family();
        let mut inner = lock(&self.inner);
        inner.closed = true;
        let tally = inner.owed.take().map(|owed| lock(&owed).clone()).unwrap_or_default();
        Recorded { tally, ..std::mem::take(&mut inner.recorded) }
    }

    /// From now on, nested runs are journalled under the call.
    pub(crate) fn begin_family(&self, nest: Nest) {
        lock(&self.inner).nest = Some(nest);
    }

    /// Says whether one of them waits.
    pub(crate) fn end_family(&self) -> bool {
        let family = {
            let mut inner = lock(&self.inner);
            inner.nest = None;
            inner.family.take()
        };
        family.inspect(|family| family.end()).is_some_and(|family| family.is_waiting())
    }

    /// What a run that is nested here joins; `None` in a prompt or a hook.
    pub(crate) fn family(&self) -> Option<Arc<Family>> {
        let inner = &mut *lock(&self.inner);
        if let Some(nest) = inner.nest.take() {
            let owed = inner.owed.get_or_insert_default().clone();
            inner.family = Some(Arc::new(Family::new(nest, owed)));
        }
        inner.family.clone()
    }

    pub(crate) fn owed(&self) -> Owed {
        lock(&self.inner).owed.get_or_insert_default().clone()
    }

    pub(crate) fn nested(&self) -> Tally {
        lock(&self.inner).nested.as_deref().cloned().unwrap_or_default()
    }

    pub(crate) fn add_nested(&self, tally: &Tally) {
        **lock(&self.inner).nested.get_or_insert_default() += tally.clone();
    }

    /// Counts a request that was made here and is no run's, as one for embeddings.
    pub(crate) fn count_charge(&self, cost: &Cost) {
        let tally = Tally { cost: cost.clone(), ..Tally::default() };
        self.control.ancestors().chain([self]).for_each(|scope| scope.add_nested(&tally));
        *lock(&self.owed()) += tally;
    }

    pub(crate) fn set_answered(&self, answered: Answered) {
        lock(&self.inner).answered = Some(answered);
    }

    pub(crate) fn answered(&self) -> Option<Answered> {
        lock(&self.inner).answered.clone()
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
