//! The calls of the newest reply, and the runs that are nested in them.

use std::sync::Arc;

use haversack_wire::{History, ToolCall, ToolResult, Usd};
use serde::{Deserialize, Serialize};

use super::fact::{Asked, Awaited, CallFact, Fact, Finished, Tally, Wait};
use super::state::RunState;
use super::steering::Edit;

/// Cheap to clone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenCalls {
    calls: Arc<[OpenCall]>,
    /// The history that ends with the reply. The calls' splices refer to it.
    base: History,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OpenCall {
    /// As the model wrote it.
    pub(crate) call: ToolCall,
    /// With the arguments that it is to run with, once those are fixed.
    pub(crate) cleared: Option<ToolCall>,
    /// A decision changed its arguments.
    pub(crate) is_edited: bool,
    /// Its tool was not on offer.
    pub(crate) is_withheld: bool,
    pub(crate) stage: Stage,
    /// The hooks saw its result before a call beside it was reopened.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) is_reviewed: bool,
    /// Its tool can go on with its children. A journal of format 1 has no trace of them.
    pub(crate) has_children_kept: bool,
    /// What its tool asked for before it left its result for later.
    pub(crate) earlier_edits: Vec<Edit>,
    pub(super) tally: Tally,
    pub(super) children: Vec<(Arc<str>, RunState)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Stage {
    New,
    Waiting(Arc<Wait>),
    Approved {
        /// The decision changed the arguments, so no hook has seen these.
        is_edited: bool,
    },
    /// It is running, or its worker is gone.
    Started,
    /// It goes on as soon as fewer calls than these wait beneath it.
    Suspended(usize),
    /// Its result has come from outside, and has yet to pass the hooks.
    Delivered(ToolResult),
    /// Its tool has asked a question, and is to run again with the answer.
    Answered(Answered),
    Finished(Arc<Finished>),
}

/// A question, and its answer as JSON or else a failure.
pub(crate) type Answered = Arc<(Arc<Asked>, ToolResult)>;

/// A call that waits, at any depth.
pub(crate) struct Waiting<'a> {
    /// The calls that it is nested in, each with the key of the child run; outermost first.
    path: Vec<(&'a str, &'a Arc<str>)>,
    pub(crate) open: &'a OpenCall,
    pub(crate) wait: &'a Arc<Wait>,
}

impl OpenCalls {
    /// `None` if the last message calls no tool.
    pub(super) fn at_end_of(history: &History, withheld: &[String]) -> Option<Self> {
        let mut calls = history.last()?.tool_calls();
        let count = calls.clone().count();
        // Counted first, so that the slice is allocated once.
        let open = (0..count).map(|_| {
            let call = calls.next().expect("they were counted").clone();
            OpenCall {
                is_withheld: withheld.iter().any(|name| name == call.name()),
                call,
                cleared: None,
                is_edited: false,
                stage: Stage::New,
                is_reviewed: false,
                has_children_kept: false,
                earlier_edits: Vec::new(),
                tally: Tally::default(),
                children: Vec::new(),
            }
        });
        (count > 0).then(|| Self::of(open.collect(), history.clone()))
    }

    pub(super) fn of(calls: Arc<[OpenCall]>, base: History) -> Self {
        Self { calls, base }
    }

    pub(crate) fn apply(&mut self, fact: &Fact) {
        let Fact::Call { id, fact: happened } = fact else { return };
        let Some(index) = self.index_of(id) else { return };
        let open = &mut self.calls_mut()[index];
        if matches!(happened, CallFact::Spent(_) | CallFact::Child { .. }) {
            open.tally += fact.tally();
        }
        open.apply(happened);
    }

    pub(super) fn withhold_all(&mut self) {
        self.calls_mut().iter_mut().for_each(|open| open.is_withheld = true);
    }

    pub(crate) fn calls(&self) -> &[OpenCall] {
        &self.calls
    }

    pub(super) fn calls_mut(&mut self) -> &mut [OpenCall] {
        Arc::make_mut(&mut self.calls)
    }

