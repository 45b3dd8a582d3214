//! Changing a request that was refused for something that the caller did not ask for.

use std::borrow::Cow;

use serde_json::Value;

use super::media::lightened;
use crate::error::{Error, ErrorKind};
use crate::message::{Content, History, Message, Part};
use crate::providers::is_container;
use crate::request::Request;

/// Takes the likely cause of `error` out of `request`, and says whether there was one. A refused
/// request costs nothing, and each change is made once, so this uses up no retry.
#[cold]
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
    if let Some(history) = without_blocks(&request.history, error) {
        tracing::warn!("the provider refused the records of its own tools; going on without them");
        request.to_mut().history = history;
        return true;
    }
    let Some(history) = lightened(&request.history, error) else { return false };
    tracing::warn!(status = error.status(), "the request was refused; trying it with less media");
    request.to_mut().history = history;
    true
}

/// `history` without the calls and results of the provider's own tools, if `error` is about one.
/// Its container may have expired, or the tool be on offer no more, which would fail every later turn.
fn without_blocks(history: &History, error: &Error) -> Option<History> {
    let complaint = error.status().map(|_| error.message())?;
    let names_container = complaint.contains("container") || complaint.contains("Container");
    let block = |part: &Part| {
        let is_own = part.echo()?.origin().provider() == error.provider()?;
        // A summary that the provider made stands for all that came before it.
        part.provider_block()
            .filter(|it| is_own && it["type"].as_str().is_some_and(|kind| kind != "compaction"))
    };
    let is_named = |block: Value| {
        let mut names = ["type", "id"].into_iter().filter_map(|field| block[field].as_str());
        names.any(|name| !name.is_empty() && complaint.contains(name))
            || (names_container && block["container_id"].is_string())
    };
    if !history.iter().flat_map(Message::parts).filter_map(block).any(is_named) {
        return None;
    }
    let without = |message: &Message| {
        let kept = message.parts().iter().filter(|part| block(part).is_none());
        match kept.clone().count() == message.parts().len() {
            true => message.clone(),
            false => Message::assistant(kept.cloned().collect::<Content>()),
        }
    };
    Some(history.iter().map(without).collect())
}
