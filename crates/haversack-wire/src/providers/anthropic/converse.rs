//! What Claude takes on Bedrock.

use super::encode::{BINDING_BETA, thinking, tool_choice};
use super::model::{self, Mode, default_max_tokens};
use crate::codec::{Call, JsonWriter};
use crate::error::Result;

/// Writes Claude's fields for which Converse has no place of its own.
pub(in crate::providers) fn beside_converse(
    call: &Call<'_>,
    replays_thinking: bool,
    with_tool_choice: bool,
    body: &mut JsonWriter<'_>,
) -> Result<()> {
    let params = &call.request.params;
    let mode = model::mode(call, params.max_tokens.unwrap_or_else(|| default_max_tokens(call)))?;
    let drop_stale = replays_thinking && call.family().binds_thinking;
    thinking(mode, drop_stale, body);
    if drop_stale {
        body.key("anthropic_beta").value(&[BINDING_BETA]);
    }
    if let Mode::Effort(effort) = mode {
        body.key("output_config").begin_object().key("effort").string(effort).end_object();
    }
    body.optional("top_k", &params.top_k);
    if with_tool_choice { tool_choice(call, body) } else { Ok(()) }
}
