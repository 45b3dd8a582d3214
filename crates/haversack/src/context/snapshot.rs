//! A conversation as its prompts, tools and hooks see it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use haversack_wire::{History, Message, Params, Request, Role, Str, ToolResult, Trim, Usage};

use super::action::{Action, Flow};
use super::env::Env;
use super::toolkit::Tools;
use crate::model::Model;
use crate::outcome::Outcome;
use crate::session::PendingState;

/// The state of a conversation at one moment. Cheap to clone.
#[derive(Clone, Default)]
pub(crate) struct Snapshot {
    pub(crate) history: History,
    /// Counts the times that the history was changed other than by appending.
    pub(crate) rewrites: u32,
    pub(crate) usage: Usage,
    pub(crate) steps: u32,
    pub(crate) setup: Arc<Setup>,
    pub(crate) flow: Flow,
    /// A forced tool choice has had its reply.
    pub(crate) tool_choice_spent: bool,
    /// The provider paused the newest reply, and goes on with it if it is sent back.
    pub(crate) is_reply_paused: bool,
    /// The pieces that came before the newest reply, if the provider paused it on the way.
    pub(crate) earlier_pieces: Vec<Message>,
    /// The `temp:` keys of this user turn, as JSON.
    pub(crate) temp: Arc<Mutex<HashMap<String, String>>>,
    /// Present when the conversation is journalled.
    pub(crate) pending_state: Option<Arc<PendingState>>,
}

/// Who is answering, and with what.
#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub(crate) agent: Option<Arc<str>>,
    pub(crate) description: Arc<str>,
    pub(crate) default_instructions: Option<Str>,
    pub(crate) scopes: BTreeMap<String, Str>,
    pub(crate) format_instructions: Option<Str>,
    pub(crate) default_model: Option<Model>,
    pub(crate) default_params: Params,
    /// Set by the call or by an action.
    pub(crate) chosen_model: Option<Model>,
    pub(crate) chosen_params: Params,
    pub(crate) tools: Tools,
    pub(crate) visited: Vec<Arc<str>>,
    /// The actions that changed each agent, kept to be applied again when it is next active.
    pub(crate) edits: BTreeMap<Arc<str>, Vec<Action>>,
}

impl Snapshot {
    /// Applies one action. `result` is that of the call which asked for it.
    pub(crate) fn apply(&mut self, action: &Action, result: Option<&ToolResult>) {
        let mut end = |outcome| _ = self.flow.end.get_or_insert(outcome);
        match action {
            Action::Stop => end(Outcome::Stopped),
            Action::AnswerWithResult => end(result
                .map_or(Outcome::Stopped, |result| Outcome::Answered { result: result.clone() })),
            Action::Escalate(reason) => end(Outcome::Escalated { reason: reason.clone() }),
            Action::TransferTo(agent) => {
                self.flow.transfer.get_or_insert_with(|| agent.clone());
            }
            Action::SetMessages(history) => self.rewrite(history.clone()),
            // The reply being served stays whole, so its text must not be kept a second time.
            Action::TrimMessages(Trim::ToolTraffic) => {
                self.rewrite(without_open_reply(&self.history).trimmed(Trim::ToolTraffic));
            }
            Action::TrimMessages(trim) => self.rewrite(self.history.trimmed(*trim)),
            Action::SetInstructions { scope, text } => {
                if self.setup.scopes.get(scope) != Some(text) {
                    Arc::make_mut(&mut self.setup).scopes.insert(scope.clone(), text.clone());
                }
            }
            Action::RemoveInstructions(scope) => {
                drop(Arc::make_mut(&mut self.setup).scopes.remove(scope))
            }
            _ => {
                if matches!(action, Action::SetParams(params) if params.tool_choice.is_some()) {
                    self.tool_choice_spent = false;
                }
                Arc::make_mut(&mut self.setup).edit(action);
            }
        }
    }

    /// The reply whose calls have no results yet.
    pub(crate) fn open_reply(&self) -> Option<&Message> {
        self.history.last().filter(|message| message.tool_calls().next().is_some())
    }

    /// The reply that ends the history.
    pub(crate) fn last_reply(&self) -> Option<&Message> {
        self.history.last().filter(|last| last.role() == Role::Assistant)
    }

    /// Adds a reply, which is the next piece of the last one if that is paused.
    pub(crate) fn push_reply(&mut self, reply: Message, is_paused: bool) {
        match self.last_reply().filter(|_| self.is_reply_paused).cloned() {
            Some(piece) => self.earlier_pieces.push(piece),
            None => self.earlier_pieces.clear(),
        }
        self.is_reply_paused = is_paused;
        self.history.push(reply);
    }

