//! The address and the headers of a request, from the settings, the environment and the table.

use std::borrow::Cow;

use http::header::{self, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::address::Address;
use crate::codec::{Auth, Protocol, Route, Vendor};
use crate::connection::Settings;
use crate::error::{Error, ErrorKind, Result};

/// A variable's value without the space around it. An empty one counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// Whether a header, a query parameter or a body field of this name holds a credential.
pub(super) fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let words = ["key", "auth", "token", "secret", "cookie", "password", "sig", "code"];
    !name.ends_with("cache_key") && words.iter().any(|word| name.contains(word))
}

/// A vendor's API, as the user has set it up.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint<'a> {
    pub(crate) provider: &'a str,
    pub(crate) vendor: &'static Vendor,
    pub(crate) protocol: Protocol,
    pub(crate) settings: &'a Settings,
}

impl<'a> Endpoint<'a> {
    /// Where the base URL comes from, and its text.
    fn base(&self) -> (&'static str, Cow<'a, str>) {
        let given = self.settings.base_url.as_deref().map(|url| ("the base URL", url.into()));
        let from_env = || {
            let mut names = self.vendor.url_variables.iter();
            names.find_map(|name| Some((*name, Cow::Owned(variable(name)?))))
        };
        given.or_else(from_env).unwrap_or(("", self.vendor.base_url.into()))
    }

    pub(super) fn base_url(&self) -> Result<Url> {
        let (source, url) = self.base();
        if source.is_empty() && url.is_empty() {
            let names = self.vendor.url_variables.join(" or ");
            return Err(config(format!("no address: set {names}, or give the model a `base_url`")));
        }
        // The value is not quoted, since it may hold a key.
        let why = match Url::parse(url.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
            Ok(_) => String::new(),
            Err(error) => format!(" ({error})"),
        };
        Err(config(format!("{source} is not an address that begins with http:// or https://{why}")))
    }

    /// The address of `route`. A query in the base URL is kept.
    pub(super) fn address(&self, route: &Route) -> Result<Address> {
        Ok(Address::new(self.join(self.base_url()?, route)))
    }

    fn join(&self, mut url: Url, route: &Route) -> Url {
        let (path, query) = route.path.split_once('?').unwrap_or((&route.path, ""));
        let base = url.path().trim_end_matches('/');
        // People paste the whole address from a vendor's example.
        let whole = base.strip_suffix(path).and_then(|base| base.strip_suffix('/'));
        let base = whole.unwrap_or(base);
        let last = base.rsplit('/').next().unwrap_or_default();
        let has_version = matches!(last.as_bytes(), [b'v', b'0'..=b'9', ..]);
        let root = match self.protocol {
            _ if has_version || whole.is_some() => "",
            Protocol::Anthropic => "/v1",
            Protocol::Gemini => "/v1beta",
            _ if base.is_empty() => self.vendor.root,
            _ => "",
        };
        url.set_path(&[base, root, "/", path].concat());
        if !query.is_empty() {
            let joined = url.query().map(|own| format!("{own}&{query}"));
            url.set_query(Some(joined.as_deref().unwrap_or(query)));
        }
        url
    }

    /// The key, how to send it, and where it came from.
    pub(super) fn key(&self) -> Option<(Cow<'a, str>, Auth, &'static str)> {
        let native = match self.protocol {
            Protocol::Anthropic => Auth::Header("x-api-key"),
            Protocol::Gemini => Auth::Header("x-goog-api-key"),
            Protocol::OpenAiChat | Protocol::OpenAiResponses => Auth::Bearer,
        };
        // Anthropic and Google take a bearer token on their OpenAI-compatible endpoints.
        let is_guest = matches!(self.vendor.protocol, Protocol::Anthropic | Protocol::Gemini)
            && self.protocol != self.vendor.protocol;
        let adapt = |auth: Auth| if is_guest { native } else { auth };
        let mut keys = self.vendor.keys.iter();
        match self.settings.api_key.as_deref().map(str::trim) {
            // A tenant's empty key must not be made up for with the process's own.
            Some("") => None,
            Some(key) => {
                let auth = keys.next().map_or(native, |(_, auth)| adapt(*auth));
                Some((key.into(), auth, "the API key"))
            }
            None => {
                keys.find_map(|(name, auth)| Some((variable(name)?.into(), adapt(*auth), *name)))
            }
        }
    }

