//! Where a run stands, and what each fact changes of that.

use std::collections::VecDeque;
use std::sync::Arc;

use haversack_wire::{Cost, FinishReason, History, Message, Reply, Role, Usage, Usd};
use serde::{Deserialize, Serialize};

use super::calls::{OpenCall, OpenCalls};
use super::fact::{Cut, Fact, Replied, Tally};
use super::steering::Steering;
use super::view::{Counted, Shelf};
use crate::outcome::Outcome;

/// For how many messages an id is remembered, so that one which is sent again is known.
const REMEMBERED_IDS: usize = 1000;

/// The state of a run at one moment. Cheap to clone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct RunState {
    /// As the model is sent it.
    pub(super) history: History,
    /// Present once that has been compacted.
    pub(super) shelf: Option<Arc<Shelf>>,
    pub(super) counted: Option<Counted>,
    pub(super) last: Last,
    /// The newest reply.
    pub(super) reply: Option<Arc<Replied>>,
    /// The pieces that came before it, if the provider paused it on the way.
    pub(super) pieces: Vec<Message>,
    /// Its calls, while their results are not in the history.
    pub(super) open: Option<OpenCalls>,
    /// The same once they are, while a run that is nested in one may yet go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) settled: Option<Arc<[OpenCall]>>,
    /// The newest step has not been shown to the hooks.
    pub(super) is_unreviewed: bool,

    pub(super) steering: Option<Arc<Steering>>,
    /// A forced choice of tool has had its reply.
    pub(super) is_choice_spent: bool,
    /// The handoff that is due. The first to be asked for wins, and so does the first ending.
    pub(super) transfer: Option<String>,
    pub(super) ending: Option<Outcome>,

    pub(super) progress: Progress,
    /// How many runs have ended or failed, which tells whom a stop was meant for.
    pub(super) runs_ended: u64,
    /// The messages that began the turn.
    pub(super) input: Option<History>,
    /// How many messages at the end of the history have had no reply.
    pub(super) unanswered: usize,
    /// How many of those, from the oldest, have been in a run that failed.
    pub(super) suspects: usize,
    pub(super) known_ids: Option<Arc<VecDeque<Arc<str>>>>,
    /// How often, in this turn, an answer was asked for again.
    pub(super) retries: u32,
    /// How often in a row the provider has paused the reply.
    pub(super) pauses: u32,

    pub(super) usage: Usage,
    pub(super) cost: Cost,
    /// The part of that which came before this turn.
    pub(super) earlier_cost: Cost,
    /// Where the run was last traced.
    pub(super) trace: Option<Arc<str>>,
    pub(super) steps: u32,
    /// Present while the run counts against limits.
    pub(super) spent: Option<Spent>,
}

/// What the history ends with, once no calls are open.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Last {
    /// Something that the model is to reply to.
    #[default]
    Prompt,
    /// A reply that the provider has paused.
    Piece,
    /// A reply without calls, not yet checked.
    Answer,
    Accepted,
    Rejected(String),
    /// Part of a reply that the user stopped.
    Stopped,
    /// Whatever was there when another agent took over.
    HandedOver,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Progress {
    #[default]
    NotBegun,
    UnderWay,
    Ended(Outcome),
    Failed {
        kind: String,
        message: Option<String>,
    },
}

/// What a run has used of its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Spent {
    /// The requests of the run and of all that are nested in it.
    pub(crate) steps: u32,
    pub(crate) tokens: u64,
    pub(crate) cost: Usd,
    /// The worst case of the request that is under way.
    pub(crate) reserved: Usd,
    /// Its own requests, handoffs included.
    pub(crate) own_steps: u32,
}

impl Spent {
    pub(super) fn add(&mut self, tally: &Tally) {
        self.cost += tally.cost.budgeted();
        self.steps = self.steps.saturating_add(tally.steps);
        self.tokens = self.tokens.saturating_add(tally.usage.total_tokens());
    }
}

