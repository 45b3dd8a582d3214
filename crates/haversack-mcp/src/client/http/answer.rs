//! Reading an HTTP response, so that the request which it answers never waits in vain.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use futures_util::{StreamExt, future, stream};
use haversack::Limits;
use reqwest::header::{CONTENT_TYPE, WWW_AUTHENTICATE};
use reqwest::{Response, StatusCode};
use rmcp::model::{
    ClientJsonRpcMessage, ClientRequest, ErrorData, JsonRpcMessage, RequestId,
    ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, HttpStatusError, InsufficientScopeError, SseError,
    StreamableHttpPostResponse as Answer,
};
use sse_stream::{Sse, SseStream};

use super::discreet::{Discreet, Failure};
use crate::client::secrets::Secrets;
use crate::client::switchboard::as_sent;
use crate::refusal::{self, Envelope, Refusal};

pub(super) const SESSION_ID: &str = "mcp-session-id";
const MAX_ERROR_BYTES: usize = 64 * 1024;

/// As much of a request as reading its response takes.
pub(super) struct Asked {
    /// `None` if no answer is awaited.
    id: Option<RequestId>,
    is_discovery: bool,
    has_session: bool,
    secrets: Arc<Secrets>,
    limits: Limits,
}

#[derive(Debug)]
struct Overlong;

impl std::fmt::Display for Overlong {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an event is over `Limits::event_bytes`")
    }
}

impl std::error::Error for Overlong {}

impl Asked {
    pub(super) fn new(
        by: &Discreet,
        sent: Option<&ClientJsonRpcMessage>,
        has_session: bool,
    ) -> Self {
        let request = if let Some(JsonRpcMessage::Request(it)) = sent { Some(it) } else { None };
        Self {
            id: request.map(|it| it.id.clone()),
            is_discovery: request
                .is_some_and(|it| matches!(it.request, ClientRequest::DiscoverRequest(_))),
            has_session,
            secrets: by.secrets.clone(),
            limits: by.limits,
        }
    }

