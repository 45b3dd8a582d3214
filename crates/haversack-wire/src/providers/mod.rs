//! The protocols, and the vendors that speak them.

mod anthropic;
pub(crate) mod embeddings;
mod gemini;
mod openai_chat;
mod openai_effort;
mod openai_responses;
mod quirks;
pub(crate) mod vendors;

use crate::codec::{Codec, Protocol};

/// The codec of `protocol`.
pub(crate) fn codec(protocol: Protocol) -> &'static dyn Codec {
    match protocol {
        Protocol::OpenAiChat => &openai_chat::OpenAiChat,
        Protocol::OpenAiResponses => &openai_responses::OpenAiResponses,
        Protocol::Anthropic => &anthropic::Anthropic,
        Protocol::Gemini => &gemini::Gemini,
    }
}
