//! Requests to addresses that an MCP server has named, and that may not be trusted.

use std::net::SocketAddr;
use std::time::Duration;

use haversack::BoxError;
use haversack_wire::client_builder;
use reqwest::Url;
use rmcp::transport::auth::{
    OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_BODY_BYTES: usize = 1024 * 1024;

/// rmcp's own client needs a TLS provider for the whole process. This one follows no redirect.
#[derive(Clone)]
pub(super) struct Requests {
    pub(super) policy: OAuthAddressPolicy,
    pub(super) own_client: Option<reqwest::Client>,
    /// As the server has published it.
    pub(super) resource: String,
}

impl Requests {
    /// rmcp has parsed the resource, which gives one without a path a slash. It must go out as it came.
    fn with_exact_resource(&self, body: Vec<u8>) -> Vec<u8> {
        let field = |resource: &str| {
            let url = Url::parse_with_params("form:/", [("resource", resource)]).ok()?;
            url.query().map(str::to_owned)
        };
        let parsed = Url::parse(&self.resource).ok().and_then(|url| field(url.as_str()));
        match (parsed, field(&self.resource), str::from_utf8(&body)) {
            (Some(parsed), Some(exact), Ok(form)) => form.replace(&parsed, &exact).into_bytes(),
            _ => body,
        }
    }

    /// A client that reaches `url` at an address that has been checked, and at no other.
    async fn client_for(&self, url: &Url) -> Result<reqwest::Client, BoxError> {
        let origin = url.origin().ascii_serialization();
        if !is_secure(url) {
            return Err(format!("`{origin}` is not https").into());
        }
        let mut addresses: Vec<SocketAddr> = Vec::new();
        if let Some(name) = url.domain() {
            // Behind a proxy the name may be known to the proxy alone.
            addresses.extend(tokio::net::lookup_host((name, 0)).await.into_iter().flatten());
        }
        let is_known = !addresses.is_empty();
        addresses.retain(|address| self.policy.allows_resolved_ip(address.ip()));
        if !self.policy.allows_url(url) || (is_known && addresses.is_empty()) {
            return Err(
                format!("`{origin}` is not public; see `OAuth::allow_private_addresses`").into()
            );
        }
        Ok(match (&self.own_client, url.domain()) {
            (Some(client), _) => client.clone(),
            (None, Some(name)) => client_builder()?.resolve_to_addrs(name, &addresses).build()?,
            (None, None) => client_builder()?.build()?,
        })
    }
}

pub(super) fn is_secure(url: &Url) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let is_loopback =
        host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback());
    url.scheme() == "https" || (url.scheme() == "http" && is_loopback)
}

impl OAuthHttpClient for Requests {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let request = request.request.map(|body| self.with_exact_resource(body));
            let mut request = reqwest::Request::try_from(request)?;
            *request.timeout_mut() = Some(TIMEOUT);
            let client = self.client_for(request.url()).await?;
            let response = client.execute(request).await.map_err(reqwest::Error::without_url)?;
            let mut copy = http::Response::new(Vec::new());
            *copy.status_mut() = response.status();
            *copy.headers_mut() = response.headers().clone();
            let (body, is_whole) = crate::client::http::read(response, MAX_BODY_BYTES).await?;
            if !is_whole {
                return Err(format!("the answer is over {MAX_BODY_BYTES} bytes").into());
            }
            *copy.body_mut() = body;
            Ok(copy)
        })
    }
}
