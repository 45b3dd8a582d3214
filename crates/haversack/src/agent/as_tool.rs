//! An agent as another's tool.

use std::fmt;

use haversack_wire::{Content, ErrorKind, Schema};
use schemars::JsonSchema;
use serde::Deserialize;

use super::Agent;
use crate::context::{Arguments, Context, Provides, Tool, ToolDefinition, ToolError};
use crate::format::Text;
use crate::outcome::Outcome;
use crate::registry::tool_name_of;

/// An agent that others call as a tool; see [`Agent::into_tool`].
pub struct AgentTool<D: ?Sized = (), F = Text> {
    agent: Agent<D, F>,
    definition: ToolDefinition,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Assignment {
    /// What the agent is to do. It sees nothing of this conversation, so say all that it needs.
    task: String,
}

impl<D: ?Sized + Send + Sync + 'static, F: 'static> Agent<D, F> {
    /// This agent as a tool whose definition can be changed. An agent is a [`Tool`] as it is, with
    /// its own name and description.
    ///
    /// Each call runs it with a fresh history and the same context. Its steps and tokens count toward
    /// the limits that were set for the run that called it, and if it escalates, that run does. If a
    /// call of its own waits, that run waits too, and takes the decision. After a crash, a stop
    /// or a limit that has ended that run, [`Input::none`](crate::Input::none) has it go on from where it
    /// was. A new message leaves it behind.
    ///
    /// A call or run that a tool's own code makes is nested in the same way. But that code cannot be
    /// resumed, so the tool waits or runs again only if it is `idempotent`. Its finished children are then
    /// answered from the journal.
    ///
    /// ```
    /// use haversack::{Agent, Toolkit, tools};
    ///
    /// let writer: Agent = Agent::new("writer").description("Writes the report.");
    /// let draft = writer.into_tool().map_definition(|tool| tool.with_name("draft"));
    /// let toolkit: Toolkit = tools![..draft];
    /// assert!(toolkit.definitions().any(|tool| tool.name() == "draft"));
    /// ```
    pub fn into_tool(self) -> AgentTool<D, F> {
        AgentTool { definition: Tool::<D>::definition(&self), agent: self }
    }

    pub(crate) async fn serve(
        &self,
        ctx: Context<D>,
        arguments: Arguments,
    ) -> Result<Content, ToolError> {
        let Assignment { task } = arguments.parse()?;
        let mut run = self.run(&ctx, task);
        run.plan.complete().await?;
        if let Some(model) = ctx.run().model() {
            run.plan.fall_back_on(model);
        }
        let run = run.await.map_err(|error| match error.kind() {
            ErrorKind::Tool | ErrorKind::Hook => ToolError::fatal(error),
            ErrorKind::NoAnswer | ErrorKind::CostLimit => {
                ToolError::new(format!("The agent gave no answer: {error}"))
            }
            _ => error.into(),
        })?;
        if let Some(Outcome::Escalated { reason }) = run.outcome() {
            ctx.run().escalate(reason);
        }
        run.parse()
            .map_err(|error| ToolError::new(format!("The agent gave no answer: {error}")))?;
        Ok(run.text().into())
    }
}

impl<Whole, D, F> Tool<Whole> for Agent<D, F>
where
    Whole: ?Sized + Provides<D, Self>,
    D: ?Sized + Send + Sync + 'static,
    F: 'static,
{
    fn definition(&self) -> ToolDefinition {
        let name = tool_name_of("", self.name());
        ToolDefinition::new(name, &*self.profile.description, Schema::of::<Assignment>())
    }

    async fn call(&self, ctx: Context<Whole>, arguments: Arguments) -> Result<Content, ToolError> {
        self.serve(ctx.part_for::<D, Self>(), arguments).await
    }

    fn is_child_run(&self) -> bool {
        true
    }
}

impl<D: ?Sized, F> AgentTool<D, F> {
    /// Changes the definition, to rename the tool or set a timeout, say.
    #[must_use]
    pub fn map_definition(self, edit: impl FnOnce(ToolDefinition) -> ToolDefinition) -> Self {
        Self { definition: edit(self.definition), ..self }
    }
}

impl<Whole, D, F> Tool<Whole> for AgentTool<D, F>
where
    Whole: ?Sized + Provides<D, Self>,
    D: ?Sized + Send + Sync + 'static,
    F: 'static,
{
    fn definition(&self) -> ToolDefinition {
        self.definition.clone()
    }

    async fn call(&self, ctx: Context<Whole>, arguments: Arguments) -> Result<Content, ToolError> {
        self.agent.serve(ctx.part_for::<D, Self>(), arguments).await
    }

    fn is_child_run(&self) -> bool {
        true
    }
}

impl<D: ?Sized, F> Clone for AgentTool<D, F> {
    fn clone(&self) -> Self {
        Self { agent: self.agent.clone(), definition: self.definition.clone() }
    }
}

impl<D: ?Sized, F> fmt::Debug for AgentTool<D, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AgentTool").field(&self.definition.name()).finish()
    }
}
