//! The protocols, and the vendors that speak them.

pub(crate) mod vendors;

use crate::codec::{Codec, Protocol};

/// The codec of `protocol`.
pub(crate) fn codec(protocol: Protocol) -> Option<&'static dyn Codec> {
    match protocol {
        Protocol::OpenAiChat => None,

        Protocol::OpenAiResponses => None,

        Protocol::Anthropic => None,

        Protocol::Gemini => None,
    }
}
