//! The protocols, and the vendors that speak them.

mod anthropic;
mod bedrock;
pub(crate) mod cloud_embeddings;
pub(crate) mod embeddings;
mod gemini;
mod ollama;
mod openai_annotation;
mod openai_chat;
mod openai_effort;
mod openai_responses;
mod quirks;
pub(crate) mod vendors;

pub(crate) use anthropic::is_container;
pub(crate) use ollama::check_prompt_was_read;

use crate::codec::{Call, Codec, Protocol};

/// The codec of `protocol`.
pub(crate) fn codec(protocol: Protocol) -> &'static dyn Codec {
    match protocol {
        Protocol::OpenAiChat => &openai_chat::OpenAiChat,
        Protocol::OpenAiResponses => &openai_responses::OpenAiResponses,
        Protocol::Anthropic => &anthropic::Anthropic,
        Protocol::Gemini => &gemini::Gemini,
        Protocol::Ollama => &ollama::Ollama,
        Protocol::Bedrock => &bedrock::Bedrock,
    }
}

/// The `max_tokens` that is sent when none is set, on a protocol that demands one. Bedrock's own
/// default leaves Claude no room to think.
pub(crate) fn default_max_tokens(call: &Call<'_>) -> Option<u32> {
    let is_claude = call.protocol == Protocol::Bedrock && bedrock::is_claude(call);
    (call.protocol == Protocol::Anthropic || is_claude).then(|| anthropic::default_max_tokens(call))
}
