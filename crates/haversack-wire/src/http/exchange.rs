//! One request and its response, as bytes.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http_body::{Frame, SizeHint};
use reqwest::header::{HeaderMap, LOCATION};
use reqwest::{Response, Url};

use super::clock::{Clock, connect_timeout};
use super::endpoint::Endpoint;
use super::{pool, proxy, secrets, tls};
use crate::codec::{Body, Route, classify, cut_stream, seconds};
use crate::error::{Error, ErrorKind, Result};

const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_BYTES: usize = 256 * 1024;
const ERROR_WAIT: Duration = Duration::from_secs(3);
const MAX_MESSAGE_BYTES: usize = 8 * 1024;
/// How long a complete stream gets to end its body, which frees the connection for reuse.
const LINGER: Duration = Duration::from_millis(25);
const REQUEST_IDS: [&str; 4] =
    ["x-request-id", "request-id", "apim-request-id", "mistral-correlation-id"];

/// A response whose body is still to be read.
pub(crate) struct Exchange<'a> {
    endpoint: Endpoint<'a>,
    response: Response,
    clock: Clock,
}

impl<'a> Exchange<'a> {
    /// Posts what `encode` gives, and waits for a successful status. A redirect encodes again, so
    /// that no body is held while the model thinks.
    pub(crate) async fn open(
        endpoint: Endpoint<'a>,
        stream: bool,
        encode: impl Fn() -> Result<(Route, Body)>,
    ) -> Result<Self> {
        let (response, clock) =
            post(&endpoint, stream, encode).await.map_err(|error| label(&endpoint, error))?;
        let mut exchange = Self { endpoint, response, clock };
        if exchange.response.status().is_success() {
            return Ok(exchange);
        }
        let error = exchange.failure().await;
        Err(exchange.blame(error))
    }

    /// The next piece of the body.
    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let chunk = self.clock.wait(self.response.chunk()).await?;
        chunk.map_err(|error| match error.is_timeout() {
            true => Error::new(ErrorKind::Timeout, "the HTTP client's own timeout ended the reply"),
            false => cut_stream().with_source(error.without_url()),
        })
    }

    pub(super) fn content_length(&self) -> Option<u64> {
        self.response.content_length()
    }

    /// Reads the end of a body that has nothing more to say.
    pub(super) async fn release(&mut self) {
        tokio::time::timeout(LINGER, self.response.chunk()).await.ok();
    }

    /// `error`, with all that the response says about it and without any key.
    pub(crate) fn blame(&self, mut error: Error) -> Error {
        let headers = self.response.headers();
        if let Some(id) = REQUEST_IDS.iter().find_map(|name| header(headers, name)) {
            error = error.with_request_id(id);
        }
        if let Some(wait) = retry_after(headers) {
            error = error.with_retry_after(wait);
        }
        if let Some(retry) = header(headers, "x-should-retry").and_then(|value| value.parse().ok())
        {
            error = error.with_retryable(retry);
        }
        label(&self.endpoint, error.with_status(self.response.status().as_u16()))
    }

    async fn failure(&mut self) -> Error {
        let status = self.response.status();
        if status.is_redirection() {
            let target = location(&self.response).map(|url| url.origin().ascii_serialization());
            let message = format!(
                "the server redirects to {}; only a few 307s or 308s within one origin are \
                 followed, so that no key goes astray. Put the right address in the base URL",
                target.as_deref().unwrap_or("nowhere")
            );
            return Error::new(ErrorKind::Config, message);
        }
        // The status says enough if the body is cut, stalls or never ends.
        let mut body = Vec::new();
        let reading = async {
            while body.len() < MAX_ERROR_BYTES
                && let Ok(Some(chunk)) = self.chunk().await
            {
                body.extend_from_slice(&chunk);
            }
        };
        Box::pin(tokio::time::timeout(ERROR_WAIT, reading)).await.ok();
        let error = classify(Some(status.as_u16()), &String::from_utf8_lossy(&body));
        match status.as_u16() {
            401 if self.endpoint.key().is_none() => error.with_source(self.endpoint.missing_key()),
            404 | 405 => error.with_source(
                "check the model's name, and that the base URL ends before the endpoint's own path",
            ),
            _ => error,
        }
    }
}

