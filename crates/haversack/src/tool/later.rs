//! A result that comes from outside the run.

use std::fmt;
use std::time::Duration;

use haversack_wire::{Content, Schema};
use schemars::JsonSchema;
use serde::Serialize;

use super::tool_content;
use crate::context::{Deferred, ToolError};

/// What a tool returns to have its call wait for a `T` from a browser, a webhook or a person.
///
/// The run ends with [`Outcome::AwaitingResults`](crate::Outcome::AwaitingResults), and goes on, in
/// any process, when it is given a [`Decision::result`](crate::Decision::result) for the call. A
/// `#[tool]` that is declared without a body does nothing but this.
///
/// ```
/// use haversack::{Agent, Context, Decision, Later, testing::ScriptedModel, tool, tools};
/// # use haversack::serde_json::json;
///
/// /// Render the film, which takes an hour, and give its address.
/// #[tool]
/// fn render(ctx: Context) -> Later<String> {
///     println!("start a job that reports back with {:?}", ctx.call_id());
///     Later::new()
/// }
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let ctx = Context::new(()).with_model(ScriptedModel::new().call("render", json!({})).text("Done."));
/// let waiting = Agent::new("studio").tools(tools![render]).run(&ctx, "Render it.").await?;
/// let result = Decision::result(waiting.pending_results()[0].id(), "films/1.mp4");
/// assert_eq!(waiting.resume(&ctx, result).await?.text(), "Done.");
/// # Ok(()) }
/// ```
#[must_use]
pub struct Later<T> {
    ready: Option<T>,
    deadline: Option<Duration>,
}

impl<T> Later<T> {
    /// The result is to come.
    pub fn new() -> Self {
        Self { ready: None, deadline: None }
    }

    /// The result is to come within this time, whatever the tool's
    /// [deadline](crate::ToolDefinition::with_deadline) is.
    pub fn within(deadline: Duration) -> Self {
        Self { ready: None, deadline: Some(deadline) }
    }

    /// The result is here after all.
    pub fn now(result: T) -> Self {
        Self { ready: Some(result), deadline: None }
    }
}

impl<T: Serialize + JsonSchema + 'static> Later<T> {
    /// As what [`Tool::call`](crate::Tool::call) or the closure of an [`FnTool`](crate::FnTool)
    /// returns.
    ///
    /// # Errors
    /// Unless the result is here: the `Err` is what makes the call wait, so return it as it is.
    pub fn into_result(self) -> Result<Content, ToolError> {
        match self.ready {
            Some(result) => tool_content(&result),
            None => {
                Err(Deferred { schema: Schema::of::<T>(), deadline: self.deadline, question: None }
                    .into())
            }
        }
    }
}

impl<T> Default for Later<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> fmt::Debug for Later<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Later").field("deadline", &self.deadline).finish_non_exhaustive()
    }
}
