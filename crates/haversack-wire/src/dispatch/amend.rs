//! Changing a request that was refused for something that the caller did not ask for.

use std::borrow::Cow;

use crate::codec::media_in;
use crate::error::{Error, ErrorKind};
use crate::message::{Content, History, Message, Part, PartKind, Role, ToolCall, ToolResult};
use crate::providers::is_container;
use crate::request::Request;

/// Takes the likely cause of `error` out of `request`, and says whether there was one. A refused
/// request costs nothing, and each change is made once, so this uses up no retry.
pub(super) fn amend(request: &mut Cow<'_, Request>, error: &Error) -> bool {
    let is_refused = matches!(error.kind(), ErrorKind::BadRequest | ErrorKind::Unsupported)
        || error.status() == Some(413);
    if !is_refused || error.is_retryable() || error.is_models_fault() {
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
    // A gateway may not know its maker's form of deferred tools.
    let names = |words: &[&str]| words.iter().any(|word| error.message().contains(word));
    if names(&["tool_search", "defer_loading", "tool_reference", "Tool reference"])
        && request.defers_tools()
        && !request.forgoes_tool_search
    {
        tracing::warn!("the server refused deferred tools; offering it those that were found");
        request.to_mut().forgoes_tool_search = true;
        return true;
    }
    let has_container = || request.history.iter().flat_map(Message::parts).any(is_container);
    if names(&["container", "Container"]) && !request.forgoes_container && has_container() {
        tracing::warn!("the provider's container is gone; going on in a new one");
        request.to_mut().forgoes_container = true;
        return true;
    }
    let lighter = with_less_media(&request.history).or_else(|| without_old_media(&request.history));
    let Some(history) = lighter else { return false };
    tracing::warn!(status = error.status(), "the request was refused; trying it with less media");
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

/// `history` without the media of the user's earlier turns. Its address may have expired, or another
/// model have taken over, and then it would fail every later turn.
fn without_old_media(history: &History) -> Option<History> {
    let asked = history.iter().rposition(|message| message.role() == Role::User)?;
    let answered = history.iter().take(asked).rposition(|it| it.role() == Role::Assistant)?;
    let is_old = |(index, message): (usize, &Message)| {
        index < answered
            && message.role() == Role::User
            && media_in(message.parts()).next().is_some()
    };
    let lighten = |(index, message)| match is_old((index, message)) {
        true => Message::user(noted(message.parts())),
        false => message.clone(),
    };
    let has_any = history.iter().enumerate().any(is_old);
    has_any.then(|| history.iter().enumerate().map(lighten).collect())
}

/// `parts` with a note in place of each piece of media.
fn noted(parts: &[Part]) -> Content {
    let note = |part: &Part| match part.kind() {
        PartKind::Media(media) => media.omitted("the provider refused the request that held it"),
        _ => part.clone(),
    };
    parts.iter().map(note).collect()
}

fn without_media((call, result): (&ToolCall, &ToolResult)) -> ToolResult {
    let content = noted(result.content());
    if result.is_error() {
        ToolResult::failed(call, content)
    } else {
        ToolResult::new(call, content)
    }
}
