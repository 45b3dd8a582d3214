//! What the macros' expansions call. None of it is public API.

mod agent;
mod context;
mod echo;
mod names;
mod parameter;
mod returned;
mod toolkit;

pub use agent::{agent_definition, call_agent};
pub use context::{AnyArgument, Argument, ContextAlias, FromContext, require_context};
pub use echo::{AnyEcho, Echo, SerializeEcho};
pub use names::{Names, Unnamed};
pub use parameter::{
    Field, Parameter, Signature, ToolParameter, fields, flattened_parameter, held_parameter,
    parameter, schema,
};
pub use returned::{AnyReturned, Returned, ToolReturn, input, instructions, tool_value};
pub use toolkit::ToolCache;
pub use {schemars, serde};

use haversack_wire::BoxError;

use crate::call::Call;
use crate::context::ToolError;

/// Runs a function's body, which may give away what it has captured.
pub fn once<T>(body: impl FnOnce() -> T) -> T {
    body()
}

/// The call that `making` gives once it is sent, with whatever is set on `blank` until then.
pub fn made_by<'a, F, C>(
    blank: Call<'a, F, C>,
    making: impl Future<Output = Result<Call<'a, F, C>, BoxError>> + Send + 'a,
) -> Call<'a, F, C> {
    blank.made_by(making)
}

/// The verdict of an approval predicate. If its arguments cannot be read, the call must wait.
pub fn needs_approval(predicate: impl FnOnce() -> Result<bool, ToolError>) -> bool {
    predicate().unwrap_or(true)
}

/// The same for an async predicate, whose `?` then asks a person too.
pub async fn needs_approval_async(
    predicate: impl Future<Output = Result<bool, ToolError>>,
) -> bool {
    predicate.await.unwrap_or(true)
}
