//! One request and its response, as bytes.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, HeaderMap, LOCATION};
use http::{Method, Request};
use url::Url;

use super::address::Address;
use super::clock::{Clock, Pace, connect_timeout};
use super::download::Download;
use super::endpoint::Endpoint;
use super::failure::{broken_body, no_response, unsendable};
use super::{pool, renewal};
use crate::codec::{Body, Protocol, Route, classify, seconds};
use crate::credentials::Credential;
use crate::error::{Error, ErrorKind, Result};
use crate::future::out_of_line;
use crate::providers::no_bedrock;
use crate::reply::RawReply;

type Response = http::Response<Download>;

const MAX_REDIRECTS: usize = 5;
const MAX_ERROR_BYTES: usize = 256 * 1024;
const ERROR_WAIT: Duration = Duration::from_secs(3);
const MAX_MESSAGE_BYTES: usize = 8 * 1024;
/// How long a complete stream gets to end its body, which frees the connection for reuse.
const LINGER: Duration = Duration::from_millis(25);
const SNIFFED_BYTES: usize = 64;
const GZIP_MAGIC: &[u8] = b"\x1F\x8B";
const REQUEST_IDS: [&str; 5] =
    ["x-request-id", "x-amzn-requestid", "request-id", "apim-request-id", "mistral-correlation-id"];

/// A response whose body is still to be read.
pub(crate) struct Exchange<'a> {
    endpoint: Endpoint<'a>,
    credential: Option<Arc<Credential>>,
    response: Response,
    clock: Clock,
    /// The body so far, if it is to be kept.
    kept: Option<Vec<u8>>,
}

impl<'a> Exchange<'a> {
    /// Posts what `encode` gives, and waits for a successful status. A redirect encodes again, so
    /// that no body need be held while the model thinks.
    pub(crate) async fn open(
        endpoint: Endpoint<'a>,
        pace: Pace,
        encode: impl Fn() -> Result<(Route, Body)> + Send + Sync,
    ) -> Result<Self> {
        if endpoint.protocol == Protocol::Bedrock && !cfg!(feature = "bedrock") {
            return Err(endpoint.label(no_bedrock()));
        }
        match endpoint.source().map_err(|error| endpoint.label(error))? {
            Some(source) => out_of_line(|| renewal::open(endpoint, source, pace, encode)).await,
            None => Self::send(endpoint, None, pace, encode).await,
        }
    }

    pub(super) async fn send(
        endpoint: Endpoint<'a>,
        credential: Option<Arc<Credential>>,
        pace: Pace,
        encode: impl Fn() -> Result<(Route, Body)>,
    ) -> Result<Self> {
        let (response, clock) = {
            let endpoint = Endpoint { credential: credential.as_deref(), ..endpoint };
            post(&endpoint, pace, encode).await.map_err(|error| endpoint.label(error))?
        };
        let kept = endpoint.keeps_raw.then(Vec::new);
        let mut exchange = Self { endpoint, credential, response, clock, kept };
        if exchange.response.status().is_success() {
            return Ok(exchange);
        }
        let error = out_of_line(|| exchange.failure()).await;
        Err(exchange.blame(error))
    }

