//! Taking media out of a request that was refused, and as little of it as will do.

use crate::codec::media_in;
use crate::error::{Error, ErrorKind};
use crate::message::{
    Content, History, Media, MediaSource, Message, Part, PartKind, Role, ToolCall, ToolResult,
};

/// `history` with notes in place of the media that is the likeliest cause of `error`.
pub(super) fn lightened(history: &History, error: &Error) -> Option<History> {
    let is_named = |media: &Media| names_upload(error, media);
    // What a model cannot take is a note already in a tool's result, so the cause is the user's.
    let is_unfit = |media: &Media| {
        let is_foreign = matches!(media.source(), MediaSource::Uploaded { provider, .. }
            if error.provider() != Some(provider.as_str()));
        error.kind() == ErrorKind::Unsupported
            && (is_foreign || error.message().contains(media.mime_type()))
    };
    without_old_media(history, |media| is_named(media) || is_unfit(media))
        .or_else(|| without_tools_media(history, is_named, None))
        .or_else(|| with_less_media(history))
        .or_else(|| without_old_media(history, |_| true))
}

/// Gemini says 403 of a file that has expired. That is the request's fault, and not the key's.
#[cold]
pub(super) fn blame_upload(history: &History, error: Error) -> Error {
    let is_named = |parts: &[Part]| media_in(parts).any(|media| names_upload(&error, media));
    let holds_it = |message: &Message| {
        is_named(message.parts()) || message.results().any(|it| is_named(it.content()))
    };
    if error.status() != Some(403) || !history.iter().any(holds_it) {
        return error;
    }
    let refusal = Error::new(ErrorKind::BadRequest, error.message()).with_status(403);
    refusal.with_provider(error.provider().unwrap_or_default()).with_source(error)
}

fn names_upload(error: &Error, media: &Media) -> bool {
    let MediaSource::Uploaded { id, .. } = media.source() else { return false };
    let name = id.as_str().rsplit('/').next().unwrap_or_default();
    !name.is_empty() && error.message().contains(name)
}

/// `history` with only the newest of its tools' media, or if it has no other, with none.
///
/// Only the server knows whether a file is damaged, an address can be fetched, or all are too many.
fn with_less_media(history: &History) -> Option<History> {
    let has_media =
        |message: &Message| message.results().any(|it| media_in(it.content()).next().is_some());
    let oldest = history.iter().position(has_media)?;
    let spared = history.iter().rposition(has_media).filter(|newest| *newest != oldest);
    without_tools_media(history, |_| true, spared)
}

fn without_tools_media(
    history: &History,
    is_cause: impl Fn(&Media) -> bool,
    spared: Option<usize>,
) -> Option<History> {
    let has_cause = |(index, message): (usize, &Message)| {
        Some(index) != spared && message.results().any(|it| media_in(it.content()).any(&is_cause))
    };
    let without = |(call, result): (&ToolCall, &ToolResult)| {
        let content = noted(result.content(), &is_cause);
        match result.is_error() {
            true => ToolResult::failed(call, content),
            false => ToolResult::new(call, content),
        }
    };
    let lighten = |(index, message): (usize, &Message)| {
        if !has_cause((index, message)) {
            return message.clone();
        }
        let asking = index.checked_sub(1).and_then(|before| history.get(before));
        let calls = asking.into_iter().flat_map(Message::tool_calls);
        Message::tool_results(calls.zip(message.results()).map(without))
    };
    let has_any = history.iter().enumerate().any(has_cause);
    has_any.then(|| history.iter().enumerate().map(lighten).collect())
}

/// `history` without such media in the user's earlier turns. Its address may have expired, or another
/// model have taken over, and then it would fail every later turn.
fn without_old_media(history: &History, is_cause: impl Fn(&Media) -> bool) -> Option<History> {
    // A request to answer again begins no turn: without the document, that answer would be made up.
    let asked = history.iter().rposition(|it| it.role() == Role::User && !it.is_nudge())?;
    let answered = history.iter().take(asked).rposition(|it| it.role() == Role::Assistant)?;
    let is_old = |(index, message): (usize, &Message)| {
        index < answered && message.role() == Role::User && media_in(message.parts()).any(&is_cause)
    };
    let lighten = |(index, message)| match is_old((index, message)) {
        true => Message::user(noted(message.parts(), &is_cause)),
        false => message.clone(),
    };
    let has_any = history.iter().enumerate().any(is_old);
    has_any.then(|| history.iter().enumerate().map(lighten).collect())
}

fn noted(parts: &[Part], is_cause: &impl Fn(&Media) -> bool) -> Content {
    let note = |part: &Part| match part.kind() {
        PartKind::Media(media) if is_cause(media) => {
            media.omitted("the provider refused the request that held it")
        }
        _ => part.clone(),
    };
    parts.iter().map(note).collect()
}