    /// Adds a message of the caller's, which leaves a paused reply as it is.
    pub(crate) fn push_input(&mut self, message: Message) {
        self.is_reply_paused = false;
        self.earlier_pieces.clear();
        self.history.push(message);
    }

    /// The earlier pieces of a reply that ends the history: those that a trim has taken, and how
    /// many still stand before it.
    pub(crate) fn pieces_to_store(&self) -> (Vec<Message>, usize) {
        if self.last_reply().is_none() {
            return (Vec::new(), 0);
        }
        let said = self.history.iter().rev().skip(1);
        let kept = said.zip(self.earlier_pieces.iter().rev()).take_while(|(a, b)| a == b).count();
        (self.earlier_pieces[..self.earlier_pieces.len() - kept].to_vec(), kept)
    }

    /// Undoes [`Self::pieces_to_store`].
    pub(crate) fn recall_pieces(&mut self, trimmed: Vec<Message>, kept: usize) {
        let standing: Vec<_> = self.history.iter().rev().skip(1).take(kept).collect();
        self.earlier_pieces = trimmed;
        self.earlier_pieces.extend(standing.into_iter().rev().cloned());
    }

    /// Replaces the history. A reply that is being served stays, since its results are yet to come.
    pub(crate) fn rewrite(&mut self, history: History) {
        let history = match self.open_reply() {
            Some(open) if history.last() != Some(open) => {
                without_open_reply(&history).iter().chain([open]).cloned().collect()
            }
            _ => history,
        };
        if history != self.history {
            self.history = history;
            self.rewrites += 1;
        }
    }

    pub(crate) fn system_prompt(&self) -> Option<Str> {
        let mut request = Request::new("", self.history.clone());
        request.instructions = self.setup.instructions();
        request.system_prompt()
    }
}

/// `history` without a last message whose calls are unanswered.
pub(crate) fn without_open_reply(history: &History) -> History {
    let is_open = history.last().is_some_and(|message| message.tool_calls().next().is_some());
    history.iter().take(history.len() - usize::from(is_open)).cloned().collect()
}

impl Setup {
    /// The default instructions, then the scopes by name, then those of the answer's format.
    pub(crate) fn instructions(&self) -> Option<Str> {
        if self.scopes.is_empty() && self.format_instructions.is_none() {
            return self.default_instructions.clone();
        }
        let texts = self
            .default_instructions
            .iter()
            .chain(self.scopes.values())
            .chain(&self.format_instructions);
        let texts: Vec<_> = texts.filter(|text| !text.is_empty()).map(Str::to_text).collect();
        Some(texts.join("\n\n").into())
    }

    /// The model of the call or of an action, else the context's, else the attribute's.
    pub(crate) fn model<'a>(&'a self, env: &'a Env) -> Option<&'a Model> {
        self.chosen_model.as_ref().or(env.model.as_ref()).or(self.default_model.as_ref())
    }

    /// The parameters in force. A model that overrules the attribute's also overrules its parameters.
    pub(crate) fn params(&self, env: &Env) -> Params {
        let params = match (self.chosen_model.as_ref().or(env.model.as_ref()), &self.default_model)
        {
            (Some(model), _) => self.default_params.clone().merged(model.own_params()),
            (None, Some(model)) => model.own_params().clone().merged(&self.default_params),
            (None, None) => self.default_params.clone(),
        };
        params.merged(&self.chosen_params)
    }

    /// Applies again what actions did to the active agent earlier.
    pub(crate) fn redo_edits(&mut self) {
        let edits = self.edits.get(self.agent.as_deref().unwrap_or_default()).cloned();
        edits.iter().flatten().for_each(|action| self.change(action));
    }

    fn edit(&mut self, action: &Action) {
        self.change(action);
        let edits = self.edits.entry(self.agent.clone().unwrap_or_default()).or_default();
        edits.retain(|earlier| !action.supersedes(earlier));
        edits.push(action.clone());
    }

    fn change(&mut self, action: &Action) {
        match action {
            Action::SetDescription(description) => self.description = description.as_str().into(),
            Action::SetModel(model) => self.chosen_model = Some(model.clone()),
            Action::SetParams(params) => {
                self.chosen_params = std::mem::take(&mut self.chosen_params).merged(params)
            }
            Action::AddTool(tool) => {
                let tools = self.tools.edit();
                match tools.iter_mut().find(|known| known.name() == tool.name()) {
                    Some(known) => known.clone_from(tool),
                    None => tools.push(tool.clone()),
                }
            }
            Action::RemoveTool(name) => self.tools.edit().retain(|tool| tool.name() != name),
            Action::ClearTools => self.tools.edit().retain(|tool| tool.is_handoff),
            _ => {}
        }
    }
}
