//! How hard each family of OpenAI's models can be told to think, by either protocol.

use crate::codec::{Call, Version, version};
use crate::error::Result;
use crate::request::Thinking;

/// The model's word for the thinking level, if it needs one.
pub(super) fn effort(call: &Call<'_>) -> Result<Option<&'static str>> {
    let Some(level) = call.request.params.thinking else { return Ok(None) };
    let model = call.model;
    let is_o_series = matches!(model.as_bytes(), [b'o', b'1'..=b'9', ..]);
    let cannot_think = model.starts_with("gpt-3") || model.starts_with("gpt-4");
    let gpt: Option<Version> = version(model, "gpt-").filter(|_| !model.contains("gpt-oss"));
    Ok(Some(match level {
        Thinking::Off if cannot_think => return Ok(None),
        _ if cannot_think => {
            return Err(call.unsupported("the parameter `thinking`", "leave it unset"));
        }
        Thinking::Off if is_o_series || gpt == Some((5, 0)) => {
            return Err(call.unsupported("`Thinking::Off`", "use `Thinking::Minimal`"));
        }
        Thinking::Off => "none",
        Thinking::Minimal if gpt == Some((5, 0)) => "minimal",
        Thinking::Minimal | Thinking::Low => "low",
        Thinking::Medium => "medium",
        Thinking::Max if gpt >= Some((5, 6)) => "max",
        Thinking::Max if gpt >= Some((5, 2)) => "xhigh",
        Thinking::High | Thinking::Max => "high",
    }))
}
