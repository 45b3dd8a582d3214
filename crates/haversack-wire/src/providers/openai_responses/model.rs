//! What a server of this protocol does with schemas.

use crate::codec::{Call, Reasoning};
use crate::request::Slot;

pub(super) fn slot(call: &Call<'_>) -> Slot {
    if call.quirks.strict_tools {
        Slot::OpenAiResponses
    } else {
        Slot::CompatibleResponses.for_model(&call.request.model)
    }
}

/// llama.cpp takes `text.format` and does nothing with it.
pub(super) fn has_native_output(call: &Call<'_>) -> bool {
    call.family().json_schema && call.quirks.reasoning != Reasoning::Template
}
