//! The protocols, and the vendors that speak them.

mod anthropic;
#[cfg(feature = "bedrock")]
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

use crate::codec::{Call, Codec, Maker, Protocol};
use crate::error::{Error, ErrorKind, Result};

/// The codec of `protocol`.
pub(crate) fn codec(protocol: Protocol) -> Result<&'static dyn Codec> {
    Ok(match protocol {
        Protocol::OpenAiChat => &openai_chat::OpenAiChat,
        Protocol::OpenAiResponses => &openai_responses::OpenAiResponses,
        Protocol::Anthropic => &anthropic::Anthropic,
        Protocol::Gemini => &gemini::Gemini,
        Protocol::Ollama => &ollama::Ollama,
        #[cfg(feature = "bedrock")]
        Protocol::Bedrock => &bedrock::Bedrock,
        #[cfg(not(feature = "bedrock"))]
        Protocol::Bedrock => return Err(no_bedrock()),
    })
}

pub(crate) fn no_bedrock() -> Error {
    Error::new(ErrorKind::Config, "Bedrock needs haversack's feature `bedrock`")
}

/// The `max_tokens` that is sent when none is set, on a protocol that demands one. Bedrock's own
/// default leaves Claude no room to think.
pub(crate) fn default_max_tokens(call: &Call<'_>) -> Option<u32> {
    let is_claude = call.protocol == Protocol::Bedrock && call.family().maker == Maker::Anthropic;
    (call.protocol == Protocol::Anthropic || is_claude).then(|| anthropic::default_max_tokens(call))
}
