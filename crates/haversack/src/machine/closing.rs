//! Ending calls that are not over, and taking up again those that can go on.
//!
//! A run that is stopped gives every call a result, so that its history is valid. Until the model
//! has been sent those, the runs that were nested in the calls can still go on from where they were.

use std::sync::Arc;

use haversack_wire::{Message, ToolResult};

use super::calls::{OpenCall, OpenCalls, Stage};
use super::fact::{CallFact, Fact, Finished, Tally};
use super::state::{Progress, RunState};
use crate::outcome::{Outcome, ToolStatus};

impl RunState {
    /// The facts that end its turn, if nobody is working on that.
    pub(crate) fn cancelling(&self) -> Vec<Fact> {
        let mut facts = self.closing();
        let mut state = self.clone();
        facts.iter().for_each(|fact| state.apply(fact));
        facts.extend(state.open().is_some_and(OpenCalls::are_finished).then(|| state.settlement()));
        facts.push(Fact::Ended(Outcome::Cancelled));
        facts
    }

    /// The facts that give a result to each call that needs one, at any depth.
    pub(crate) fn closing(&self) -> Vec<Fact> {
        let closing = |open: &OpenCall| {
            let finished = Finished::new(open.closing_result(), open.closing_status());
            let own = Fact::of_call(open.call.id(), CallFact::Finished(Arc::new(finished)));
            open.closing_beneath().into_iter().chain([own])
        };
        let calls = self.open().map(OpenCalls::calls).unwrap_or_default();
        calls.iter().filter(|open| open.needs_closing()).flat_map(closing).collect()
    }

    /// Whether [`Fact::Reopened`] would let a nested run go on.
    pub(crate) fn can_reopen(&self) -> bool {
        let calls = match &self.open {
            // Others may be at work on any other call, through a response that has it.
            Some(open) if open.calls().iter().any(OpenCall::needs_closing) => return false,
            Some(open) => open.calls(),
            None => self.newest_settled(),
        };
        calls.iter().any(|call| call.can_go_on(self.is_at_limit()))
    }

    pub(super) fn reopen(&mut self) {
        if !self.can_reopen() {
            return;
        }
        if let (None, Some(calls)) = (&self.open, self.settled.take()) {
            let told = self.history.last().into_iter().flat_map(Message::results);
            let calls = calls.iter().zip(told).map(|(call, told)| call.as_settled(told)).collect();
            self.history = self.history.iter().take(self.history.len() - 1).cloned().collect();
            self.open = Some(OpenCalls::of(calls, self.history.clone()));
            self.is_unreviewed = false;
        }
        let is_at_limit = self.is_at_limit();
        let calls = self.open.iter_mut().flat_map(OpenCalls::calls_mut);
        calls.filter(|call| call.can_go_on(is_at_limit)).for_each(OpenCall::reopen);
    }

    pub(super) fn leave_nested_runs(&mut self) {
        self.settled = None;
        let calls = self.open.iter_mut().flat_map(OpenCalls::calls_mut);
        calls.for_each(|call| call.has_children_kept = false);
    }

    pub(super) fn take_review(&mut self) {
        self.is_unreviewed = false;
        let calls = self.settled.iter_mut().flat_map(Arc::make_mut);
        calls.for_each(|call| call.is_reviewed = true);
    }

    /// Keeps the calls that have just been settled, if one of them may yet go on.
    pub(super) fn keep_settled(&mut self, open: &OpenCalls) {
        let is_kept = open.calls().iter().any(|call| call.can_go_on(true));
        self.settled = is_kept.then(|| open.calls().into());
    }

    /// Those, while their results still end the history.
    fn newest_settled(&self) -> &[OpenCall] {
        let (Some(calls), Some(last)) = (&self.settled, self.history.last()) else { return &[] };
        let ids = calls.iter().map(|open| open.call.id());
        if last.results().map(ToolResult::call_id).eq(ids) { calls } else { &[] }
    }

    fn is_at_limit(&self) -> bool {
        matches!(&self.progress, Progress::Ended(outcome) if outcome.is_limit())
    }

    fn is_over(&self) -> bool {
        matches!(self.progress, Progress::Failed { .. } | Progress::Ended(Outcome::Cancelled))
            || self.outcome().is_some_and(|outcome| !outcome.is_waiting())
    }
}

impl OpenCall {
    /// A result from outside is left for a run to take, whose hooks may be there to redact it.
    pub(crate) fn needs_closing(&self) -> bool {
        self.finished().is_none() && !self.is_delivered()
    }

    /// The facts that end the runs nested in it, so that none of their calls waits or starts later.
    pub(crate) fn closing_beneath(&self) -> Vec<Fact> {
        let mut facts = Vec::new();
        for (key, child) in self.children.iter().filter(|(_, child)| !child.is_over()) {
            let nested = |fact| CallFact::Child { key: key.clone(), fact: Box::new(fact) };
            // Not settled, so that what its calls asked for and its hooks hold if it goes on.
            let ending = child.closing().into_iter().chain([Fact::Ended(Outcome::Cancelled)]);
            let nested = ending.map(nested);
            facts.extend(nested.map(|fact| Fact::of_call(self.call.id(), fact)));
        }
        facts
    }

    /// What becomes of it if it gets no further.
    pub(crate) fn closing_status(&self) -> ToolStatus {
        if self.has_begun() { ToolStatus::Unknown } else { ToolStatus::Cancelled }
    }

    pub(crate) fn closing_result(&self) -> ToolResult {
        ToolResult::failed(&self.call, self.closing_status().told())
    }

    /// A limit that a nested run met counts only if the run around it `is_at_limit` too. Otherwise it
    /// was the nested run's own, and the model is to decide what comes next.
    fn can_go_on(&self, is_at_limit: bool) -> bool {
        let has_met_limit = || self.children.iter().any(|(_, child)| child.is_at_limit());
        self.has_children_kept
            && self.finished().is_some_and(|finished| match finished.status {
                ToolStatus::Unknown => !self.children.is_empty(),
                ToolStatus::Failed => is_at_limit && has_met_limit(),
                _ => false,
            })
    }

    fn reopen(&mut self) {
        self.stage = Stage::Started;
        self.is_reviewed = false;
        for (_, child) in &mut self.children {
            if child.is_at_limit() || child.progress == Progress::Ended(Outcome::Cancelled) {
                child.reopen();
                child.progress = Progress::NotBegun;
            }
        }
    }

    /// With the result that the history has, which a hook may have changed since. To settle it again
    /// counts and does nothing twice.
    fn as_settled(&self, told: &ToolResult) -> Self {
        let status = self.finished().map_or(ToolStatus::Cancelled, |finished| finished.status);
        Self {
            stage: Stage::Finished(Arc::new(Finished::new(told.clone(), status))),
            // The note on edited arguments is part of that result.
            is_edited: self.is_edited && self.can_go_on(true),
            tally: Tally::default(),
            ..self.clone()
        }
    }
}
