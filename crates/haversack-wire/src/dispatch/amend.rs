//! Changing a request that was refused for something that the caller did not ask for.

use std::borrow::Cow;

use crate::codec::media_in;
use crate::error::{Error, ErrorKind};
use crate::message::{Content, History, Message, Part, PartKind, ToolCall, ToolResult};
use crate::request::Request;

/// Takes the likely cause of `error` out of `request`, and says whether there was one. A refused
/// request costs nothing, and each change is made once, so this uses up no retry.
pub(super) fn amend(request: &mut Cow<'_, Request>, error: &Error) -> bool {
    let is_refused = matches!(error.kind(), ErrorKind::BadRequest | ErrorKind::Unsupported)
        || error.status() == Some(413);
    if !is_refused || error.is_models_fault() {
        return false;
    }
    if let Some(output) = crate::output::after_refusal(request, error) {
        request.to_mut().output = Some(output);
        return true;
    }
    // OpenAI shows thoughts only to organisations that it has verified.
    let is_about_summaries =
        ["reasoning summar", "reasoning.summary"].iter().any(|w| error.message().contains(w));
    if is_about_summaries && request.params.thinking.is_some() && !request.forgoes_summary {
        request.to_mut().forgoes_summary = true;
        return true;
    }
    let Some(history) = with_less_media(&request.history) else { return false };
    tracing::warn!(status = error.status(), "the request was refused; trying less of tools' media");
    request.to_mut().history = history;
    true
}

/// `history` with only the newest of its tools' media, or if it has no other, with none.
///
/// Only the server knows whether a file is damaged, an address can be fetched, or all are too many.
fn with_less_media(history: &History) -> Option<History> {
    let has_media =
        |message: &Message| message.results().any(|it| media_in(it.content()).next().is_some());
    let oldest = history.iter().position(has_media)?;
    let spared = history.iter().rposition(has_media).filter(|newest| *newest != oldest);
    let lighten = |(index, message): (usize, &Message)| {
        if !has_media(message) || Some(index) == spared {
            return message.clone();
        }
        let asking = index.checked_sub(1).and_then(|before| history.get(before));
        let calls = asking.into_iter().flat_map(Message::tool_calls);
        Message::tool_results(calls.zip(message.results()).map(without_media))
    };
    Some(history.iter().enumerate().map(lighten).collect())
}

fn without_media((call, result): (&ToolCall, &ToolResult)) -> ToolResult {
    let note = |part: &Part| match part.kind() {
        PartKind::Media(media) => media.omitted("the provider refused the request that held it"),
        _ => part.clone(),
    };
    let content: Content = result.content().iter().map(note).collect();
    if result.is_error() {
        ToolResult::failed(call, content)
    } else {
        ToolResult::new(call, content)
    }
}
