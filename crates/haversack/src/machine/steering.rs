//! What prompts, tools and hooks can change, with tools, models and agents by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use haversack_wire::{History, Message, Params, Role, Str, ToolResult, Trim};
use serde::{Deserialize, Serialize};

use super::splice::Splice;
use super::state::{RunState, without_open_reply};
use crate::outcome::Outcome;

/// Beyond these, an agent's earlier visits are forgotten.
const REMEMBERED_VISITS: usize = 100;

/// An [`Action`](crate::Action), as it is stored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Edit {
    SetInstructions {
        scope: String,
        text: Str,
    },
    RemoveInstructions(String),
    SetDescription(String),
    SetModel {
        id: String,
        params: Box<Params>,
        /// It had a key, an address or the like, which are never stored.
        has_settings: bool,
        /// It came after a model with a key of its own, which decides whose key it spends.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        follows_key: bool,
    },
    SetParams(Box<Params>),
    AddTool(String),
    RemoveTool(String),
    ClearTools,
    SetHistory(History),
    TrimHistory(Trim),
    /// What came of either of those two.
    Splice(Splice),
    /// The caller forces a choice of tool anew.
    RenewChoice,
    Stop,
    Answer,
    Transfer(String),
    Escalate(String),
}

/// Who is answering, and what has been changed about them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Steering {
    /// The agent that the application ran.
    pub(crate) first_agent: Option<Arc<str>>,
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) visited: Vec<Arc<str>>,
    /// How many of those answered for another first agent.
    pub(crate) earlier_visits: usize,
    /// By scope.
    pub(crate) instructions: BTreeMap<String, Str>,
    /// By agent, to be made again whenever that is active.
    pub(crate) edits: BTreeMap<Arc<str>, Vec<Edit>>,
}

impl Steering {
    pub(super) const fn new() -> Self {
        Self {
            first_agent: None,
            agent: None,
            visited: Vec::new(),
            earlier_visits: 0,
            instructions: BTreeMap::new(),
            edits: BTreeMap::new(),
        }
    }

    pub(super) fn choose_first(&mut self, agent: Option<Arc<str>>, keeps_active: bool) {
        self.earlier_visits = self.visited.len();
        self.first_agent.clone_from(&agent);
        if !keeps_active {
            self.activate(agent);
        }
    }

    pub(super) fn fall_back(&mut self) {
        self.choose_first(self.first_agent.clone(), false);
    }

    pub(super) fn activate(&mut self, agent: Option<Arc<str>>) {
        self.visited.extend(agent.clone().filter(|agent| self.visited.last() != Some(agent)));
        self.agent = agent;
        while self.visited.len() > REMEMBERED_VISITS {
            // Which model and key are handed down depends only on each agent's last visit.
            let is_repeated = |&at: &usize| self.visited[at + 1..].contains(&self.visited[at]);
            let Some(oldest) = (0..self.visited.len()).find(is_repeated) else { break };
            self.visited.remove(oldest);
            self.earlier_visits -= usize::from(oldest < self.earlier_visits);
        }
    }
}

impl Edit {
    pub(crate) fn rewrites_history(&self) -> bool {
        matches!(self, Self::SetHistory(_) | Self::TrimHistory(_) | Self::Splice(_))
    }

    pub(super) fn as_splice(&self) -> Option<&Splice> {
        if let Self::Splice(splice) = self { Some(splice) } else { None }
    }

    /// This edit, without reference to the history `base`.
    pub(crate) fn spelled_out(&self, base: Option<&History>) -> Self {
        match (self, base) {
            (Self::Splice(splice), Some(base)) => Self::SetHistory(splice.applied_to(base)),
            _ => self.clone(),
        }
    }

    /// Whether `self` leaves nothing of the `earlier` change to an agent.
    fn supersedes(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (
                Self::SetModel { has_settings: false, follows_key: true, .. },
                Self::SetModel { has_settings: true, .. },
            ) => false,
            (Self::SetDescription(_), Self::SetDescription(_))
            | (Self::SetModel { .. }, Self::SetModel { .. })
            | (Self::ClearTools, Self::ClearTools | Self::AddTool(_)) => true,
            (Self::SetParams(new), Self::SetParams(old)) => old.clone().merged(new) == **new,
            (
                Self::AddTool(new) | Self::RemoveTool(new),
                Self::AddTool(old) | Self::RemoveTool(old),
            ) => new == old,
            _ => false,
        }
    }
}

impl RunState {
    /// `result` is that of the call which asked for the edit.
    pub(super) fn steer(&mut self, edit: &Edit, result: Option<&ToolResult>) {
        let mut end = |outcome| _ = self.ending.get_or_insert(outcome);
        match edit {
            Edit::Stop => end(Outcome::Stopped),
            Edit::Answer => end(result
                .map_or(Outcome::Stopped, |result| Outcome::Answered { result: result.clone() })),
            Edit::Escalate(reason) => end(Outcome::Escalated { reason: reason.clone() }),
            Edit::Transfer(agent) => _ = self.transfer.get_or_insert_with(|| agent.clone()),
            Edit::SetHistory(history) => self.rewrite(history.clone()),
            Edit::TrimHistory(trim) => self.rewrite(self.trimmed(*trim)),
            Edit::Splice(splice) => self.rewrite(splice.applied_to(&self.history)),
            Edit::RenewChoice => self.is_choice_spent = false,
            Edit::SetInstructions { scope, text } => {
                self.steering_mut().instructions.insert(scope.clone(), text.clone());
            }
            Edit::RemoveInstructions(scope) => _ = self.steering_mut().instructions.remove(scope),
            Edit::SetDescription(_)
            | Edit::SetModel { .. }
            | Edit::SetParams(_)
            | Edit::AddTool(_)
            | Edit::RemoveTool(_)
            | Edit::ClearTools => {
                if matches!(edit, Edit::SetParams(params) if params.tool_choice.is_some()) {
                    self.is_choice_spent = false;
                }
                let steering = self.steering_mut();
                let edits = steering.edits.entry(steering.agent.clone().unwrap_or_default());
                let edits = edits.or_default();
                edits.retain(|earlier| !edit.supersedes(earlier));
                edits.push(edit.clone());
            }
        }
    }

    /// Replaces the history. A reply that is being served stays, since its results are yet to come.
    fn rewrite(&mut self, history: History) {
        self.history = match self.history.last().filter(|_| self.open.is_some()) {
            Some(open) if history.last() != Some(open) => {
                without_open_reply(&history).iter().chain([open]).cloned().collect()
            }
            _ => history,
        };
        self.forget_what_left();
        self.recount_unanswered();
    }

    /// Once the history has been made anew, only the user's messages at its end count as unanswered.
    pub(super) fn recount_unanswered(&mut self) {
        let is_question = |said: &&Message| said.role() == Role::User && !said.is_summary();
        let questions = self.history.iter().rev().take_while(is_question);
        self.unanswered = self.unanswered.min(questions.count());
    }
}
