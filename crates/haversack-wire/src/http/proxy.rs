//! Proxies from the usual variables.
//!
//! reqwest reads them too, but goes direct without a word if a value ends in a newline or has a typo.

use reqwest::{NoProxy, Proxy};

use super::endpoint::variable;
use crate::error::{Error, ErrorKind, Result};

type Make = fn(String) -> reqwest::Result<Proxy>;

/// The first proxy that fits a request is used.
const VARIABLES: [([&str; 2], Make); 3] = [
    (["HTTPS_PROXY", "https_proxy"], Proxy::https),
    (["HTTP_PROXY", "http_proxy"], Proxy::http),
    (["ALL_PROXY", "all_proxy"], Proxy::all),
];
const SCHEMES: [&str; 6] = ["http", "https", "socks4", "socks4a", "socks5", "socks5h"];

fn first_set(names: [&'static str; 2]) -> Option<(&'static str, String)> {
    names.into_iter().find_map(|name| Some((name, variable(name)?)))
}

/// The name of a variable that sets a proxy.
pub(super) fn first_variable() -> Option<&'static str> {
    VARIABLES.into_iter().find_map(|(names, _)| Some(first_set(names)?.0))
}

/// With none, reqwest goes by the operating system's settings.
pub(super) fn from_env() -> Result<Vec<Proxy>> {
    // Under CGI, a request's `Proxy` header arrives as HTTP_PROXY.
    if std::env::var_os("REQUEST_METHOD").is_some() {
        return Ok(Vec::new());
    }
    let exempt =
        first_set(["NO_PROXY", "no_proxy"]).and_then(|(_, list)| NoProxy::from_string(&list));
    let mut proxies = Vec::new();
    for (names, make) in VARIABLES {
        let Some((name, url)) = first_set(names) else { continue };
        let url = if url.contains("://") { url } else { format!("http://{url}") };
        let scheme = url.split("://").next().unwrap_or_default().to_ascii_lowercase();
        // The value is not quoted, since it may hold a password.
        let proxy = make(url).ok().filter(|_| SCHEMES.contains(&&*scheme)).ok_or_else(|| {
            let message = format!("{name} is not a proxy's address; write it as http://HOST:PORT or socks5://HOST:PORT");
            Error::new(ErrorKind::Config, message)
        })?;
        proxies.push(proxy.no_proxy(exempt.clone()));
    }
    Ok(proxies)
}
