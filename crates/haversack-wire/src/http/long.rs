//! Streaming a long plain call underneath. A connection that is silent for many minutes is dropped
//! by gateways and by the vendors, after the reply has been paid for.

use crate::codec::{Call, Protocol};
use crate::error::{Error, ErrorKind};
use crate::providers::default_max_tokens;
use crate::request::{Request, Thinking};

/// Ten minutes' worth, at the 128,000 an hour that Anthropic's SDK reckons with.
const MOST_PLAIN_TOKENS: u32 = 21_333;

/// The request to send in place of a plain one that may take long.
pub(super) fn streamed(call: &Call<'_>) -> Option<Box<Request>> {
    let request = call.request;
    let can_stream = call.quirks.streamed_json_schema || request.output.is_none();
    (!request.stream && can_stream && is_long(call)).then(|| {
        let mut request = Box::new(request.clone());
        request.stream = true;
        // One event may hold the whole reply.
        request.limits.event_bytes = request.limits.reply_bytes;
        request
    })
}

fn is_long(call: &Call<'_>) -> bool {
    let params = &call.request.params;
    match params.max_tokens.or_else(|| default_max_tokens(call)) {
        Some(tokens) => tokens > MOST_PLAIN_TOKENS,
        None => {
            matches!(params.thinking, Some(Thinking::High | Thinking::Max))
                || call.family().writes_at_length
                || (call.protocol == Protocol::OpenAiResponses && call.model.contains("-pro"))
        }
    }
}

/// Whether the server would not stream, as OpenAI will not for an organisation that is not verified.
pub(super) fn is_stream_refused(error: &Error) -> bool {
    let mut words = error.message().split(|c: char| !c.is_ascii_alphabetic());
    // On AWS, streaming is a permission of its own.
    let is_not_permitted =
        error.status() == Some(403) && error.message().contains("InvokeModelWithResponseStream");
    is_not_permitted
        || error.kind() == ErrorKind::BadRequest
            && error.status().is_some_and(|status| status >= 400)
            && words.any(|word| word.to_ascii_lowercase().starts_with("stream"))
}