    pub(super) async fn answer(self, response: Response) -> Result<Answer, Failure> {
        let status = response.status();
        if !status.is_success() {
            return self.refused(response).await;
        }
        let session = header(&response, SESSION_ID).map(str::to_owned);
        let kind = header(&response, CONTENT_TYPE.as_str()).unwrap_or_default();
        let kind = kind.split(';').next().unwrap_or_default().trim().to_ascii_lowercase();
        let is_empty = matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT);
        match kind.as_str() {
            "text/event-stream" if !is_empty => Ok(Answer::Sse(self.events(response), session)),
            _ if self.id.is_none() => Ok(Answer::Accepted),
            // The answer may yet come on the session's own stream.
            _ if is_empty && self.has_session => Ok(Answer::Accepted),
            _ if is_empty => Err(self.unexpected(status, "the request was not answered")),
            "application/json" => {
                let (body, is_whole) = read(response, self.limits.event_bytes).await?;
                let message = match (is_whole, str::from_utf8(&body)) {
                    (false, _) => Err(Refusal::Bytes(self.limits.event_bytes)),
                    (true, Ok(json)) => refusal::parse(json, &self.limits),
                    (true, Err(_)) => Err(Refusal::Malformed),
                };
                Ok(Answer::Json(self.addressed(message), session))
            }
            _ => Err(Failure::UnexpectedContentType(Some(self.secrets.redact(&kind)))),
        }
    }

    /// An error is the answer to this request whatever id it has, and nothing else with another is.
    fn addressed(&self, message: Result<ServerJsonRpcMessage, Refusal>) -> ServerJsonRpcMessage {
        match message {
            // An older server that agrees to whatever it does not know.
            Ok(JsonRpcMessage::Response(it))
                if self.is_discovery && !matches!(it.result, ServerResult::DiscoverResult(_)) =>
            {
                self.error(Refusal::Malformed.of_answer())
            }
            Ok(JsonRpcMessage::Response(it)) if Some(as_sent(it.id.clone())) == self.id => {
                JsonRpcMessage::Response(it)
            }
            Ok(JsonRpcMessage::Error(it)) => self.error(it.error),
            Ok(_) => self.error(Refusal::Malformed.of_answer()),
            Err(why) => self.error(why.of_answer()),
        }
    }

    fn error(&self, mut error: ErrorData) -> ServerJsonRpcMessage {
        error.message = self.secrets.redact(&error.message).into();
        error.data.take_if(|data| self.secrets.are_in(&data.to_string()));
        JsonRpcMessage::error(error, self.id.clone())
    }

    async fn refused(self, response: Response) -> Result<Answer, Failure> {
        let status = response.status();
        if let Some(challenge) = challenge(&response).map(|it| self.secrets.redact(it)) {
            return Err(match status {
                StatusCode::UNAUTHORIZED => {
                    Failure::AuthRequired(AuthRequiredError::new(challenge))
                }
                _ => Failure::InsufficientScope(InsufficientScopeError::new(challenge, None)),
            });
        }
        let (body, _) = read(response, MAX_ERROR_BYTES).await.unwrap_or_default();
        let body = String::from_utf8_lossy(&body);
        let error = match serde_json::from_str::<ServerJsonRpcMessage>(&body) {
            Ok(JsonRpcMessage::Error(it)) => Some(it.error),
            _ => None,
        };
        let busy = || Failure::HttpStatus(HttpStatusError::new(status.as_u16(), None));
        match (status.as_u16(), error) {
            (401 | 403, _) => Err(self.unexpected(status, &body)),
            (429, _) => Err(busy()),
            (404, _) if self.has_session => Err(Failure::SessionExpired),
            (400, error) if self.has_session && is_about_session(error.as_ref(), &body) => {
                Err(Failure::SessionExpired)
            }
            (_, Some(error)) if self.id.is_some() => Ok(Answer::Json(self.error(error), None)),
            (500.., _) => Err(busy()),
            // An older server, which is to be tried with the older handshake.
            (400.., _) if self.is_discovery => {
                let error = ErrorData::invalid_request(format!("HTTP {status}"), None);
                Ok(Answer::Json(self.error(error), None))
            }
            // Some servers know no notifications, and serve all the same.
            (_, Some(_)) => Ok(Answer::Accepted),
            _ => Err(self.unexpected(status, &body)),
        }
    }

    fn unexpected(&self, status: StatusCode, body: &str) -> Failure {
        let text = format!("HTTP {status}: {}", self.secrets.redact(body));
        Failure::UnexpectedServerResponse(text.into())
    }

    fn events(self, response: Response) -> BoxedSseResponse {
        let limit = self.limits.event_bytes;
        let unfinished = Arc::new(AtomicUsize::new(0));
        let counted = unfinished.clone();
        let chunks = stream::try_unfold(response, move |mut response| {
            // The parser asks for more only when it has given every event that it can.
            let is_overlong = counted.load(Relaxed) > limit;
            let counted = counted.clone();
            async move {
                if is_overlong {
                    return Err(std::io::Error::other(Overlong));
                }
                let chunk = response.chunk().await;
                let chunk = chunk.map_err(|error| std::io::Error::other(error.without_url()))?;
                Ok(chunk.map(|chunk| {
                    counted.fetch_add(chunk.len(), Relaxed);
                    // A comment that keeps the stream alive is no event.
                    if chunk.ends_with(b"\n\n") || chunk.ends_with(b"\r\n\r\n") {
                        counted.store(0, Relaxed);
                    }
                    (chunk, response)
                }))
            }
        });
        let events = SseStream::from_bytes_stream(chunks).scan(false, move |has_failed, event| {
            unfinished.store(0, Relaxed);
            let is_over = std::mem::replace(has_failed, event.is_err());
            future::ready((!is_over).then(|| self.vetted(event)))
        });
        events.boxed()
    }

    fn vetted(&self, event: Result<Sse, SseError>) -> Result<Sse, SseError> {
        let limit = self.limits.event_bytes;
        let mut event = match event {
            Err(SseError::Body(error)) if is_overlong(&*error) && self.id.is_some() => {
                let refusal = self.addressed(Err(Refusal::Bytes(limit)));
                return Ok(Sse { data: serde_json::to_string(&refusal).ok(), ..Sse::default() });
            }
            other => other?,
        };
        let Some(json) = &event.data else { return Ok(event) };
        let envelope = Envelope::of(json).unwrap_or_default();
        let message = if json.len() > limit {
            Err(Refusal::Bytes(limit))
        } else if envelope.is_error {
            refusal::parse(json, &self.limits)
        } else if self.limits.has_room_for(json) {
            return Ok(event);
        } else {
            Err(Refusal::Values)
        };
        let mut stand_in = self.addressed(message);
        if let JsonRpcMessage::Error(error) = &mut stand_in {
            // A stream that was picked up again does not say whose it is.
            error.id = self.id.clone().or(envelope.id);
        }
        event.data = serde_json::to_string(&stand_in).ok().filter(|_| !envelope.has_method);
        Ok(event)
    }
}

fn is_overlong(error: &(dyn std::error::Error + Send + Sync + 'static)) -> bool {
    let inner = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    inner.is_some_and(|inner| inner.is::<Overlong>())
}

/// The protocol wants status 404 for a session that a server does not know, but after a restart
/// most give 400, in the words of their SDK's example. They have not run the request.
fn is_about_session(error: Option<&ErrorData>, body: &str) -> bool {
    let words = error.map_or(body, |error| &error.message).to_ascii_lowercase();
    error.is_none_or(|error| matches!(error.code.0, -32000 | -32001 | -32600))
        && (words.contains("session") || words.contains("not initialized"))
}

/// What the server asks of those whom it has refused.
pub(super) fn challenge(response: &Response) -> Option<&str> {
    let is_refused = matches!(response.status().as_u16(), 401 | 403);
    header(response, WWW_AUTHENTICATE.as_str()).filter(|_| is_refused)
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// The body up to `limit`, and whether that is all of it.
pub(in crate::client) async fn read(
    mut response: Response,
    limit: usize,
) -> Result<(Vec<u8>, bool), Failure> {
    let mut body = Vec::new();
    let broken = |error: reqwest::Error| Failure::Client(error.without_url());
    while let Some(chunk) = response.chunk().await.map_err(broken)? {
        let room = limit - body.len();
        body.extend_from_slice(&chunk[..chunk.len().min(room)]);
        if chunk.len() > room {
            return Ok((body, false));
        }
    }
    Ok((body, true))
}
