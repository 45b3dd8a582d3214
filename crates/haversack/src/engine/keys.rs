//! Telling the model in use which models led to it, since that decides whose key it spends.

use std::sync::Arc;

use super::conversation::Conversation;
use super::profile::Profile;
use crate::context::{Action, AnyContext, Env};
use crate::model::Model;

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

    /// The same for the models of the agents before this one, which a session does not store, and
    /// for that of the conversation around this one.
    pub(super) fn follow_earlier_models(&mut self, ctx: &AnyContext, is_loaded: bool) {
        let env = &ctx.env;
        let first = self.first.clone();
        if is_loaded && self.active.agent != first.agent {
            let reachable = first.reachable();
            let visited = self.snapshot.setup.visited.clone();
            let since_first =
                visited.iter().rev().take_while(|agent| Some(*agent) != first.agent.as_ref());
            for agent in since_first.skip(1) {
                if let Some(profile) = reachable.iter().find(|it| it.agent.as_ref() == Some(agent))
                {
                    self.follow_models_of(profile, env);
                }
            }
        }
        self.follow_models_of(&first, env);
        let outer = ctx.scope.as_ref().and_then(|it| it.view(|run| run.setup.model(env).cloned()));
        self.follow(outer, env);
    }

    /// Follows the model that `profile` was steered to, and the one that it began with.
    fn follow_models_of(&mut self, profile: &Profile, env: &Env) {
        let edits = self.snapshot.setup.edits.get(profile.agent.as_deref().unwrap_or_default());
        let steered = edits.into_iter().flatten().find_map(|action| match action {
            Action::SetModel(model) => Some(model.clone()),
            _ => None,
        });
        self.follow(steered, env);
        let choice = self.choices.iter().find(|choice| choice.agent == profile.agent);
        let chosen = choice.and_then(|choice| choice.model.as_ref());
        self.follow(chosen.or(env.model.as_ref()).or(profile.model.as_ref()).cloned(), env);
    }
}
