//! Telling a vendor's errors apart. Gateways pass on one another's errors, so one reader knows the
//! forms of all protocols.

use std::io::{Cursor, Write as _};
use std::time::Duration;

use serde_json::Value;

use crate::error::{Error, ErrorKind};
use crate::limits::Limits;
use crate::punctuation::outgrows;

/// The most of a body that an error quotes.
const QUOTED_BYTES: usize = 600;
/// The most that is read of a message, and of a code. Either may be as long as a whole reply.
const MESSAGE_BYTES: usize = 64 * 1024;
const LABEL_BYTES: usize = 1024;

/// The error for a stream that ended before the protocol said so.
pub(crate) fn cut_stream() -> Error {
    Error::new(
        ErrorKind::CutStream,
        "the reply ended before it was complete; send the request again",
    )
}

/// The error for a body or an event that is not what the protocol says.
pub(super) fn malformed(why: &serde_json::Error, json: &str) -> Error {
    if why.is_eof() {
        return cut_stream();
    }
    // serde quotes a string of the wrong type in full, so the write may run out of room.
    let mut start = Cursor::new([0; QUOTED_BYTES + 1]);
    write!(start, "{why}").ok();
    let start = String::from_utf8_lossy(&start.get_ref()[..start.position() as usize]);
    unreadable(&shortened(&start, QUOTED_BYTES), json)
}

/// The error for a body that is no reply, for the reason `why`.
pub(crate) fn unreadable(why: &dyn std::fmt::Display, json: &str) -> Error {
    let message = format!(
        "cannot read the reply ({why}); check the base URL and the protocol. It begins: {}",
        quote(json)
    );
    Error::new(ErrorKind::Protocol, message)
}

/// The error for well-formed JSON that is no reply in this protocol.
pub(crate) fn not_a_reply(json: &str) -> Error {
    unreadable(&"it is not what the protocol says", json)
}

/// A wait that a server asked for, unless it is negative or not a number.
pub(crate) fn seconds(seconds: f64) -> Option<Duration> {
    (seconds >= 0.0).then(|| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX))
}

/// Reads an error in any protocol's form: a whole body, an event, or the bare error object.
/// `status` is `None` for one that came inside a successful response.
#[cold]
pub(crate) fn classify(status: Option<u16>, body: &str) -> Error {
    let parsed: Value = match outgrows(body, Limits::default().parsed_bytes()) {
        true => Value::Null,
        false => serde_json::from_str(body).unwrap_or_default(),
    };
    let root = parsed.get(0).unwrap_or(&parsed);
    let error = [&root["error"], &root["response"]["error"], &root["errors"][0]]
        .into_iter()
        .find(|error| !error.is_null())
        .unwrap_or(root);
    let message = message(root, error).unwrap_or_else(|| quote(body));

    let details = error["details"].as_array().map_or(&[][..], Vec::as_slice);
    let labels =
        [&error["code"], &error["type"], &error["status"], &error["details"]["error_code"]]
            .into_iter()
            .chain([&error["innererror"]["code"]])
            .chain(details.iter().map(|detail| &detail["reason"]))
            .chain(details.iter().flat_map(violated_quotas))
            .filter_map(Value::as_str)
            .filter(|label| label.len() <= LABEL_BYTES)
            .collect::<Vec<_>>()
            .join(" ")
            .to_ascii_lowercase();
    let stated = [&error["code"], &error["status_code"], &error["status"]]
        .into_iter()
        .filter_map(|code| code.as_u64().or_else(|| code.as_str()?.parse().ok()))
        .find(|code| (400..600).contains(code))
        .map(|code| code as u16);

    let kind = kind_of(status.or(stated), &labels, &message.to_ascii_lowercase());
    let mut failure = Error::new(kind, message);
    if labels.contains("tool_use_failed") || labels.contains("json_validate_failed") {
        failure = failure.with_models_fault();
    }
    if status == Some(409) {
        failure = failure.with_retryable(true);
    }
    if let Some(id) = root["request_id"].as_str() {
        failure = failure.with_request_id(id);
    }
    let delay = details.iter().find_map(|detail| detail["retryDelay"].as_str());
    match delay.and_then(|delay| seconds(delay.trim_end_matches('s').parse().ok()?)) {
        Some(wait) => failure.with_retry_after(wait),
        None => failure,
    }
}

