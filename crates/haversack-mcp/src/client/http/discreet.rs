//! The HTTP client that rmcp is given. rmcp logs its errors, and those of reqwest name the URL, in
//! which many servers take a key. Its own client also parses an answer before anyone can weigh it.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use haversack::Limits;
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Method, Response, StatusCode, Url};
use rmcp::model::ClientJsonRpcMessage;
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};

use super::answer::{Asked, SESSION_ID};
use crate::client::changes::{List, Versions};
use crate::client::secrets::Secrets;

type Headers = HashMap<HeaderName, HeaderValue>;
pub(super) type Failure = StreamableHttpError<reqwest::Error>;

/// It alone knows the URL, and takes the secrets out of every failure, even one that quotes them.
#[derive(Clone)]
pub(super) struct Discreet {
    pub(super) client: reqwest::Client,
    pub(super) url: Url,
    /// The server wants the path with its last slash added or taken off.
    pub(super) is_moved: Arc<AtomicBool>,
    pub(super) secrets: Arc<Secrets>,
    pub(super) limits: Limits,
    pub(super) versions: Versions,
    #[cfg(feature = "oauth")]
    pub(super) account: Option<crate::client::oauth::Account>,
}

struct Request {
    method: Method,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Request {
    fn new(method: Method, session: Option<&str>, headers: Headers) -> Self {
        let mut headers: HeaderMap = headers.into_iter().collect();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        Self { method, headers, body: Vec::new() }.with(SESSION_ID, session)
    }

    fn with(mut self, name: &'static str, value: Option<&str>) -> Self {
        if let Some(mut value) = value.and_then(|value| HeaderValue::from_str(value).ok()) {
            value.set_sensitive(true);
            self.headers.insert(name, value);
        }
        self
    }
}

impl Discreet {
    async fn send(&self, request: Request) -> Result<Response, Failure> {
        #[cfg(feature = "oauth")]
        if let Some(account) = &self.account {
            return self.send_as(account, request).await;
        }
        self.send_following(&request).await
    }

    /// A token that is refused is renewed once. The server has not looked at such a request.
    #[cfg(feature = "oauth")]
    async fn send_as(
        &self,
        account: &crate::client::oauth::Account,
        mut request: Request,
    ) -> Result<Response, Failure> {
        let failed = |error| Failure::Io(std::io::Error::other(error));
        let mut token = account.token(None).await.map_err(failed)?;
        let mut may_renew = true;
        loop {
            token.iter().for_each(|token| self.secrets.learn(token));
            let bearer = token.as_ref().map(|token| format!("Bearer {token}"));
            request = request.with("authorization", bearer.as_deref());
            let response = self.send_following(&request).await?;
            let is_refused = response.status() == StatusCode::UNAUTHORIZED;
            if is_refused && token.is_some() && std::mem::take(&mut may_renew) {
                token = account.token(token).await.map_err(failed)?;
                if token.is_some() {
                    continue;
                }
            }
            if let Some(challenge) = super::answer::challenge(&response) {
                account.note(challenge).await.map_err(failed)?;
            }
            return Ok(response);
        }
    }

    async fn send_following(&self, request: &Request) -> Result<Response, Failure> {
        let was_moved = self.is_moved.load(Relaxed);
        let response = self.send_once(request, was_moved).await?;
        if !leads_to(&response, &self.address(!was_moved)) {
            return Ok(response);
        }
        self.is_moved.store(!was_moved, Relaxed);
        self.send_once(request, !was_moved).await
    }

    async fn send_once(&self, request: &Request, is_moved: bool) -> Result<Response, Failure> {
        let mut sending = self.client.request(request.method.clone(), self.address(is_moved));
        if !request.body.is_empty() {
            sending = sending.header(CONTENT_TYPE, "application/json").body(request.body.clone());
        }
        let sent = sending.headers(request.headers.clone()).send().await;
        sent.map_err(|error| Failure::Client(error.without_url()))
    }

    fn address(&self, is_moved: bool) -> Url {
        let mut url = self.url.clone();
        match (is_moved, self.url.path()) {
            (false, _) => {}
            (true, path) if path.ends_with('/') => url.set_path(&path[..path.len() - 1]),
            (true, path) => url.set_path(&format!("{path}/")),
        }
        url
    }

    /// A server that has forgotten the session may have other lists now.
    fn noting_expiry(&self, failure: Failure) -> Failure {
        if matches!(failure, Failure::SessionExpired) {
            self.versions.bump(&List::ALL);
        }
        failure
    }
}

/// Behind a proxy a server names another scheme and port than ours, so only its path is taken up.
fn leads_to(response: &Response, address: &Url) -> bool {
    let location = response.headers().get(LOCATION).and_then(|value| value.to_str().ok());
    let target = location.and_then(|location| address.join(location).ok());
    matches!(response.status().as_u16(), 301 | 302 | 307 | 308)
        && target.is_some_and(|it| it.host() == address.host() && it.path() == address.path())
        && address.path() != response.url().path()
}

impl StreamableHttpClient for Discreet {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        _: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, Failure> {
        let mut request = Request::new(Method::POST, session.as_deref(), headers);
        request.body = serde_json::to_vec(&message)?;
        let asked = Asked::new(self, Some(&message), session.is_some());
        drop(message);
        let response = self.send(request).await?;
        asked.answer(response).await.map_err(|failure| self.noting_expiry(failure))
    }

    async fn delete_session(
        &self,
        _: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), Failure> {
        // A server that refuses lets the session run out.
        self.send(Request::new(Method::DELETE, Some(&session), headers)).await.map(drop)
    }

    async fn get_stream(
        &self,
        _: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Failure> {
        let request = Request::new(Method::GET, session.as_deref(), headers);
        let response = self.send(request.with("last-event-id", last_event.as_deref())).await?;
        if response.status() == StatusCode::METHOD_NOT_ALLOWED {
            return Err(Failure::ServerDoesNotSupportSse);
        }
        let answer = Asked::new(self, None, session.is_some()).answer(response).await;
        match answer.map_err(|failure| self.noting_expiry(failure))? {
            StreamableHttpPostResponse::Sse(events, _) => Ok(events),
            _ => Err(Failure::ServerDoesNotSupportSse),
        }
    }
}