impl RunState {
    pub(crate) fn fold<'a>(facts: impl IntoIterator<Item = &'a Fact>) -> Self {
        let mut state = Self::default();
        facts.into_iter().for_each(|fact| state.apply(fact));
        state
    }

    /// Never fails: a fact that does not fit the state changes nothing.
    pub(crate) fn apply(&mut self, fact: &Fact) {
        match fact {
            Fact::Chosen(agent) => {
                let keeps_active = self.open.is_some() && self.steering().agent.is_some();
                self.steering_mut().choose_first(agent.clone(), keeps_active);
            }
            Fact::FellBack => {
                self.steering_mut().fall_back();
                self.open.iter_mut().for_each(OpenCalls::withhold_all);
            }
            Fact::Messages(messages) => self.begin_turn(messages),
            Fact::Seeded(history) => self.seed(history),
            Fact::Began { is_limited } => {
                self.progress = Progress::UnderWay;
                self.spent = self.spent.or(is_limited.then(Spent::default));
                self.write_off();
            }
            Fact::Rejected { .. } | Fact::Emitted(_) => {}
            Fact::Refused { spared } => self.drop_unanswered(*spared),
            Fact::Nudged(nudge) => {
                self.retries += u32::from(matches!(self.last, Last::Rejected(_)));
                self.history.push(nudge.clone());
                self.last = Last::Prompt;
            }
            Fact::Diverted => self.count_step(&fact.tally()),
            Fact::Replied(reply) => {
                self.count_step(&fact.tally());
                self.take_reply(reply);
            }
            Fact::CutShort(cut) => {
                self.count(&fact.tally());
                self.take_cut(cut);
            }
            Fact::Call { .. } => self.open.iter_mut().for_each(|open| open.apply(fact)),
            Fact::Settled { history, corrections } => self.settle(history.as_ref(), corrections),
            Fact::Reopened => self.reopen(),
            Fact::Forked => self.leave_nested_runs(),
            Fact::Reviewed => self.take_review(),
            Fact::Checked { objection } => {
                self.last = objection.clone().map_or(Last::Accepted, Last::Rejected);
            }
            Fact::Prepared(edits) | Fact::Steered(edits) => {
                edits.iter().for_each(|edit| self.steer(edit, None))
            }
            Fact::Spent(tally) => self.count(tally),
            Fact::Prepaid(cost) => {
                self.earlier_cost = self.earlier_cost.since(cost);
                self.spent.iter_mut().for_each(|spent| spent.cost += cost.budgeted());
            }
            // A nested run may have only the limits of those around it.
            Fact::Reserved(most) => self.spent.get_or_insert_default().reserved = *most,
            Fact::Traced(span) => self.trace = Some(span.clone()),
            Fact::Compacted(compacted) => self.compact(compacted, !compacted.is_stored),
            Fact::Outgrew { model, tokens } => self.remember_window(model, *tokens),
            Fact::HandedOff(agent) => {
                self.steering_mut().activate(Some(agent.clone()));
                self.transfer = None;
                self.settled = None;
                self.is_choice_spent = false;
                self.last = Last::HandedOver;
            }
            Fact::HandoffDropped => self.transfer = None,
            Fact::Ending(ending) => self.ending.clone_from(ending),
            Fact::Ended(outcome) => self.end(outcome),
            Fact::Failed { kind, message } => {
                self.progress = Progress::Failed { kind: kind.clone(), message: message.clone() };
                self.ending = None;
                self.runs_ended += 1;
                self.suspects = self.unanswered;
            }
            Fact::Rewound { state, .. } => {
                // What was paid stays paid.
                *self = Self {
                    usage: self.total_usage(),
                    cost: self.total_cost(),
                    earlier_cost: self.total_cost(),
                    runs_ended: self.runs_ended + 1,
                    ..Self::clone(state)
                };
                if !matches!(self.progress, Progress::Ended(_)) {
                    self.end(&Outcome::Stopped);
                }
            }
            Fact::Restored(state) => self.clone_from(state),
            Fact::Imported(import) => self.import(import),
        }
    }

    fn begin_turn(&mut self, messages: &History) {
        if self.history.is_empty() {
            // The same history, so that what a codec has made of it is used again.
            self.history = messages.clone();
        } else {
            self.history.extend(messages.iter().cloned());
        }
        self.remember_ids(messages);
        self.suspects = self.suspects.min(self.unanswered);
        self.unanswered += messages.len();
        self.input = Some(messages.clone());
        self.is_choice_spent = messages.last().is_some_and(|last| last.role() == Role::Tool);
        self.last = Last::Prompt;
        self.pieces.clear();
        self.settled = None;
        self.is_unreviewed = false;
        self.progress = Progress::NotBegun;
        self.retries = 0;
        self.spent = None;
        self.earlier_cost = self.cost.clone();
    }

    #[cold]
    fn seed(&mut self, history: &History) {
        self.history.extend(history.iter().cloned());
        self.remember_ids(history);
        self.open = OpenCalls::at_end_of(&self.history, &[]);
        self.reply = self.last_reply().map(|said| Arc::new(Replied::new(Reply::new(said.clone()))));
        if self.open.is_none() {
            let is_answered = self.reply.is_some();
            self.last = if is_answered { Last::Accepted } else { Last::Prompt };
            self.end(&if is_answered { Outcome::Finished } else { Outcome::Stopped });
        }
    }

    pub(super) fn remember_ids(&mut self, messages: &History) {
        let of_users = messages.iter().filter(|message| message.role() == Role::User);
        for id in of_users.filter_map(Message::id) {
            let known = Arc::make_mut(self.known_ids.get_or_insert_default());
            if known.len() == REMEMBERED_IDS {
                known.pop_front();
            }
            known.push_back(id.into());
        }
    }

    #[cold]
    fn drop_unanswered(&mut self, spared: usize) {
        let spared = spared.min(self.unanswered);
        let from_end = |count| self.history.len().saturating_sub(count);
        let gone = from_end(self.unanswered)..from_end(spared);
        if let Some(known) = &mut self.known_ids {
            let ids = self.history.iter().skip(gone.start).take(gone.len()).filter_map(Message::id);
            Arc::make_mut(known).retain(|known| ids.clone().all(|id| id != &**known));
        }
        let kept = self.history.iter().enumerate().filter(|(index, _)| !gone.contains(index));
        self.history = kept.map(|(_, message)| message.clone()).collect();
        self.unanswered = spared;
        if spared == 0 {
            self.input = None;
            self.last = if self.last_reply().is_some() { Last::Accepted } else { Last::Prompt };
        }
    }

    fn take_reply(&mut self, reply: &Arc<Replied>) {
        self.add_piece(reply.clone());
        if reply.usage.input_tokens > 0 {
            let tokens = reply.size.unwrap_or(reply.usage.total_tokens());
            self.counted = Some(Counted { tokens, messages: self.history.len() });
        }
        self.steps = self.steps.saturating_add(1);
        self.is_choice_spent = true;
        self.open = OpenCalls::at_end_of(&self.history, &reply.withheld);
        self.is_unreviewed = self.open.is_none();
        self.last = if reply.is_paused { Last::Piece } else { Last::Answer };
        self.pauses = if reply.is_paused { self.pauses + 1 } else { 0 };
    }

    #[cold]
    fn take_cut(&mut self, cut: &Cut) {
        if cut.stays {
            let mut reply = Replied::new(Reply::new(cut.message.clone()));
            reply.finish_reason = FinishReason::Other("cancelled".into());
            reply.usage = cut.usage;
            reply.cost = cut.cost.clone();
            self.add_piece(Arc::new(reply));
            self.last = Last::Stopped;
        }
    }

    /// Adds a reply, which is the next piece of the one before if that is paused.
    fn add_piece(&mut self, reply: Arc<Replied>) {
        match self.last_reply().filter(|_| self.last == Last::Piece).cloned() {
            Some(piece) => self.pieces.push(piece),
            None => self.pieces.clear(),
        }
        self.history.push(reply.message.clone());
        self.reply = Some(reply);
        self.settled = None;
        self.unanswered = 0;
    }

    fn end(&mut self, outcome: &Outcome) {
        self.progress = Progress::Ended(outcome.clone());
        self.runs_ended += 1;
        self.ending = None;
        self.pauses = 0;
        // A run that waits is still the same run.
        if self.open.is_some() {
            return;
        }
        self.spent = None;
        self.is_unreviewed = false;
        match self.last {
            Last::Answer | Last::Accepted if self.last_reply().is_none() => {
                self.last = Last::Prompt
            }
            Last::Answer if *outcome == Outcome::Finished => self.last = Last::Accepted,
            Last::Rejected(_) if *outcome == Outcome::Finished => self.retries = u32::MAX,
            _ => {}
        }
    }

    /// Counts, in a copy for hooks to read, a reply that is not yet a fact.
    pub(crate) fn anticipate(&mut self, reply: &Tally) {
        self.count(reply);
        self.steps = self.steps.saturating_add(reply.steps);
    }

    /// Counts as spent what the requests had reserved that died with a worker, at any depth.
    pub(super) fn write_off(&mut self) -> Usd {
        let nested = self.open.as_mut().map_or(Usd::ZERO, OpenCalls::write_off);
        let Some(spent) = &mut self.spent else { return nested };
        let lost = std::mem::take(&mut spent.reserved) + nested;
        spent.cost += lost;
        lost
    }

    fn count_step(&mut self, tally: &Tally) {
        self.count(tally);
        if let Some(spent) = &mut self.spent {
            spent.own_steps = spent.own_steps.saturating_add(1);
            spent.reserved = Usd::ZERO;
        }
    }

    pub(super) fn count(&mut self, tally: &Tally) {
        self.usage += tally.usage;
        self.cost += &tally.cost;
        self.spent.iter_mut().for_each(|spent| spent.add(tally));
    }

    pub(super) fn steering_mut(&mut self) -> &mut Steering {
        Arc::make_mut(self.steering.get_or_insert_default())
    }
}

/// `history` without a last message whose calls are unanswered.
pub(crate) fn without_open_reply(history: &History) -> History {
    let is_open = history.last().is_some_and(|message| message.tool_calls().next().is_some());
    history.iter().take(history.len() - usize::from(is_open)).cloned().collect()
}