async fn post(
    endpoint: &Endpoint<'_>,
    stream: bool,
    encode: impl Fn() -> Result<(Route, Body)>,
) -> Result<(Response, Clock)> {
    #[cfg(fuzzing)]
    if let Some(response) = super::fuzzing::answer(&encode) {
        return Ok((response?, Clock::start(endpoint.settings, stream)));
    }
    let runtime = pool::runtime()?;
    let client = match &endpoint.settings.client {
        Some(client) => client.clone(),
        None => pool::client(&runtime, connect_timeout(endpoint.settings))?,
    };
    let mut clock = Clock::start(endpoint.settings, stream);
    let (mut target, mut redirects) = (None, 0);
    loop {
        let sending = {
            let (route, body) = encode()?;
            let url = match target.take() {
                Some(url) => url,
                None => endpoint.url(&route)?,
            };
            let headers = endpoint.headers(&url, &route)?;
            client.post(url).headers(headers).body(reqwest::Body::wrap(Upload(body))).send()
        };
        let response = clock.wait(sending).await?.map_err(|error| unreachable(endpoint, error))?;
        if matches!(response.status().as_u16(), 307 | 308) && redirects < MAX_REDIRECTS {
            let home = endpoint.base_url()?.origin();
            target = location(&response).filter(|url| url.origin() == home);
            redirects += 1;
        }
        if target.is_none() {
            return Ok((response, clock));
        }
    }
}

fn location(response: &Response) -> Option<Url> {
    response.url().join(header(response.headers(), LOCATION.as_str())?).ok()
}

fn header<'h>(headers: &'h HeaderMap, name: &str) -> Option<&'h str> {
    Some(headers.get(name)?.to_str().ok()?.trim())
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<f64>().ok();
    let date = || httpdate::parse_http_date(header(headers, "retry-after")?).ok();
    number("retry-after-ms")
        .and_then(|millis| seconds(millis / 1000.0))
        .or_else(|| seconds(number("retry-after")?))
        .or_else(|| date()?.duration_since(SystemTime::now()).ok())
}

fn unreachable(endpoint: &Endpoint<'_>, error: reqwest::Error) -> Error {
    // Only the origin is shown: the rest of a URL may hold a key.
    let origin = endpoint.base_url().map(|url| url.origin().ascii_serialization());
    let origin = origin.unwrap_or_default();
    let proxy = proxy::first_variable();
    let proxy =
        proxy.map(|name| format!(" ({name} is set; see also NO_PROXY)")).unwrap_or_default();
    if tls::is_distrust(&error) {
        let message = format!(
            "cannot trust the certificate of {origin}{proxy}; install the system's root \
             certificates and any of your own, or on Linux name their file in SSL_CERT_FILE"
        );
        let failure = Error::new(ErrorKind::Connection, message).with_retryable(false);
        return failure.with_source(error.without_url());
    }
    let (kind, message) = match (error.is_connect(), error.is_timeout()) {
        (true, true) => (
            ErrorKind::Timeout,
            format!("no connection to {origin} within the model's `connect_timeout`{proxy}"),
        ),
        (true, false) => (
            ErrorKind::Connection,
            format!(
                "cannot connect to {origin}; check the base URL and that the server is up{proxy}"
            ),
        ),
        (false, true) => (ErrorKind::Timeout, format!("the request to {origin} timed out")),
        (false, false) => (ErrorKind::Connection, format!("{origin} gave no HTTP response{proxy}")),
    };
    Error::new(kind, message).with_source(error.without_url())
}

fn label(endpoint: &Endpoint<'_>, error: Error) -> Error {
    let url = endpoint.base_url().ok();
    error.with_provider(endpoint.provider).map_texts(|text| {
        let mut text = secrets::redact(text, url.as_ref(), endpoint.settings);
        text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
        text
    })
}

/// A body that lets go of each piece once it is written. reqwest would keep its own kind of body
/// until the response arrives.
struct Upload(Body);

impl http_body::Body for Upload {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.next().map(|piece| Ok(Frame::data(piece))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.len() == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.0.len() as u64)
    }
}