    pub(crate) fn base(&self) -> &History {
        &self.base
    }

    pub(crate) fn index_of(&self, id: &str) -> Option<usize> {
        self.calls.iter().position(|open| open.call.id() == id)
    }

    pub(super) fn tally(&self) -> Tally {
        let mut sum = Tally::default();
        self.calls.iter().for_each(|open| sum += open.tally.clone());
        sum
    }

    /// [`RunState::write_off`] for each nested run.
    pub(super) fn write_off(&mut self) -> Usd {
        let may_have_died =
            |open: &OpenCall| open.finished().is_none() && !open.children.is_empty();
        if !self.calls.iter().any(may_have_died) {
            return Usd::ZERO;
        }
        let calls = self.calls_mut().iter_mut().filter(|open| may_have_died(open));
        calls.flat_map(|open| &mut open.children).map(|(_, child)| child.write_off()).sum()
    }

    pub(crate) fn are_finished(&self) -> bool {
        self.calls.iter().all(|open| open.finished().is_some())
    }

    /// Whether a finished call has asked for the run to end, so that no other should start.
    pub(crate) fn is_ending(&self) -> bool {
        self.calls.iter().filter_map(OpenCall::finished).any(Finished::ends_run)
    }

    /// The calls that may run now, side by side. A sequential tool runs alone: after all the calls
    /// before it have finished, and before those after it start.
    pub(crate) fn due(&self, is_sequential: &dyn Fn(&str) -> bool) -> impl Iterator<Item = usize> {
        let unfinished = self.calls.iter().enumerate().filter(|(_, it)| it.finished().is_none());
        let is_alone = |open: &OpenCall| !open.is_withheld && is_sequential(open.call.name());
        let together = unfinished.clone().take_while(|(_, open)| !is_alone(open)).count();
        unfinished.take(together.max(1)).filter(|(_, open)| open.can_run()).map(|(index, _)| index)
    }

    /// The results of the calls that must not run again.
    pub(crate) fn results_so_far(&self) -> Vec<ToolResult> {
        let result = |open: &OpenCall| match open.finished() {
            Some(finished) => Some(finished.result.clone()),
            None => open.has_begun().then(|| open.closing_result()),
        };
        self.calls.iter().filter_map(result).collect()
    }

    /// In call order, and depth first.
    pub(crate) fn waiting(&self) -> Vec<Waiting<'_>> {
        if self.are_finished() {
            return Vec::new();
        }
        self.calls.iter().flat_map(OpenCall::waiting).collect()
    }

    /// The calls that wait for `awaited`, with the arguments that they run with.
    pub(crate) fn waiting_for(&self, awaited: Awaited) -> Vec<ToolCall> {
        let waiting = self.waiting().into_iter().filter(|call| call.wait.awaited == awaited);
        waiting.map(|call| call.shown().clone()).collect()
    }
}

impl OpenCall {
    pub(super) fn apply(&mut self, fact: &CallFact) {
        self.stage = match fact {
            // The caller may put another result in a finished call's place.
            CallFact::Finished(finished) => Stage::Finished(finished.clone()),
            CallFact::Withdrawn(stage) => {
                if let Stage::Waiting(wait) = stage {
                    self.cleared = Some(self.with(&wait.arguments));
                    self.is_edited &= wait.awaited == Awaited::Result;
                }
                stage.clone()
            }
            CallFact::Spent(_) | CallFact::Emitted(_) => return,
            _ if self.finished().is_some() => return,
            CallFact::Waits(wait) => {
                self.cleared = Some(self.with(&wait.arguments));
                self.earlier_edits.clone_from(&wait.edits);
                self.has_children_kept = false;
                Stage::Waiting(wait.clone())
            }
            CallFact::Approved { edited } => {
                if let Some(arguments) = edited {
                    self.cleared = Some(self.with(arguments));
                    self.is_edited = true;
                }
                Stage::Approved { is_edited: edited.is_some() }
            }
            CallFact::Delivered(result) => match self.question() {
                Some(asked) => Stage::Answered(Arc::new((asked.clone(), result.clone()))),
                None => Stage::Delivered(result.clone()),
            },
            CallFact::Started { arguments, runs_once } => {
                if let Some(arguments) = arguments {
                    self.cleared = Some(self.with(arguments));
                }
                self.has_children_kept = arguments.is_some() && !runs_once;
                Stage::Started
            }
            CallFact::Child { key, fact } => return self.child_mut(key).apply(fact),
            CallFact::Suspended => Stage::Suspended(self.waiting_beneath().len()),
        };
    }