/// Some servers put a title first and the cause beside it, as OpenRouter does with the words of the
/// provider behind it.
fn message(root: &Value, error: &Value) -> Option<String> {
    let places = [
        &error["message"],
        error,
        &root["message"],
        &root["Message"],
        &root["detail"],
        &error["metadata"]["raw"],
    ];
    let texts = places.into_iter().filter_map(Value::as_str).filter(|text| !text.is_empty());
    let join =
        |all: String, more: String| if all.contains(&more) { all } else { all + ": " + &more };
    texts.map(|text| shortened(text, MESSAGE_BYTES)).reduce(join)
}

fn violated_quotas(detail: &Value) -> impl Iterator<Item = &Value> {
    detail["violations"].as_array().into_iter().flatten().map(|violation| &violation["quotaId"])
}

fn kind_of(status: Option<u16>, labels: &str, message: &str) -> ErrorKind {
    const QUOTA_LABELS: &[&str] = &["insufficient_quota", "spend_limit", "billing", "perday"];
    const QUOTA_WORDS: &[&str] = &["credit balance", "api usage limits", "insufficient balance"];
    const CONTEXT_LABELS: &[&str] =
        &["context_length", "context_size", "context_window", "tokens_per_request"];
    const CONTEXT_WORDS: &[&str] = &[
        "context length",
        "context window",
        "context size",
        "context limit",
        "prompt is too long",
        "maximum prompt length",
        "input token count",
        "input tokens exceeded",
        "too many input tokens",
        "reduce the length of the messages",
        "maximum model length",
        "max_model_len",
        "model token limit",
        "input is too long",
        "input is too large",
        "`inputs` tokens",
        "too many tokens overall",
        "tokens per request",
    ];
    const POLICY_LABELS: &[&str] = &[
        "bio_policy",
        "cyber_policy",
        "policy_violation",
        "content_filter",
        "responsibleaipolicyviolation",
    ];
    const KEY_WORDS: &[&str] = &["incorrect api key", "invalid api key", "api key not valid"];
    const BAD_LABELS: &[&str] =
        &["invalid", "not_found", "too_large", "bad_request", "residency", "image"];
    let labelled = |words: &[&str]| words.iter().any(|word| labels.contains(word));
    let says = |words: &[&str]| words.iter().any(|word| message.contains(word));
    match status {
        _ if labelled(QUOTA_LABELS) || says(QUOTA_WORDS) => ErrorKind::Quota,
        Some(402) => ErrorKind::Quota,
        None | Some(400 | 403 | 422) if labelled(POLICY_LABELS) => ErrorKind::Refusal,
        Some(401 | 403 | 407) => ErrorKind::Auth,
        None | Some(400) if says(KEY_WORDS) => ErrorKind::Auth,
        // One request that is over a whole minute's tokens can only be made shorter.
        Some(413) => ErrorKind::ContextLength,
        _ if says(&["request too large"]) => ErrorKind::ContextLength,
        Some(429) => ErrorKind::RateLimit,
        _ if labelled(CONTEXT_LABELS) || says(CONTEXT_WORDS) => ErrorKind::ContextLength,
        _ if labelled(&["api_key", "authentication", "unauthenticated", "permission"]) => {
            ErrorKind::Auth
        }
        Some(408) => ErrorKind::Timeout,
        Some(500..) => ErrorKind::Server,
        Some(_) => ErrorKind::BadRequest,
        None if labelled(&["rate_limit", "resource_exhausted", "too_many"]) => ErrorKind::RateLimit,
        None if labelled(BAD_LABELS) && !labelled(&["server_error"]) => ErrorKind::BadRequest,
        None => ErrorKind::Server,
    }
}

/// The start of a body on one line, without the markup of a proxy's page.
fn quote(body: &str) -> String {
    let body = body.trim();
    if body.is_empty() {
        return "the server sent an empty body".to_owned();
    }
    if !body.starts_with('<') {
        return first_words(body.split_whitespace());
    }
    let words = body
        .split('<')
        .filter(|element| !element.starts_with("style") && !element.starts_with("script"))
        .filter_map(|element| Some(element.split_once('>')?.1))
        .flat_map(str::split_whitespace);
    format!("an HTML page, as from a proxy: {}", first_words(words))
}

fn first_words<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let mut line = String::new();
    for word in words {
        let room = QUOTED_BYTES.saturating_sub(line.len());
        if word.len() > room {
            return line + &shortened(word, room);
        }
        line = line + word + " ";
    }
    line.pop();
    line
}

fn shortened(text: &str, room: usize) -> String {
    if text.len() <= room {
        return text.to_owned();
    }
    // Only a whole key can be found and removed later, so none is cut in two.
    let is_of_key = |c: char| c.is_ascii_alphanumeric() || "-_.+/=%".contains(c);
    text[..text.floor_char_boundary(room)].trim_end_matches(is_of_key).to_owned() + "…"
}
