//! What spans are told of a conversation.

use super::conversation::Conversation;
use super::work::Driver;
use crate::context::Env;
use crate::model::Model;
use crate::trace::{AgentSpan, Site};

impl Conversation {
    pub(super) fn site(&self, env: &Env) -> Site {
        let model = self.snapshot.setup.model(env);
        Site {
            agent: self.registry.active.agent.clone(),
            prompt_name: self.registry.active.prompt_name,
            prompt_version: self.registry.active.prompt_version,
            session: env.stored_session().map(|(_, id)| id.clone()),
            has_content: env.trace_content.unwrap_or(model.is_some_and(Model::traces_content)),
        }
    }
}

impl Driver {
    /// A span for the active agent, or for a call that runs its own tools.
    pub(super) fn agent_span(&self) -> AgentSpan {
        let conversation = &self.conversation;
        let env = &self.ctx.env;
        if conversation.registry.active.agent.is_none() && !conversation.options.runs_tools {
            return AgentSpan::default();
        }
        let model = conversation.snapshot.setup.model(env).map(Model::id);
        AgentSpan::start(&conversation.site(env), model, conversation.state())
    }

    /// Ends the span of the agent that was handed to before, and opens one for the active agent.
    pub(super) fn trace_handoff(&mut self) {
        self.handed_to.end(self.conversation.state(), None);
        self.handed_to = self.agent_span();
    }
}
