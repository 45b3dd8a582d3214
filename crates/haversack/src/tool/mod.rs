//! Ways to make and gather tools, and what running one gives.

mod from_fn;
mod into_tools;
mod later;
mod output;
mod question;

use haversack_wire::Content;
use serde::Serialize;

pub use from_fn::FnTool;
pub use into_tools::{IntoTools, Toolbox};
pub use later::Later;
pub use output::{ToolOutput, ToolOutputs};
pub use question::{Answer, Question};

use crate::context::ToolError;

/// A tool's return value as the model gets it: a string as it is, anything else as JSON.
///
/// # Errors
/// If the value cannot be JSON, such as a map whose keys are not strings.
pub(crate) fn tool_content<T: Serialize + ?Sized>(value: &T) -> Result<Content, ToolError> {
    let json = serde_json::to_string(value)?;
    Ok(if json.starts_with('"') {
        serde_json::from_str::<String>(&json)?.into()
    } else {
        json.into()
    })
}
