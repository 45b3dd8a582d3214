//! The tool that the name of an `#[agent]` function stands for in a list.

use super::ToolReturn;
use crate::agent::Agent;
use crate::context::{Arguments, Context, Tool, ToolDefinition};

/// Agents can list each other by name, and then only the model decides how deep they go.
const MAX_DEPTH: usize = 8;

/// The tool's definition. It does not make the agent, whose own tools may include this one.
pub fn agent_definition(name: &str, description: impl AsRef<str>) -> ToolDefinition {
    <Agent as Tool>::definition(&Agent::new(name).description(description))
}

/// Runs the agent that `make` gives.
///
/// # Errors
/// The tool's.
pub async fn call_agent<D: ?Sized + Send + Sync + 'static, F: 'static>(
    make: fn() -> Agent<D, F>,
    ctx: Context<D>,
    arguments: Arguments,
) -> ToolReturn {
    let depth = ctx.scope.as_ref().map_or(0, |scope| scope.control.ancestors().count());
    if depth >= MAX_DEPTH {
        return Err(format!("Agents are nested {MAX_DEPTH} deep. Do the task yourself.").into());
    }
    make().serve(ctx, arguments).await
}
