//! Telling the model in use which models led to it, since that decides whose key it spends.

use std::sync::Arc;

use super::conversation::Conversation;
use crate::context::{Action, AnyContext, Env};
use crate::machine::Edit;
use crate::model::Model;
use crate::registry::Profile;

impl Conversation {
    /// Makes the model in use one that follows `earlier`.
    pub(super) fn follow(&mut self, earlier: Option<Model>, env: &Env) {
        let in_use = self.snapshot.setup.model(env);
        let Some(model) = earlier.and_then(|earlier| in_use?.following(&earlier)) else { return };
        let setup = Arc::make_mut(&mut self.snapshot.setup);
        if setup.chosen_model.is_some() || env.model.is_some() {
            setup.chosen_model = Some(model);
        } else {
            setup.default_model = Some(model);
        }
    }

    /// The same for the models of the agents before this one, which are not stored, and for that of
    /// the conversation around this one.
    pub(crate) fn follow_earlier_models(&mut self, ctx: &AnyContext, is_loaded: bool) {
        let env = &ctx.env;
        let first = self.registry.first.clone();
        if is_loaded && self.registry.active.agent != first.agent {
            let visited = self.state().steering().visited.clone();
            let since_first =
                visited.iter().rev().take_while(|it| Some(*it) != first.agent.as_ref());
            for agent in since_first.skip(1) {
                if let Ok(profile) = self.registry.agent(agent) {
                    self.follow_models_of(&profile, env);
                }
            }
        }
        self.follow_models_of(&first, env);
        let outer = ctx.scope.as_ref().and_then(|it| it.view(|run| run.setup.model(env).cloned()));
        self.follow(outer, env);
        self.follow(env.outer_model.clone(), env);
    }

    /// Follows the model that `profile` was steered to, and the one that it began with.
    fn follow_models_of(&mut self, profile: &Profile, env: &Env) {
        let edits = self.state().steering().edits.get(profile.agent.as_deref().unwrap_or_default());
        if let Some(edits) = edits {
            let steered = edits.iter().filter(|it| matches!(it, Edit::SetModel { .. }));
            // The nearest lends its key.
            let steered: Vec<_> = steered.rev().cloned().collect();
            // One that cannot be found has failed the load already.
            let actions = self.registry.resolve(profile, &self.snapshot.setup, &steered);
            for action in actions.unwrap_or_default() {
                if let Action::SetModel(model) = action {
                    self.follow(Some(model), env);
                }
            }
        }
        let chosen = self.registry.choice_for(profile).and_then(|choice| choice.model.as_ref());
        self.follow(chosen.or(env.model.as_ref()).or(profile.model.as_ref()).cloned(), env);
    }
}
