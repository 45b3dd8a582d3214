//! The lines of a journal in format 1, as facts.

use std::sync::Arc;

use haversack_wire::{Cost, History, Message, Role, ToolCall, ToolResult, Usage};
use serde::Deserialize;

use crate::machine::{
    Awaited, CallFact, Edit, Fact, Finished, Import, RunState, Spent, Splice, Steering, Tally, Wait,
};
use crate::outcome::{Outcome, ToolStatus};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Step(Box<Step>),
    Paused {
        call: ToolCall,
    },
    Approved {
        call_id: String,
    },
    Started {
        call_id: String,
    },
    Finished {
        result: ToolResult,
        status: ToolStatus,
        #[serde(default)]
        actions: Vec<Edit>,
        /// What its nested calls cost.
        usage: Usage,
    },
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Step {
    /// Whether `messages` are the whole history rather than an addition to it.
    replace: bool,
    messages: Vec<Message>,
    setup: Option<Steering>,
    transfer: Option<String>,
    withheld: Vec<String>,
    outcome: Option<Outcome>,
    spent: Option<Spent>,
    reply_paused: bool,
    /// How many messages before the newest are earlier pieces of the same reply.
    earlier_pieces: usize,
    /// The pieces before those, which are no longer in the history.
    trimmed_pieces: Vec<Message>,
    usage: Usage,
    steps: u32,
}

impl Entry {
    pub(super) fn into_facts(self, place: usize, state: &RunState) -> Vec<Fact> {
        match self {
            Self::Step(step) => vec![Fact::Imported(Arc::new(step.into_import(place, state)))],
            Self::Paused { call } => {
                let wait = Wait::new(Awaited::Decision, call.arguments().clone());
                vec![Fact::of_call(call.id(), CallFact::Waits(Arc::new(wait)))]
            }
            Self::Approved { call_id } => {
                vec![Fact::of_call(&call_id, CallFact::Approved { edited: None })]
            }
            Self::Started { call_id } => {
                vec![Fact::of_call(
                    &call_id,
                    CallFact::Started { arguments: None, runs_once: false },
                )]
            }
            Self::Finished { result, status, actions, usage } => {
                let id = result.call_id().to_owned();
                let open = state.open().and_then(|open| open.calls().get(open.index_of(&id)?));
                let is_handoff = open.is_some_and(|it| it.call.name().starts_with("transfer_to_"));
                // A result that took another's place repeats its cost.
                let is_first = open.is_some_and(|open| open.finished().is_none());
                let spent = Tally { usage, cost: Cost::unknown(usage), steps: 0 };
                let spent = is_first.then(|| CallFact::Spent(Box::new(spent)));
                let finished = Finished { result, status, edits: actions, is_handoff };
                let facts = spent.into_iter().chain([CallFact::Finished(Arc::new(finished))]);
                facts.map(|fact| Fact::of_call(&id, fact)).collect()
            }
        }
    }
}

impl Step {
    fn into_import(self, place: usize, state: &RunState) -> Import {
        let old = state.history();
        let mut unmatched = old.iter();
        let mut carried_over = 0;
        let mut messages = Vec::with_capacity(self.messages.len());
        for (index, message) in self.messages.into_iter().enumerate() {
            let mut rest = unmatched.clone();
            messages.push(
                match self.replace.then(|| rest.find(|old| **old == message)).flatten() {
                    Some(same) => {
                        unmatched = rest;
                        carried_over = index + 1;
                        same.clone()
                    }
                    // By its place, so that it has the same id whenever it is read.
                    None if message.role() != Role::Tool => {
                        message.with_id(format!("msg_{place}_{index}"))
                    }
                    None => message,
                },
            );
        }
        let before = old.iter().filter(|_| !self.replace);
        let standing = before.chain(&messages).rev().skip(1).take(self.earlier_pieces);
        let mut standing: Vec<_> = standing.cloned().collect();
        standing.reverse();

        let new = messages.split_off(carried_over);
        Import {
            earlier: self.replace.then(|| Splice::between(old, &History::from(messages))).flatten(),
            messages: new.into(),
            steering: self.setup,
            transfer: self.transfer,
            withheld: self.withheld,
            outcome: self.outcome,
            spent: self.spent,
            is_reply_paused: self.reply_paused,
            pieces: [self.trimmed_pieces, standing].concat(),
            usage: self.usage,
            steps: self.steps,
        }
    }
}
