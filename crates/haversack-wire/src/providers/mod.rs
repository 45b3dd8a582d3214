//! The protocols, and the vendors that speak them.

mod anthropic;
mod gemini;
mod openai_responses;
pub(crate) mod vendors;

pub(crate) mod embeddings;
mod openai_chat;

use crate::codec::{Codec, Protocol};

/// The codec of `protocol`.
pub(crate) fn codec(protocol: Protocol) -> Option<&'static dyn Codec> {
    match protocol {
        Protocol::OpenAiChat => Some(&openai_chat::OpenAiChat),

        Protocol::OpenAiResponses => Some(&openai_responses::OpenAiResponses),

        Protocol::Anthropic => Some(&anthropic::Anthropic),

        Protocol::Gemini => Some(&gemini::Gemini),
    }
}
