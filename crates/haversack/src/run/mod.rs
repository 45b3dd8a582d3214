//! `ctx.run()`: reading a conversation from inside it.

mod steer;

use std::fmt;

use haversack_wire::{Cost, History, Params, Result, Str, Usage};

use crate::context::{Action, AnyTool, Context, RunStatus, Snapshot, ToolDefinition};
use crate::model::Model;

impl<D: ?Sized> Context<D> {
    /// The conversation that this prompt, tool or hook is part of.
    pub fn run(&self) -> Run<'_, D> {
        Run { ctx: self }
    }
}

/// A conversation, to read and to steer, from inside a prompt, a tool or a hook.
///
/// It shows a snapshot plus your own edits. What you ask for is recorded as an [`Action`] and
/// applied before the next request, in call order, so tools that run side by side give one
/// deterministic result.
///
/// The caller's own context belongs to no conversation. There everything reads as empty, and an
/// attempt to steer is logged and fails the next call made with that context.
///
/// ```
/// use haversack::{Context, testing, tool};
///
/// /// Switch to French.
/// #[tool]
/// fn speak_french(ctx: Context) {
///     ctx.run().set_instructions("language", "Answer in French.");
/// }
///
/// let ctx = testing::context(());
/// speak_french(ctx.clone());
/// assert_eq!(ctx.run().instructions("language").unwrap().as_str(), "Answer in French.");
/// ```
pub struct Run<'a, D: ?Sized = ()> {
    ctx: &'a Context<D>,
}

impl<D: ?Sized> Run<'_, D> {
    /// The messages so far. In a tool, the last is the reply that called it. In a stored session they
    /// are as the model has them after any [compaction](crate::Compaction); see
    /// [`load_messages`](Self::load_messages).
    pub fn messages(&self) -> History {
        self.read(|run| run.state.whole_history())
    }

    /// The messages so far, whatever has been compacted. Start from these to edit or redact old
    /// messages with [`set_messages`](Self::set_messages). In a stored session that has been
    /// compacted, it reads the whole journal.
    ///
    /// ```
    /// use haversack::{Context, ToolError, Trim, tool};
    ///
    /// /// Forget all that tools have returned.
    /// #[tool]
    /// async fn forget(ctx: Context) -> Result<(), ToolError> {
    ///     let all = ctx.run().load_messages().await?;
    ///     Ok(ctx.run().set_messages(all.trimmed(Trim::ToolTraffic))?)
    /// }
    /// ```
    ///
    /// # Errors
    /// If the store fails.
    pub async fn load_messages(&self) -> Result<History> {
        if let Some(scope) = &self.ctx.scope
            && let Some((sessions, id)) = self.ctx.env.stored_session()
            && scope.view(|run| run.state.lacks_originals())
        {
            scope.keep_originals(&sessions.history(id).await?);
        }
        Ok(self.messages())
    }

    /// The number of replies so far.
    pub fn steps(&self) -> u32 {
        self.read(|run| run.state.steps())
    }

    /// What the conversation is doing.
    pub fn status(&self) -> RunStatus {
        let Some(scope) = &self.ctx.scope else { return RunStatus::Idle };
        let is_ending =
            scope.control.abort.is_raised() || self.read(|run| run.state.ending().is_some());
        if is_ending && scope.status != RunStatus::Ended {
            RunStatus::Stopping
        } else {
            scope.status
        }
    }

    /// The tokens spent so far, nested calls included.
    pub fn total_usage(&self) -> Usage {
        let nested = self.ctx.scope.as_ref().map(|scope| scope.nested().usage);
        self.read(|run| run.state.total_usage()) + nested.unwrap_or_default()
    }

    /// What the conversation has cost so far, nested calls included.
    pub fn total_cost(&self) -> Cost {
        let nested = self.ctx.scope.as_ref().map(|scope| scope.nested().cost);
        nested.into_iter().chain([self.read(|run| run.state.total_cost())]).sum()
    }

    /// The name of the active agent; `None` in a plain call.
    pub fn agent(&self) -> Option<String> {
        self.read(|run| run.state.steering().agent.as_deref().map(str::to_owned))
    }

    /// The description of the active agent.
    pub fn description(&self) -> String {
        self.read(|run| run.setup.description.to_string())
    }

    /// The agents that have been active, in order, the present one last. Past 100 visits, the oldest
    /// are left out, but never an agent's last.
    pub fn visited_agents(&self) -> Vec<String> {
        self.read(|run| run.state.steering().visited.iter().map(ToString::to_string).collect())
    }

    /// The tools on offer.
    pub fn tools(&self) -> Vec<ToolDefinition> {
        self.read(|run| run.setup.tools.iter().map(AnyTool::definition).cloned().collect())
    }

    /// The parameters in force.
    pub fn params(&self) -> Params {
        self.read(|run| run.setup.params(&self.ctx.env))
    }

    /// The model in use, with its key and address, ready for a nested call.
    /// One made with [`Model::context_call`] counts in this run's usage and limits.
    pub fn model(&self) -> Option<Model> {
        let env = &self.ctx.env;
        let model = self.read(|run| run.setup.model(env).cloned())?;
        Some(
            env.providers
                .as_ref()
                .map_or_else(|| model.clone(), |providers| model.bound_to(providers)),
        )
    }

    /// The instructions of one scope.
    pub fn instructions(&self, scope: &str) -> Option<Str> {
        self.read(|run| run.state.steering().instructions.get(scope).cloned())
    }

    /// The system prompt as it will be sent: the default instructions, then the scopes by name.
    pub fn system_prompt(&self) -> Str {
        self.read(Snapshot::system_prompt).unwrap_or_default()
    }

    /// What has been asked for through this context.
    pub fn actions(&self) -> Vec<Action> {
        self.ctx
            .scope
            .as_ref()
            .map(|scope| scope.record(|recorded| recorded.actions.clone()))
            .unwrap_or_default()
    }

    fn read<T: Default>(&self, read: impl FnOnce(&Snapshot) -> T) -> T {
        self.ctx.scope.as_ref().map(|scope| scope.view(read)).unwrap_or_default()
    }
}

impl<D: ?Sized> Clone for Run<'_, D> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D: ?Sized> Copy for Run<'_, D> {}

impl<D: ?Sized> fmt::Debug for Run<'_, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Run")
            .field("status", &self.status())
            .field("steps", &self.steps())
            .finish_non_exhaustive()
    }
}
