//! The built-in client, which sends through reqwest.

use std::time::Duration;

use futures_util::FutureExt as _;
use http::{HeaderMap, HeaderValue, Method, Response, Version};
use reqwest::{ClientBuilder, Request};
use url::Url;

use super::download::Download;
use super::failure::unsendable;
use super::lanes::Lanes;
use super::upload::Upload;
use super::{proxy, tls};
use crate::codec::Body;
use crate::error::{BoxError, Error, ErrorKind, Result};

/// The largest that HTTP/2 allows. Streams that nobody reads must not use up the room of the
/// others, and each has a window of its own to bound it.
const CONNECTION_WINDOW: u32 = (1 << 31) - 1;

/// The start of every client of haversack's crates. It neither follows a redirect nor retries.
///
/// # Errors
/// [`ErrorKind::Config`], if TLS cannot be set up or a proxy's variable is wrong.
#[cfg_attr(not(feature = "reqwest-0-13"), allow(unreachable_pub))]
pub fn client_builder() -> Result<ClientBuilder> {
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls::config().map_err(no_client)?)
        .user_agent(HeaderValue::from_static(concat!("haversack/", env!("CARGO_PKG_VERSION"))))
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    Ok(proxy::from_env()?.into_iter().fold(builder, ClientBuilder::proxy))
}

pub(super) struct Client {
    connect_timeout: Duration,
    lanes: Lanes,
}

impl Client {
    pub(super) fn new(connect_timeout: Duration) -> Self {
        Self { connect_timeout, lanes: Lanes::default() }
    }

    pub(super) fn connect_timeout(&self) -> Duration {
        self.connect_timeout
    }

    pub(super) fn post<'a>(
        &'a self,
        url: &'a Url,
        headers: HeaderMap,
        body: Body,
    ) -> Result<impl Future<Output = Result<Response<Download>, BoxError>> + Unpin + 'a> {
        let lane = self.lanes.take(url, |is_http2| self.build(is_http2))?;
        let mut request = Request::new(Method::POST, url.clone());
        *request.headers_mut() = headers;
        *request.body_mut() = Some(reqwest::Body::wrap(Upload(body)));
        Ok(lane.execute(request).map(move |response| {
            self.lanes.note(url, response.as_ref().is_ok_and(|it| it.version() == Version::HTTP_2));
            // The URL may hold a key.
            match response.map_err(reqwest::Error::without_url) {
                Ok(response) => Ok(Response::from(response).map(|body| Download::over(lane, body))),
                Err(error) if error.is_builder() => Err(unsendable(error).into()),
                Err(error) => Err(error.into()),
            }
        }))
    }

    fn build(&self, is_http2: bool) -> Result<reqwest::Client> {
        let builder = client_builder()?
            .connect_timeout(self.connect_timeout)
            .http2_initial_connection_window_size(CONNECTION_WINDOW);
        let builder = if is_http2 { builder.http2_prior_knowledge() } else { builder };
        builder.build().map_err(no_client)
    }
}

fn no_client(error: impl Into<BoxError>) -> Error {
    Error::new(ErrorKind::Config, "cannot set up the HTTP client").with_source(error)
}
