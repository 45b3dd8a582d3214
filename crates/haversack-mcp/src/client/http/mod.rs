//! A server that is reached over streamable HTTP.

mod answer;
mod discreet;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack::{BoxFuture, CancelToken, Connection, Error, ErrorKind, Result};
use haversack_wire::client_builder;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::ProtocolVersion;
use rmcp::service::ClientLifecycleMode;
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::common::client_side_sse::ExponentialBackoff;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use tokio::runtime::Handle;

#[cfg(feature = "oauth")]
pub(super) use self::answer::read;
use self::discreet::Discreet;
use super::failure::Reporter;
use super::link::{Client, runtime};
use super::secrets::Secrets;
use super::session::{Session, Wiring};
use super::settings::{Settings, setters};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Node and uvicorn close a socket after five seconds, and a call that crosses that cannot be sent again.
const SOCKET_IDLES_FOR: Duration = Duration::from_secs(4);
/// Any number of conversations share a client, and one's slow calls must not hold up another's.
const MAX_CONCURRENT_CALLS: usize = 1024;

impl Client {
    /// Connects to the server at `url` over streamable HTTP. A redirect is followed only if it adds or
    /// takes off the path's last slash, since any other would take your headers elsewhere. The URL
    /// may hold a key: errors and logs show only its origin.
    pub fn http(url: impl Into<String>) -> HttpConnector {
        HttpConnector {
            url: url.into(),
            headers: Vec::new(),
            http_client: None,
            #[cfg(feature = "oauth")]
            account: None,
            settings: Settings::default(),
        }
    }
}

/// How to reach a server. Await it for the [`Client`].
#[derive(Clone)]
#[must_use = "the connection is opened when this is awaited"]
pub struct HttpConnector {
    url: String,
    headers: Vec<(String, String)>,
    pub(super) http_client: Option<reqwest::Client>,
    #[cfg(feature = "oauth")]
    pub(super) account: Option<super::oauth::Account>,
    settings: Settings,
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

    setters!();

    pub(super) fn url(&self) -> Result<Url> {
        let url = Url::parse(self.url.trim()).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(|| {
            Error::new(ErrorKind::Config, "an MCP server's address must be an http or https URL")
        })
    }

    pub(super) fn reporter(&self, url: &Url) -> Reporter {
        let connection = Connection::new().base_url(&self.url);
        let connection = (self.headers.iter())
            .fold(connection, |connection, (name, value)| connection.header(name, value));
        let secrets = Secrets::new(connection).with_url(url);
        Reporter::new(&url.origin().ascii_serialization(), secrets.into())
    }

    /// Checked, and with one pool of sockets for the clients of all users.
    pub(super) fn for_many(self) -> Result<Self> {
        self.url()?;
        if self.checked_headers()?.contains_key(&reqwest::header::AUTHORIZATION) {
            let message = "each user has a token, so give no `Authorization` header for all";
            return Err(Error::new(ErrorKind::Config, message));
        }
        Ok(Self { http_client: Some(self.sockets()?), ..self })
    }

    fn sockets(&self) -> Result<reqwest::Client> {
        if let Some(client) = &self.http_client {
            return Ok(client.clone());
        }
        let builder = client_builder()?.connect_timeout(CONNECT_TIMEOUT);
        builder.pool_idle_timeout(SOCKET_IDLES_FOR).build().map_err(|error| {
            Error::new(ErrorKind::Config, "cannot set up the HTTP client").with_source(error)
        })
    }

    /// It has yet to connect.
    pub(super) fn client(self, runtime: Handle) -> Result<Client> {
        let url = self.url()?;
        let reporter = Arc::new(self.reporter(&url));
        let config = self.config(reporter.server())?;
        let discreet = Discreet {
            client: self.sockets()?,
            url,
            is_moved: Arc::default(),
            secrets: reporter.secrets().clone(),
            limits: self.settings.limits,
            versions: Default::default(),
            #[cfg(feature = "oauth")]
            account: self.account,
        };
        let words = reporter.clone();
        let dial = move |wiring: Wiring| -> BoxFuture<'static, _> {
            let discreet = Discreet { versions: wiring.versions.clone(), ..discreet.clone() };
            let config = config.clone();
            let reporter = words.clone();
            Box::pin(async move {
                let transport = StreamableHttpClientTransport::with_client(discreet, config);
                let preferred_versions = vec![ProtocolVersion::LATEST];
                let lifecycle =
                    ClientLifecycleMode::Auto { preferred_versions, legacy_version: None };
                let opened = Session::open(transport, CancelToken::new(), lifecycle, &wiring).await;
                opened.map_err(|error| reporter.handshake(&error))
            })
        };
        Ok(Client::new(self.settings, runtime, reporter, Box::new(dial)))
    }

    fn config(&self, origin: &str) -> Result<StreamableHttpClientTransportConfig> {
        let mut config = StreamableHttpClientTransportConfig::with_uri(origin)
            .custom_headers(self.checked_headers()?)
            .max_concurrent_requests(MAX_CONCURRENT_CALLS);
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
            if ["accept", "last-event-id", answer::SESSION_ID]
                .contains(&HeaderName::as_str(&header))
            {
                let message = format!("the header {name:?} belongs to the protocol");
                return Err(Error::new(ErrorKind::Config, message));
            }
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
        Box::pin(async move { self.client(runtime()?)?.connected().await })
    }
}

// The URL and the headers may hold keys.
impl fmt::Debug for HttpConnector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpConnector").finish_non_exhaustive()
    }
}
