//! The agents that can be handed to, some of which compute their options from the context.

use std::collections::HashSet;
use std::sync::Arc;

use haversack_wire::Result;

use super::{Profile, Registry};
use crate::context::AnyContext;
use crate::machine::Steering;

impl Registry {
    /// The first profile and every one that its handoffs lead to, nearest first.
    pub(super) fn reachable(&self) -> Vec<Arc<Profile>> {
        let mut found = vec![self.first.clone()];
        let mut next = 0;
        while let Some(profile) = found.get(next).cloned() {
            for target in &profile.handoffs {
                let name = Some(target.agent());
                if !found.iter().any(|known| known.agent.as_deref() == name) {
                    found.push(self.completed(name).unwrap_or_else(|| target.profile()));
                }
            }
            next += 1;
        }
        found
    }

    /// `profile` with the options that it computes, which it does once in a conversation.
    pub(crate) async fn complete(
        &mut self,
        profile: Arc<Profile>,
        ctx: &AnyContext,
    ) -> Result<Arc<Profile>> {
        let Some(complete) = &profile.complete else { return Ok(profile) };
        if let Some(completed) = self.completed(profile.agent.as_deref()) {
            return Ok(completed);
        }
        let completed = complete(ctx).await?;
        self.completed.push(completed.clone());
        Ok(completed)
    }

    /// Completes the active agent, and those before it, which may have handed it a model or a key.
    pub(crate) async fn complete_visited(
        &mut self,
        steering: &Steering,
        ctx: &AnyContext,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        for name in steering.visited.iter().chain(&steering.agent) {
            if seen.insert(name)
                && let Ok(profile) = self.agent(name)
            {
                self.complete(profile, ctx).await?;
            }
        }
        Ok(())
    }

    fn completed(&self, agent: Option<&str>) -> Option<Arc<Profile>> {
        self.completed.iter().find(|profile| profile.agent.as_deref() == agent).cloned()
    }
}