    pub(super) fn question(&self) -> Option<&Arc<Asked>> {
        if let Stage::Waiting(wait) = &self.stage { wait.question.as_ref() } else { None }
    }

    fn with(&self, arguments: &haversack_wire::Str) -> ToolCall {
        self.call.clone().with_arguments(arguments.clone())
    }

    pub(crate) fn as_it_runs(&self) -> &ToolCall {
        self.cleared.as_ref().unwrap_or(&self.call)
    }

    pub(crate) fn finished(&self) -> Option<&Finished> {
        if let Stage::Finished(finished) = &self.stage { Some(finished) } else { None }
    }

    pub(crate) fn is_delivered(&self) -> bool {
        matches!(self.stage, Stage::Delivered(_))
    }

    pub(crate) fn can_run(&self) -> bool {
        match self.stage {
            Stage::New | Stage::Approved { .. } | Stage::Started => true,
            Stage::Delivered(_) | Stage::Answered(_) => true,
            Stage::Suspended(waited) => self.waiting_beneath().len() < waited.max(1),
            Stage::Waiting(_) | Stage::Finished(_) => false,
        }
    }

    /// Whether its tool has begun, and so may have taken effect.
    pub(crate) fn has_begun(&self) -> bool {
        match &self.stage {
            Stage::New | Stage::Approved { .. } => false,
            Stage::Waiting(wait) => wait.awaited == Awaited::Result,
            _ => true,
        }
    }

    pub(crate) fn child(&self, key: &str) -> Option<&RunState> {
        self.children.iter().rfind(|(known, _)| &**known == key).map(|(_, child)| child)
    }

    fn child_mut(&mut self, key: &Arc<str>) -> &mut RunState {
        let index =
            self.children.iter().rposition(|(known, _)| known == key).unwrap_or_else(|| {
                self.children.push((key.clone(), RunState::default()));
                self.children.len() - 1
            });
        &mut self.children[index].1
    }

    fn waiting(&self) -> Vec<Waiting<'_>> {
        match &self.stage {
            Stage::Waiting(wait) => vec![Waiting { path: Vec::new(), open: self, wait }],
            Stage::Suspended(_) => self.waiting_beneath(),
            _ => Vec::new(),
        }
    }

    pub(crate) fn waiting_beneath(&self) -> Vec<Waiting<'_>> {
        let mut all = Vec::new();
        for (key, child) in &self.children {
            for mut waiting in child.open().map(OpenCalls::waiting).unwrap_or_default() {
                waiting.path.insert(0, (self.call.id(), key));
                all.push(waiting);
            }
        }
        all
    }
}

impl Waiting<'_> {
    /// The call that the application decides on: this one, or its question.
    pub(crate) fn shown(&self) -> &ToolCall {
        self.wait.question.as_ref().map_or(self.open.as_it_runs(), |asked| &asked.call)
    }

    /// The id of the outermost call that it is nested in, or its own.
    pub(crate) fn root_id(&self) -> &str {
        self.path.first().map_or(self.open.call.id(), |(id, _)| id)
    }

    pub(crate) fn is_nested(&self) -> bool {
        !self.path.is_empty()
    }

    /// `fact` about this call, as a fact of the outermost run.
    pub(crate) fn addressed(&self, fact: CallFact) -> Fact {
        let own = Fact::of_call(self.open.call.id(), fact);
        self.path.iter().rev().fold(own, |inner, (id, key)| {
            Fact::of_call(id, CallFact::Child { key: Arc::clone(key), fact: Box::new(inner) })
        })
    }
}
