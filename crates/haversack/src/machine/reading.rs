//! What can be read off a run's state.

use std::sync::Arc;

use haversack_wire::runtime::TokenCount;
use haversack_wire::{Cost, History, Message, Role, Str, ToolCall, Usage};

use super::calls::{OpenCall, OpenCalls};
use super::fact::{Awaited, CallFact, Fact, Replied};
use super::state::{Last, Progress, RunState, Spent};
use super::steering::Steering;
use crate::outcome::Outcome;

impl RunState {
    pub(crate) fn history(&self) -> &History {
        &self.history
    }

    /// The whole history, with the results that its open calls have.
    pub(super) fn messages(&self) -> History {
        let whole = self.whole(&self.history);
        match self.open() {
            Some(open) => whole.with_open_results(Arc::new(open.results_so_far())),
            None => whole,
        }
    }

    /// The call whose tool `fact` has just started, at any depth.
    pub(crate) fn started_by(&self, fact: &Fact) -> Option<&ToolCall> {
        let Fact::Call { id, fact } = fact else { return None };
        let open = self.open()?;
        let call = &open.calls()[open.index_of(id)?];
        match fact {
            CallFact::Started { .. } => Some(call.as_it_runs()),
            CallFact::Child { key, fact } => call.child(key)?.started_by(fact),
            _ => None,
        }
    }

    pub(crate) fn steering(&self) -> &Steering {
        static UNSTEERED: Steering = Steering::new();
        self.steering.as_deref().unwrap_or(&UNSTEERED)
    }

    pub(crate) fn open(&self) -> Option<&OpenCalls> {
        self.open.as_ref()
    }

    pub(crate) fn reply(&self) -> Option<&Replied> {
        self.reply.as_deref()
    }

    /// The reply that ends the history.
    pub(crate) fn last_reply(&self) -> Option<&Message> {
        self.history.last().filter(|last| last.role() == Role::Assistant)
    }

    pub(crate) fn earlier_pieces(&self) -> &[Message] {
        &self.pieces
    }

    /// The newest reply's text, with that of its earlier pieces.
    pub(crate) fn text(&self) -> Str {
        let Some(Replied { message, .. }) = self.reply() else { return Str::default() };
        // Text before a tool call is no part of an answer.
        if self.pieces.is_empty() || message.tool_calls().next().is_some() {
            return message.text();
        }
        let pieces = self.pieces.iter().chain([message]);
        pieces.map(|piece| piece.text().to_string()).collect::<String>().into()
    }

    /// Why the answer was found not to fit.
    pub(crate) fn objection(&self) -> Option<&str> {
        if let Last::Rejected(why) = &self.last { Some(why) } else { None }
    }

    pub(crate) fn ending(&self) -> Option<&Outcome> {
        self.ending.as_ref()
    }

    pub(crate) fn transfer(&self) -> Option<&str> {
        self.transfer.as_deref()
    }

    pub(crate) fn is_choice_spent(&self) -> bool {
        self.is_choice_spent
    }

    pub(crate) fn steps(&self) -> u32 {
        self.steps
    }

    /// What the conversation has cost, the runs in its open calls included.
    pub(crate) fn total_usage(&self) -> Usage {
        self.usage + self.open().map(|open| open.tally().usage).unwrap_or_default()
    }

    pub(crate) fn total_cost(&self) -> Cost {
        let mut cost = self.cost.clone();
        self.open().inspect(|open| cost += &open.tally().cost);
        cost
    }

    pub(crate) fn turn_cost(&self) -> Cost {
        self.total_cost().since(&self.earlier_cost)
    }

    /// What was spent between `start` and the beginning of this turn, if anything.
    pub(crate) fn cost_before_turn_since(&self, start: &Cost) -> Option<Cost> {
        (self.earlier_cost.requests() > start.requests()).then(|| self.earlier_cost.since(start))
    }

    pub(crate) fn token_count(&self) -> Option<TokenCount> {
        self.reply.as_ref()?.token_count.as_deref().copied()
    }

    pub(crate) fn trace(&self) -> Option<&str> {
        self.trace.as_deref()
    }

    pub(crate) fn spent(&self) -> Option<Spent> {
        let mut spent = self.spent?;
        spent.add(&self.open().map(OpenCalls::tally).unwrap_or_default());
        Some(spent)
    }

    pub(crate) fn progress(&self) -> &Progress {
        &self.progress
    }

    pub(crate) fn runs_ended(&self) -> u64 {
        self.runs_ended
    }

    pub(crate) fn is_under_way(&self) -> bool {
        self.progress == Progress::UnderWay
    }

    /// How the last run ended. `None` if the turn is not over.
    pub(crate) fn outcome(&self) -> Option<Outcome> {
        match (&self.open, &self.progress) {
            // A stop leaves results from outside for the next run's hooks.
            (Some(open), Progress::Ended(Outcome::Cancelled))
                if open.calls().iter().any(OpenCall::is_delivered) =>
            {
                Some(Outcome::Cancelled)
            }
            (Some(_), _) => self.waiting_outcome(),
            (None, Progress::Ended(outcome)) if !outcome.is_waiting() => Some(outcome.clone()),
            _ if self.history.is_empty() => Some(Outcome::Stopped),
            _ if self.input.is_none() && self.last == Last::Accepted => Some(Outcome::Finished),
            _ => None,
        }
    }

    /// Decisions come first, since a person is to see them.
    pub(crate) fn waiting_outcome(&self) -> Option<Outcome> {
        let open = self.open()?;
        match (open.waiting_for(Awaited::Decision), open.waiting_for(Awaited::Result)) {
            (calls, _) if !calls.is_empty() => Some(Outcome::AwaitingApproval { calls }),
            (_, calls) if !calls.is_empty() => Some(Outcome::AwaitingResults { calls }),
            _ => None,
        }
    }

    pub(crate) fn knows_message(&self, id: &str) -> bool {
        self.known_ids.iter().flat_map(|known| known.iter()).any(|known| &**known == id)
    }

    /// The id of the message that began the newest turn.
    pub(crate) fn turn_id(&self) -> Option<&str> {
        self.input.as_ref()?.last()?.id()
    }

    /// Whether the newest turn began with the message `id`.
    pub(crate) fn is_turn_of(&self, id: &str) -> bool {
        self.input.iter().flat_map(History::iter).any(|message| message.id() == Some(id))
    }

    /// Whether `messages` say again what began a turn that has no answer. One whose worker `is_gone`
    /// has none, however far it had come.
    pub(crate) fn is_sent_again(&self, messages: &History, is_gone: bool) -> bool {
        let has_ended = matches!(self.progress, Progress::Ended(_)) && self.open.is_none();
        let is_unanswered = self.unanswered > 0 || (is_gone && !has_ended);
        let has_own_id = messages.iter().any(|message| message.id().is_some());
        is_unanswered && !has_own_id && self.input.as_ref() == Some(messages)
    }
}
