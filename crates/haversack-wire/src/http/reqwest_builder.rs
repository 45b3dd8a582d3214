//! This crate's TLS and proxies, for the sibling crates that need a reqwest client.

use reqwest::{Client, ClientBuilder, NoProxy, Proxy};

use super::pool::no_client;
use super::proxy::Proxies;
use super::{USER_AGENT, tls};
use crate::error::Result;

/// A client that neither follows a redirect nor retries.
///
/// # Errors
/// [`ErrorKind::Config`](crate::ErrorKind::Config), if TLS cannot be set up or a proxy's variable is wrong.
pub fn client_builder() -> Result<ClientBuilder> {
    let mut builder = Client::builder()
        .tls_backend_preconfigured(tls::config().map_err(no_client)?)
        .user_agent(USER_AGENT)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never());
    if let Some(Proxies { https, http, exempt }) = Proxies::from_env()? {
        for proxy in [https.map(Proxy::https), http.map(Proxy::http)].into_iter().flatten() {
            let proxy = proxy.map_err(|error| no_client(error.without_url()))?;
            builder = builder.proxy(proxy.no_proxy(NoProxy::from_string(&exempt)));
        }
    }
    Ok(builder)
}
