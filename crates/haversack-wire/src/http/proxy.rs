//! Proxies from the usual variables.
//!
//! hyper-util reads them too, but goes direct without a word if a value ends in a newline or has a typo.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use url::Url;

use super::endpoint::variable;
use crate::error::{Error, ErrorKind, Result};

const HTTPS: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];
const HTTP: [&str; 2] = ["HTTP_PROXY", "http_proxy"];
const ALL: [&str; 2] = ["ALL_PROXY", "all_proxy"];
const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
const SOCKS_PORT: u16 = 1080;

/// The proxy for each scheme, and the hosts that go without.
pub(super) struct Proxies {
    pub(super) https: Option<String>,
    pub(super) http: Option<String>,
    pub(super) exempt: String,
}

impl Proxies {
    /// `None` leaves the choice to the operating system's settings.
    pub(super) fn from_env() -> Result<Option<Self>> {
        // Under CGI, a request's `Proxy` header arrives as HTTP_PROXY.
        if first_variable().is_none() || std::env::var_os("REQUEST_METHOD").is_some() {
            return Ok(None);
        }
        let mut exempt = first_set(["NO_PROXY", "no_proxy"]).unwrap_or_default().1;
        // hyper-util's star stands for names alone.
        if exempt.split(',').any(|host| host.trim() == "*") {
            exempt += ",0.0.0.0/0,::/0";
        }
        let or_all = |names| address(names)?.map_or_else(|| address(ALL), |own| Ok(Some(own)));
        Ok(Some(Self { https: or_all(HTTPS)?, http: or_all(HTTP)?, exempt }))
    }

    pub(super) fn matcher(self) -> Matcher {
        let (https, http) = (self.https.unwrap_or_default(), self.http.unwrap_or_default());
        Matcher::builder().https(https).http(http).no(self.exempt).build()
    }
}

/// The name of a variable that sets a proxy.
pub(super) fn first_variable() -> Option<&'static str> {
    [HTTPS, HTTP, ALL].into_iter().find_map(|names| Some(first_set(names)?.0))
}

fn first_set(names: [&'static str; 2]) -> Option<(&'static str, String)> {
    names.into_iter().find_map(|name| Some((name, variable(name)?)))
}

fn address(names: [&'static str; 2]) -> Result<Option<String>> {
    let Some((name, value)) = first_set(names) else { return Ok(None) };
    // The value is not quoted, since it may hold a password.
    tidy(&value).map(Some).ok_or_else(|| {
        let message = format!(
            "{name} is not a proxy's address; write it as http://HOST:PORT or socks5://HOST:PORT"
        );
        Error::new(ErrorKind::Config, message)
    })
}

fn tidy(value: &str) -> Option<String> {
    let scheme = if value.contains("://") { "" } else { "http://" };
    let mut url = Url::parse(&[scheme, value].concat()).ok()?;
    // As GNOME exports it.
    if url.scheme() == "socks" {
        url.set_scheme("socks5").ok()?;
    }
    url.set_port(url.port_or_known_default().or(Some(SOCKS_PORT))).ok()?;
    (SCHEMES.contains(&url.scheme()) && url.as_str().parse::<Uri>().is_ok()).then(|| url.into())
}
