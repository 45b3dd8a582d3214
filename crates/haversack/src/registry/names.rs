//! Finding the tools and models that edits name.

use std::sync::Arc;

use haversack_wire::{Error, ErrorKind, Result};

use super::{Profile, Registry};
use crate::context::{Action, Setup};
use crate::hook::{HookEvent as _, MissingTool};
use crate::machine::Edit;
use crate::model::Model;

impl Registry {
    /// The actions that `edits` of the agent `owner` stand for.
    pub(crate) fn resolve(
        &self,
        owner: &Profile,
        setup: &Setup,
        edits: &[Edit],
    ) -> Result<Vec<Action>> {
        edits
            .iter()
            .filter_map(|edit| self.action(owner, setup, edit.clone()).transpose())
            .collect()
    }

    fn action(&self, owner: &Profile, setup: &Setup, edit: Edit) -> Result<Option<Action>> {
        let given = setup.given_to(&owner.agent).find(|action| action.to_edit() == edit);
        if let Some(action) = given {
            return Ok(Some(action.clone()));
        }
        Ok(Some(match edit {
            Edit::AddTool(name) => {
                let reachable = self.reachable();
                let mut profiles = std::iter::once(owner).chain(reachable.iter().map(Arc::as_ref));
                let found =
                    profiles.find_map(|it| it.spare_tools.get(&name).or(it.tools.get(&name)));
                let Some(tool) = found else {
                    // A deploy or a server may drop a tool, which must not end the session.
                    if !self.has_hooks::<MissingTool>()
                        && !owner.hooks.iter().any(|hook| hook.handles(MissingTool::NAME))
                    {
                        tracing::warn!(
                            tool = name,
                            "the conversation was given a tool that is not in `spare_tools`; going on without it"
                        );
                    }
                    return Ok(None);
                };
                Action::AddTool(tool.clone())
            }
            Edit::SetModel { id, params, has_settings: false, .. } => {
                Action::SetModel(Model::new(id).params(*params))
            }
            Edit::SetModel { id, params, has_settings: true, .. } => {
                Action::SetModel(self.spare_model(&id)?.with_own_params(*params))
            }
            Edit::SetInstructions { scope, text } => Action::SetInstructions { scope, text },
            Edit::RemoveInstructions(scope) => Action::RemoveInstructions(scope),
            Edit::SetDescription(description) => Action::SetDescription(description),
            Edit::SetParams(params) => Action::SetParams(params),
            Edit::RemoveTool(name) => Action::RemoveTool(name),
            Edit::ClearTools => Action::ClearTools,
            Edit::SetHistory(history) => Action::SetMessages(history),
            Edit::TrimHistory(trim) => Action::TrimMessages(trim),
            Edit::Stop => Action::Stop,
            Edit::Answer => Action::AnswerWithResult,
            Edit::Transfer(agent) => Action::TransferTo(agent),
            Edit::Escalate(reason) => Action::Escalate(reason),
            Edit::Splice(_) | Edit::RenewChoice => return Ok(None),
        }))
    }

    /// Only the id is stored, so a guess could send the conversation to another address or key.
    fn spare_model(&self, id: &str) -> Result<Model> {
        let reachable = self.reachable();
        let spares = reachable.iter().flat_map(|profile| &profile.spare_models);
        let mut listed = spares.filter(|model| model.id() == id && !model.is_plain());
        let advice = match listed.next() {
            Some(first) if listed.all(|model| model.has_settings_of(first)) => {
                return Ok(first.clone());
            }
            Some(_) => "`spare_models` has several of that id that may differ; list only one",
            None => "list that in `spare_models`, or give it to `.spare_model(…)`",
        };
        let message = format!(
            "cannot load the session: it uses the model `{id}` with settings of its own; {advice}"
        );
        Err(Error::new(ErrorKind::NotFound, message))
    }
}
