//! The tools, model and instructions of the agent that is answering.

use std::sync::Arc;

use haversack_wire::{Params, Str};

use super::action::Action;
use super::env::Env;
use super::toolkit::Tools;
use crate::model::{Model, SharedParams};

#[derive(Clone, Default)]
pub(crate) struct Setup {
    pub(crate) description: Arc<str>,
    pub(crate) default_instructions: Option<Str>,
    pub(crate) format_instructions: Option<Str>,
    pub(crate) default_model: Option<Model>,
    pub(crate) default_params: SharedParams,
    /// Set by the call or by an action.
    pub(crate) chosen_model: Option<Model>,
    pub(crate) chosen_params: SharedParams,
    pub(crate) tools: Tools,
    /// The tools and models that actions have given to each agent. The state has only their names.
    given: Vec<(Option<Arc<str>>, Action)>,
}

impl Setup {
    /// The model of the call or of an action, else the context's, else the attribute's.
    pub(crate) fn model<'a>(&'a self, env: &'a Env) -> Option<&'a Model> {
        self.chosen_model.as_ref().or(env.model.as_ref()).or(self.default_model.as_ref())
    }

    /// The parameters in force. A model that overrules the attribute's also overrules its parameters.
    pub(crate) fn params(&self, env: &Env) -> Params {
        let params = match (self.chosen_model.as_ref().or(env.model.as_ref()), &self.default_model)
        {
            (Some(model), _) => self.default_params.merged(model.own_params()),
            (None, Some(model)) => model.own_params().merged(&self.default_params),
            (None, None) => self.default_params.clone(),
        };
        params.merged(&self.chosen_params).to_params()
    }

    pub(super) fn is_changed_by(action: &Action) -> bool {
        use Action::{AddTool, ClearTools, RemoveTool, SetDescription, SetModel, SetParams};
        matches!(
            action,
            SetDescription(_)
                | SetModel(_)
                | SetParams(_)
                | AddTool(_)
                | RemoveTool(_)
                | ClearTools
        )
    }

    /// Does `action` to the active `agent`, and keeps any tool or model that it brings.
    pub(super) fn learn(&mut self, agent: &Option<Arc<str>>, action: &Action) {
        self.change(action);
        let is_replaced = |earlier: &Action| match (earlier, action) {
            (Action::AddTool(earlier), Action::AddTool(tool)) => earlier.name() == tool.name(),
            (Action::AddTool(earlier), Action::RemoveTool(name)) => earlier.name() == name,
            (Action::AddTool(_), Action::ClearTools) => true,
            (Action::SetModel(_), Action::SetModel(_)) => true,
            _ => false,
        };
        self.given.retain(|(owner, earlier)| owner != agent || !is_replaced(earlier));
        if matches!(action, Action::AddTool(_) | Action::SetModel(_)) {
            self.given.push((agent.clone(), action.clone()));
        }
    }

    /// The actions that have given `agent` a tool or a model.
    pub(crate) fn given_to(&self, agent: &Option<Arc<str>>) -> impl Iterator<Item = &Action> {
        self.given.iter().filter(move |(owner, _)| owner == agent).map(|(_, action)| action)
    }

    pub(crate) fn change(&mut self, action: &Action) {
        match action {
            Action::SetDescription(description) => self.description = description.as_str().into(),
            Action::SetModel(model) => self.chosen_model = Some(model.clone()),
            Action::SetParams(params) => self.chosen_params.merge(params),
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
