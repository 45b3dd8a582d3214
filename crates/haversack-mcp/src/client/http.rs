//! A server that is reached over streamable HTTP.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack::{BoxFuture, Connection, Error, ErrorKind, Limits, Result};
use haversack_wire::client_builder;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;

use super::discreet::Discreet;
use super::link::{Client, DEFAULT_TIMEOUT, check_runtime, introduction};
use super::secrets::Secrets;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Any number of conversations share a client, and one's slow calls must not hold up another's.
const MAX_CONCURRENT_CALLS: usize = 1024;

impl Client {
    /// Connects to the server at `url` over streamable HTTP. Redirects are not followed, since they
    /// would take your headers along. The URL may hold a key: errors and logs show only its origin.
    pub fn http(url: impl Into<String>) -> HttpConnector {
        HttpConnector {
            url: url.into(),
            headers: Vec::new(),
            http_client: None,
            startup_timeout: DEFAULT_TIMEOUT,
            limits: Limits::default(),
        }
    }
}

/// How to reach a server. Await it for the [`Client`].
#[derive(Clone)]
#[must_use = "the connection is opened when this is awaited"]
pub struct HttpConnector {
    url: String,
    headers: Vec<(String, String)>,
    http_client: Option<reqwest::Client>,
    startup_timeout: Duration,
    limits: Limits,
}

impl HttpConnector {
    /// Sends a header with every request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sends `Authorization: Bearer …` with every request.
    pub fn bearer(self, token: impl AsRef<str>) -> Self {
        self.header("authorization", format!("Bearer {}", token.as_ref().trim()))
    }

    /// Uses an HTTP client of your own, for a proxy or a client certificate. Build it with
    /// `redirect::Policy::none()`, or your headers may follow a redirect to another host. Depend on
    /// reqwest with its default features, or it has no TLS provider.
    #[cfg(feature = "reqwest-0-13")]
    pub fn http_client(self, client: reqwest::Client) -> Self {
        Self { http_client: Some(client), ..self }
    }

    /// How long the server may take to answer at first, and to list its tools. Default: a minute. Calls have
    /// [`Listing::call_timeout`](crate::Listing::call_timeout).
    pub fn startup_timeout(self, timeout: Duration) -> Self {
        Self { startup_timeout: timeout, ..self }
    }

    /// Refuses a message from the server that is over [`Limits::event_bytes`]. The limits on
    /// arguments and results stay those of the model in use.
    pub fn limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    async fn connect(self) -> Result<Client> {
        check_runtime()?;
        let url = Url::parse(self.url.trim()).ok();
        let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Error::new(ErrorKind::Config, "an MCP server's address must be an http or https URL")
        })?;
        let origin = url.origin().ascii_serialization();
        let config = self.config(&origin)?;
        let http_client = match self.http_client {
            Some(client) => client,
            None => {
                client_builder()?.connect_timeout(CONNECT_TIMEOUT).build().map_err(|error| {
                    Error::new(ErrorKind::Config, "cannot set up the HTTP client")
                        .with_source(error)
                })?
            }
        };
        let connection = Connection::new().base_url(self.url);
        let connection = (self.headers.into_iter())
            .fold(connection, |connection, (name, value)| connection.header(name, value));
        let secrets = Arc::new(Secrets::new(connection).with_url(&url));
        let discreet = Discreet {
            client: http_client,
            url: url.as_str().into(),
            secrets: secrets.clone(),
            event_bytes: self.limits.event_bytes,
        };
        let transport = StreamableHttpClientTransport::with_client(discreet, config);
        let lifecycle = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::LATEST],
            legacy_version: None,
        };
        let handshake =
            async { Ok(introduction().serve_with_lifecycle(transport, lifecycle).await?) };
        Client::open(&origin, secrets, self.startup_timeout, handshake).await
    }

    fn config(&self, origin: &str) -> Result<StreamableHttpClientTransportConfig> {
        let message_bytes = self.limits.event_bytes;
        let mut config = StreamableHttpClientTransportConfig::with_uri(origin)
            .custom_headers(self.checked_headers()?)
            .max_concurrent_requests(MAX_CONCURRENT_CALLS)
            .max_sse_event_size(message_bytes)
            .max_json_response_size(message_bytes);
        // By default rmcp tries for ever to pick up a stream from a server that has died.
        let mut backoff = ExponentialBackoff::default();
        backoff.max_times = Some(3);
        backoff.base_duration = Duration::from_millis(250);
        config.retry_config = Arc::new(backoff);
        Ok(config)
    }

    fn checked_headers(&self) -> Result<HashMap<HeaderName, HeaderValue>> {
        let check = |(name, value): &(String, String)| {
            let (Ok(header), Ok(mut value)) = (name.parse(), value.parse::<HeaderValue>()) else {
                let message = format!("the header {name:?} has a character that HTTP forbids");
                return Err(Error::new(ErrorKind::Config, message));
            };
            value.set_sensitive(true);
            Ok((header, value))
        };
        self.headers.iter().map(check).collect()
    }
}

impl IntoFuture for HttpConnector {
    type Output = Result<Client>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.connect())
    }
}

// The URL and the headers may hold keys.
impl fmt::Debug for HttpConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpConnector").finish_non_exhaustive()
    }
}
