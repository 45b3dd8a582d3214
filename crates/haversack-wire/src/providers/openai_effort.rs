//! The thinking level as an effort, which is how both of OpenAI's protocols say it.

use crate::codec::{Call, Reasoning, Think};
use crate::error::Result;
use crate::request::Thinking;

/// The word for the request's thinking level, if the model needs one.
pub(super) fn effort(call: &Call<'_>) -> Result<Option<&'static str>> {
    let (Some(think), Some(level)) = (call.think()?, call.request.params.thinking) else {
        return Ok(None);
    };
    Ok(Some(match (call.quirks.reasoning, think, level) {
        (_, _, Thinking::Off) => "none",
        (Reasoning::Mistral, ..) => "high",
        // OpenRouter has one scale, which it turns into each model's own.
        (Reasoning::OpenRouter, _, Thinking::Minimal) => "minimal",
        (Reasoning::OpenRouter, _, Thinking::Max) => "xhigh",
        (Reasoning::DeepSeek, _, Thinking::Max) => "max",
        (_, Think::Effort(word), _) => word,
        (_, _, Thinking::Minimal | Thinking::Low) => "low",
        (_, _, Thinking::Medium) => "medium",
        (_, _, Thinking::High | Thinking::Max) => "high",
    }))
}