    pub(super) fn headers(&self, address: &Address, route: &Route) -> Result<HeaderMap> {
        let mut headers = HeaderMap::with_capacity(6);
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        // A client of the user's own may not decode.
        if self.settings.client.is_some() {
            headers.insert(header::ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        }
        if let Some(login) = &address.login {
            headers.insert(AUTHORIZATION, login.clone());
        }
        match self.key() {
            Some((key, auth, source)) => {
                let (name, value) = match auth {
                    Auth::Bearer => (AUTHORIZATION, ["Bearer ", &key].concat()),
                    Auth::Header(name) => (HeaderName::from_static(name), key.into_owned()),
                };
                headers.insert(name, header_value(value, source, true)?);
                // They name the account of the process's key, which is not that of a tenant's.
                let is_from_env = self.settings.api_key.is_none();
                for (source, name) in self.vendor.header_variables.iter().filter(|_| is_from_env) {
                    if let Some(value) = variable(source) {
                        headers.insert(*name, header_value(value, source, false)?);
                    }
                }
            }
            None if self.needs_key(&address.url) => return Err(self.missing_key()),
            None => {}
        }
        for (name, value) in &route.headers {
            headers.append(*name, header_value(value.to_string(), name, false)?);
        }
        for (name, value) in &self.settings.headers {
            let name = HeaderName::try_from(name.trim()).map_err(|_| {
                config("a header's name may hold only letters, digits and dashes".to_owned())
            })?;
            let value = match headers.get(&name).and_then(|ours| ours.to_str().ok()) {
                Some(ours) if name == "anthropic-beta" => format!("{ours},{}", value.trim()),
                _ => value.trim().to_owned(),
            };
            let source = format!("the header `{name}`");
            let value = header_value(value, &source, is_secret_name(name.as_str()))?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    /// Whether `url` is the vendor's own, and nothing that the user set can stand for a key.
    fn needs_key(&self, url: &Url) -> bool {
        let Vendor { base_url, needs_key, .. } = self.vendor;
        let at_home = || match url.host_str() {
            Some(host) if base_url.is_empty() => host.ends_with(".azure.com"),
            host => host == base_url.split('/').nth(2),
        };
        *needs_key
            && at_home()
            && !self.settings.headers.iter().any(|(name, _)| is_secret_name(name))
    }

    pub(super) fn missing_key(&self) -> Error {
        let names: Vec<&str> = self.vendor.keys.iter().map(|(name, _)| *name).collect();
        let message = match names.join(" or ") {
            _ if self.settings.api_key.is_some() => {
                "the API key that was given is empty".to_owned()
            }
            names if names.is_empty() => "no API key: give the model an `api_key`".to_owned(),
            names => format!("no API key: set {names}, or give the model an `api_key`"),
        };
        Error::new(ErrorKind::Auth, message)
    }
}

fn header_value(value: String, source: &str, is_secret: bool) -> Result<HeaderValue> {
    let is_ascii = value.is_ascii();
    let mut value = HeaderValue::try_from(value).ok().filter(|_| is_ascii).ok_or_else(|| {
        config(format!("{source} holds a line break or a character outside ASCII; copy it again"))
    })?;
    value.set_sensitive(is_secret);
    Ok(value)
}

fn config(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}

// A key is required only at a vendor's own address, which no test may call. This builds the headers
// and has no means of sending them.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::codec::Quirks;
    use crate::connection::Connection;
    use crate::providers::vendors::VENDORS;

    static KEYLESS: Vendor = Vendor {
        name: "acme",
        protocol: Protocol::OpenAiChat,
        base_url: "http://127.0.0.1/v1",
        url_variables: &[],
        keys: &[("A_KEY_THAT_IS_NOT_SET", Auth::Bearer)],
        chat: Quirks { ..VENDORS[0].chat },
        ..VENDORS[0]
    };

    fn headers(connection: &Connection) -> Result<HeaderMap> {
        let (protocol, settings) = (KEYLESS.protocol, connection.settings());
        let endpoint = Endpoint { provider: "acme", vendor: &KEYLESS, protocol, settings };
        let route = Route::new("chat/completions");
        endpoint.headers(&endpoint.address(&route)?, &route)
    }

    #[test]
    fn a_missing_key_names_its_variable_unless_something_can_stand_for_it() {
        let error = headers(&Connection::new()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Auth);
        assert!(error.message().contains("set A_KEY_THAT_IS_NOT_SET"), "{error}");
        assert!(headers(&Connection::new().api_key(" ")).unwrap_err().message().contains("empty"));
        headers(&Connection::new().header("authorization", "Token abc")).unwrap();
        headers(&Connection::new().base_url("http://localhost/v1")).unwrap();
    }
}