    pub(super) fn endpoint(&self) -> Endpoint<'_> {
        Endpoint { credential: self.credential.as_deref(), ..self.endpoint }
    }

    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        header(self.response.headers(), name)
    }

    /// The next piece of the body.
    pub(super) async fn chunk(&mut self) -> Result<Option<Bytes>> {
        let body = self.response.body_mut();
        let chunk = self.clock.wait(|cx| body.poll_chunk(cx)).await?;
        let chunk = chunk.map_err(|error| broken_body(&self.endpoint(), error))?;
        if let (Some(kept), Some(chunk)) = (&mut self.kept, &chunk) {
            kept.extend_from_slice(chunk);
        }
        Ok(chunk)
    }

    pub(super) fn take_raw(&mut self) -> Option<RawReply> {
        let body = self.kept.take()?;
        Some(RawReply::new(self.response.headers().clone(), body))
    }

    /// The bytes of the body that are still to come, if the server has told.
    pub(super) fn remaining(&self) -> Option<u64> {
        self.response.body().remaining()
    }

    /// Fails if the body, which begins with `start`, is in a coding that the client did not undo.
    /// The bytes decide, since a gateway may undo a coding and keep its header, or the reverse.
    pub(super) fn check_coding(&self, start: &[u8]) -> Result<()> {
        let start = &start[..start.len().min(SNIFFED_BYTES)];
        let is_broken = str::from_utf8(start).is_err_and(|error| error.error_len().is_some());
        let is_text = |byte: &u8| *byte >= b' ' || byte.is_ascii_whitespace();
        if !is_broken && start.iter().all(is_text) { Ok(()) } else { self.refuse_coding(start) }
    }

    #[cold]
    fn refuse_coding(&self, start: &[u8]) -> Result<()> {
        let named = header(self.response.headers(), CONTENT_ENCODING.as_str());
        let Some(coding) = named.or(start.starts_with(GZIP_MAGIC).then_some("gzip")) else {
            return Ok(());
        };
        let message = format!(
            "cannot read the reply: it is compressed (`{coding}`) in a way that was not asked for \
             or not declared; make the server or gateway honour `Accept-Encoding`"
        );
        Err(Error::new(ErrorKind::Protocol, message))
    }

    /// Reads the end of a body that has nothing more to say.
    pub(super) async fn release(&mut self) {
        let body = self.response.body_mut();
        tokio::time::timeout(LINGER, poll_fn(|cx| body.poll_chunk(cx))).await.ok();
    }

    /// `error`, with all that the response says about it and without any key.
    #[cold]
    pub(crate) fn blame(&self, mut error: Error) -> Error {
        let headers = self.response.headers();
        if let Some(id) = REQUEST_IDS.iter().find_map(|name| header(headers, name)) {
            error = error.with_request_id(id);
        }
        if let Some(wait) = retry_after(headers) {
            error = error.with_retry_after(wait);
        }
        // The header does not speak of a clock that ran out after it came.
        if !(error.kind() == ErrorKind::Timeout && self.response.status().is_success())
            && let Some(retry) = header(headers, "x-should-retry").and_then(|it| it.parse().ok())
        {
            error = error.with_retryable(retry);
        }
        let error = self.endpoint().label(error.with_status(self.response.status().as_u16()));
        match &self.kept {
            Some(body) => error.with_raw(RawReply::new(headers.clone(), body.clone())),
            None => error,
        }
    }

    async fn failure(&mut self) -> Error {
        let status = self.response.status();
        if status.is_redirection() {
            let base = self.endpoint.base_url().ok();
            let target = base.and_then(|base| location(&self.response, &base));
            let target = target.map(|url| url.origin().ascii_serialization());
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
        tokio::time::timeout(ERROR_WAIT, reading).await.ok();
        let error = match self.check_coding(&body) {
            Ok(()) => classify(Some(status.as_u16()), &String::from_utf8_lossy(&body)),
            Err(unread) => classify(Some(status.as_u16()), unread.message()),
        };
        let has_no_key = || self.credential.is_none() && self.endpoint.key().is_none();
        let aws_type = self.header("x-amzn-errortype").unwrap_or_default();
        match status.as_u16() {
            _ if aws_type.starts_with("ServiceQuotaExceeded") => {
                Error::new(ErrorKind::Quota, error.message())
            }
            401 if has_no_key() => error.with_source(self.endpoint.missing_key()),
            403 if self.endpoint.protocol == Protocol::Bedrock && has_no_key() => {
                error.with_source(self.endpoint.missing_key())
            }
            404 | 405 => error.with_source(
                "check the model's name, and that the base URL ends before the endpoint's own path",
            ),
            _ if error.kind() == ErrorKind::ContextLength
                && self.endpoint.protocol == Protocol::Ollama =>
            {
                error.with_source(
                    "Ollama's window is often far below the model's; raise it with the server's \
                     OLLAMA_CONTEXT_LENGTH, or with `num_ctx` in the extra body field `options`",
                )
            }
            _ => error,
        }
    }
}

async fn post(
    endpoint: &Endpoint<'_>,
    pace: Pace,
    encode: impl Fn() -> Result<(Route, Body)>,
) -> Result<(Response, Clock)> {
    let runtime = pool::runtime()?;
    let mut clock = Clock::start(endpoint.settings, pace);
    let mut target = None;
    let mut redirects = 0;
    loop {
        let (route, body) = encode()?;
        let address = target.take().map_or_else(|| endpoint.address(&route), Ok)?;
        let mut headers = endpoint.headers(&address, &route)?;
        endpoint.sign(&address.url, &mut headers, &body)?;
        drop(route);
        let response = match &endpoint.settings.client {
            Some(client) => {
                let mut sending = client.send(request(&address, headers, body)?);
                let response = clock.wait(|cx| sending.as_mut().poll(cx)).await?;
                response.map(|response| response.map(Download::new))
            }
            None => {
                let client = pool::client(&runtime, connect_timeout(endpoint.settings));
                let mut sending = client.post(&address.url, headers, body)?;
                clock.wait(|cx| Pin::new(&mut sending).poll(cx)).await?
            }
        };
        let response = response.map_err(|error| no_response(endpoint, error))?;
        if matches!(response.status().as_u16(), 307 | 308) && redirects < MAX_REDIRECTS {
            std::hint::cold_path();
            let from = &address.url;
            let to = location(&response, from).filter(|to| to.origin() == from.origin());
            target =
                to.map(|to| Arc::new(Address { login: address.login.clone(), ..Address::new(to) }));
            redirects += 1;
        }
        if target.is_none() {
            return Ok((response, clock));
        }
    }
}

/// The request for a client of the user's own.
fn request(address: &Address, headers: HeaderMap, body: Body) -> Result<Request<Bytes>> {
    let mut request = Request::new(body.into_vec().into());
    *request.method_mut() = Method::POST;
    *request.uri_mut() = address.url.as_str().parse().map_err(unsendable)?;
    *request.headers_mut() = headers;
    Ok(request)
}

fn location(response: &Response, from: &Url) -> Option<Url> {
    from.join(header(response.headers(), LOCATION.as_str())?).ok()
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

impl Endpoint<'_> {
    /// `error` under the provider's name, and without any key.
    #[cold]
    pub(super) fn label(&self, error: Error) -> Error {
        error.with_provider(self.provider).map_texts(|text| {
            let mut text = self.redact(text);
            text.truncate(text.floor_char_boundary(MAX_MESSAGE_BYTES));
            text
        })
    }
}
