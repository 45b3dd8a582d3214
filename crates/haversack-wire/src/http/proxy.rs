//! Checking the variables that name proxies. Left to itself, reqwest goes direct without a word if
//! a value ends in a newline or has a typo.

use http::Uri;
use reqwest::{NoProxy, Proxy};
use url::Url;

use super::endpoint::variable;
use crate::error::{Error, ErrorKind, Result};

const HTTPS: [&str; 2] = ["HTTPS_PROXY", "https_proxy"];
const HTTP: [&str; 2] = ["HTTP_PROXY", "http_proxy"];
const ALL: [&str; 2] = ["ALL_PROXY", "all_proxy"];
const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];
const SOCKS_PORT: u16 = 1080;

/// Empty if the choice is left to the operating system's settings.
pub(super) fn from_env() -> Result<Vec<Proxy>> {
    // Under CGI, a request's `Proxy` header arrives as HTTP_PROXY.
    if std::env::var_os("REQUEST_METHOD").is_some() {
        return Ok(Vec::new());
    }
    let mut exempt = first_set(["NO_PROXY", "no_proxy"]).unwrap_or_default().1;
    // reqwest's star stands for names alone.
    if exempt.split(',').any(|host| host.trim() == "*") {
        exempt += ",0.0.0.0/0,::/0";
    }
    let proxies = [proxy(HTTPS, Proxy::https)?, proxy(HTTP, Proxy::http)?].into_iter().flatten();
    Ok(proxies.map(|proxy| proxy.no_proxy(NoProxy::from_string(&exempt))).collect())
}

/// The name of a variable that sets a proxy.
pub(super) fn first_variable() -> Option<&'static str> {
    [HTTPS, HTTP, ALL].into_iter().find_map(|names| Some(first_set(names)?.0))
}

fn first_set(names: [&'static str; 2]) -> Option<(&'static str, String)> {
    names.into_iter().find_map(|name| Some((name, variable(name)?)))
}

fn proxy(
    names: [&'static str; 2],
    make: fn(String) -> reqwest::Result<Proxy>,
) -> Result<Option<Proxy>> {
    let Some((name, value)) = first_set(names).or_else(|| first_set(ALL)) else { return Ok(None) };
    // The value is not quoted, since it may hold a password.
    tidy(&value).and_then(|url| make(url).ok()).map(Some).ok_or_else(|| {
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
