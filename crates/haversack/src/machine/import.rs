//! A step of a journal in format 1, which says where the run stood after it and not how it got there.

use std::sync::Arc;

use haversack_wire::{Cost, History, Message, Reply, Role, Usage};
use serde::{Deserialize, Serialize};

use super::calls::OpenCalls;
use super::fact::Replied;
use super::splice::Splice;
use super::state::{Last, Progress, RunState, Spent};
use super::steering::Steering;
use crate::outcome::Outcome;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Import {
    /// What became of the messages before the new ones.
    pub(crate) earlier: Option<Splice>,
    pub(crate) messages: History,
    /// Present if it changed.
    pub(crate) steering: Option<Steering>,
    pub(crate) transfer: Option<String>,
    pub(crate) withheld: Vec<String>,
    /// Absent for an answer and for a pause.
    pub(crate) outcome: Option<Outcome>,
    pub(crate) spent: Option<Spent>,
    pub(crate) is_reply_paused: bool,
    pub(crate) pieces: Vec<Message>,
    pub(crate) usage: Usage,
    pub(crate) steps: u32,
}

impl Import {
    /// The step as it stood when only these of its messages were there.
    pub(super) fn with_only(&self, messages: History) -> Self {
        let replies = |messages: &History| messages.by_role(Role::Assistant).count() as u32;
        Self {
            earlier: self.earlier.clone(),
            steering: self.steering.clone(),
            usage: self.usage,
            steps: self.steps.saturating_sub(replies(&self.messages) - replies(&messages)),
            messages,
            ..Self::default()
        }
    }
}

impl RunState {
    pub(super) fn import(&mut self, step: &Import) {
        let open = self.open.take().filter(|_| step.messages.is_empty());
        if let Some(splice) = &step.earlier {
            self.history = splice.applied_to(&self.history);
        }
        self.history.extend(step.messages.iter().cloned());
        self.remember_ids(&step.messages);
        let open = open.filter(|open| open.base().last() == self.history.last());
        self.open = open.or_else(|| OpenCalls::at_end_of(&self.history, &step.withheld));
        self.reply = self.last_reply().map(|said| Arc::new(Replied::new(Reply::new(said.clone()))));
        self.pieces.clone_from(&step.pieces);
        self.last = match self.reply {
            Some(_) if step.is_reply_paused => Last::Piece,
            Some(_) => Last::Accepted,
            None => Last::Prompt,
        };

        if let Some(steering) = &step.steering {
            let before = self.steering();
            let is_same_first = before.first_agent == steering.first_agent;
            let earlier_visits =
                if is_same_first { before.earlier_visits } else { before.visited.len() };
            self.steering = Some(Arc::new(Steering { earlier_visits, ..steering.clone() }));
        }
        self.transfer.clone_from(&step.transfer);
        self.is_choice_spent = true;
        self.progress = match (&step.outcome, &self.open, &self.reply) {
            (Some(outcome), ..) => Progress::Ended(outcome.clone()),
            (None, Some(_), _) => Progress::UnderWay,
            (None, None, Some(_)) => Progress::Ended(Outcome::Finished),
            (None, None, None) => Progress::Ended(Outcome::Stopped),
        };
        self.usage = step.usage;
        self.cost = Cost::unknown(step.usage);
        self.steps = step.steps;
        self.spent = step.spent.map(|spent| Spent { own_steps: spent.steps, ..spent });
    }
}
