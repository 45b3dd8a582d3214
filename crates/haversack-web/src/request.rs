//! What both protocols' requests have in common.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use haversack::{BoxError, Limits, Media, Message, Part};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method, Request, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;

use crate::refusal::Refusal;

const MAX_ID_BYTES: usize = 128;

/// Each has the chat's id, but for `Run`, which has the body.
pub(crate) enum Route {
    Run(String),
    Stream(String),
    Messages(String),
    Stop(String),
}

/// Reads only the end of the path, so that the application can mount it anywhere.
pub(crate) async fn route<B: Body<Error: Into<BoxError>>>(
    request: Request<B>,
    limit: usize,
) -> Result<Route, Refusal> {
    let (head, body) = request.into_parts();
    let (rest, action) = head.uri.path().rsplit_once('/').unwrap_or_default();
    let id = || {
        let id = percent_decode_str(rest.rsplit('/').next().unwrap_or_default()).decode_utf8();
        id.map(String::from).map_err(|_| Refusal::invalid("The chat's id is not UTF-8."))
    };
    if head.method == Method::GET {
        return match action {
            "stream" => id().map(Route::Stream),
            "messages" => id().map(Route::Messages),
            _ => Err(Refusal::no_route()),
        };
    }
    if head.method != Method::POST {
        return Err(Refusal::no_route());
    }
    if !is_json(&head.headers) {
        let words = "The request must have the content type application/json.";
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, words));
    }
    match action {
        "stop" => id().map(Route::Stop),
        _ => text_of(body, limit).await.map(Route::Run),
    }
}

fn is_json(headers: &HeaderMap) -> bool {
    let value = headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    let essence = value.and_then(|value| value.split(';').next()).unwrap_or_default();
    essence.trim().eq_ignore_ascii_case("application/json")
}

async fn text_of<B: Body<Error: Into<BoxError>>>(body: B, limit: usize) -> Result<String, Refusal> {
    let too_large = || {
        let words = format!("The request is too large. The limit is {limit} bytes.");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, words)
    };
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large());
    }
    let bytes = match Limited::new(body, limit).collect().await {
        Ok(body) => body.to_bytes(),
        Err(error) if error.is::<LengthLimitError>() => return Err(too_large()),
        Err(_) => return Err(Refusal::invalid("The request was cut short.")),
    };
    let text = String::from_utf8(bytes.into());
    let text = text.map_err(|_| Refusal::invalid("The request is not UTF-8."))?;
    if Limits::default().has_too_many_values(&text) {
        return Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "The request has too many values.",
        ));
    }
    Ok(text)
}

pub(crate) fn parsed<T: DeserializeOwned>(body: &str) -> Result<T, Refusal> {
    serde_json::from_str(body)
        .map_err(|error| Refusal::invalid(format!("The request cannot be read: {error}.")))
}

pub(crate) fn checked_id(id: &str) -> Result<&str, Refusal> {
    if id.is_empty() || id.len() > MAX_ID_BYTES || id.contains(char::is_control) {
        let words =
            format!("An id must have 1 to {MAX_ID_BYTES} bytes, and no control characters.");
        return Err(Refusal::invalid(words));
    }
    Ok(id)
}

pub(crate) fn user_message(id: &str, mut parts: Vec<Part>) -> Result<Message, Refusal> {
    // Providers refuse a text that is blank.
    parts.retain(|part| part.as_text().is_none_or(|text| !text.trim().is_empty()));
    if parts.is_empty() {
        return Err(Refusal::invalid("The message is empty."));
    }
    Ok(Message::user(parts).with_id(checked_id(id)?))
}

pub(crate) fn file(mime_type: &str, base64: &str) -> Result<Media, Refusal> {
    let bytes = STANDARD.decode(base64).map_err(|_| Refusal::invalid("A file is damaged."))?;
    Ok(Media::new(mime_type, bytes))
}

pub(crate) fn file_by_address() -> Refusal {
    Refusal::invalid("A file must be sent with the message, and not as an address.")
}
