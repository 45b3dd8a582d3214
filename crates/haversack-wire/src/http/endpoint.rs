//! The address and the headers of a request, from the settings, the environment and the table.

use std::borrow::Cow;
use std::cell::Cell;

use http::header::{self, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::address::Address;
use super::azure;
use crate::codec::{Cloud, Protocol, Route, Vendor};
use crate::connection::{Settings, is_secret_name};
use crate::credentials::Credential;
use crate::error::{Error, ErrorKind, Result};

const OLLAMA_ENDS: [&str; 6] =
    ["/v1", "/v1/chat/completions", "/v1/embeddings", "/api", "/api/chat", "/api/embed"];

/// A variable's value without the space around it. An empty one counts as unset.
pub(crate) fn variable(name: &str) -> Option<String> {
    let value = std::env::var_os(name)?;
    Some(value.to_string_lossy().trim().to_owned()).filter(|value| !value.is_empty())
}

/// A vendor's API, as the user has set it up.
#[derive(Clone, Copy)]
pub(crate) struct Endpoint<'a> {
    pub(crate) provider: &'a str,
    pub(crate) vendor: &'static Vendor,
    pub(crate) protocol: Protocol,
    pub(crate) settings: &'a Settings,
    /// What a source has given for this request.
    pub(crate) credential: Option<&'a Credential>,
    /// Whether the user wants the response as it was sent.
    pub(crate) keeps_raw: bool,
}

impl<'a> Endpoint<'a> {
    /// The variable that holds the address, and its value.
    pub(super) fn url_in_env(&self) -> Option<(&'static str, String)> {
        let mut names = self.vendor.url_variables.iter();
        let (name, value) = names.find_map(|name| Some((*name, variable(name)?)))?;
        let is_resource = name.ends_with("_RESOURCE") && !value.contains("://");
        Some((
            name,
            if is_resource { format!("https://{value}.services.ai.azure.com") } else { value },
        ))
    }

    /// Where the base URL comes from, and its text.
    fn base(&self) -> (&'static str, Cow<'a, str>) {
        let given = self.settings.base_url.as_deref().map(|url| ("the base URL", url.into()));
        let from_env = || self.url_in_env().map(|(name, url)| (name, url.into()));
        given.or_else(from_env).unwrap_or(("", self.vendor.base_url.into()))
    }

    pub(super) fn base_url(&self) -> Result<Url> {
        let (source, mut url) = self.base();
        if source.is_empty() && url.is_empty() {
            url = self
                .clouds_url()
                .ok_or_else(|| {
                    let names = self.vendor.url_variables.join(" or ");
                    config(format!("no address: set {names}, or give the model a `base_url`"))
                })??
                .into();
        }
        // The value is not quoted, since it may hold a key.
        let why = match parsed(url.trim()) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
            Ok(_) => String::new(),
            Err(error) => format!(" ({error})"),
        };
        Err(config(format!("{source} is not an address that begins with http:// or https://{why}")))
    }

    /// The address of `route`. A query in the base URL is kept.
    pub(super) fn address(&self, route: &Route) -> Result<Address> {
        let base = self.base_url()?;
        Ok(Address::new(match self.vendor.cloud {
            Some(Cloud::Google) => self.on_vertex(base, route)?,
            _ => self.join(base, route),
        }))
    }

    pub(super) fn join(&self, mut url: Url, route: &Route) -> Url {
        let (path, query) = route.path.split_once('?').unwrap_or((&route.path, ""));
        if self.vendor.has_deployments() {
            azure::complete(&mut url, self.protocol);
        }
        let base = url.path().trim_end_matches('/');
        // Most programs are given the address of Ollama's OpenAI-compatible API.
        let base = match self.protocol {
            Protocol::Ollama => {
                OLLAMA_ENDS.iter().find_map(|end| base.strip_suffix(end)).unwrap_or(base)
            }
            _ => base,
        };
        // People paste the whole address from a vendor's example.
        let whole = base.strip_suffix(path).and_then(|base| base.strip_suffix('/'));
        let base = whole.unwrap_or(base);
        let root = match self.protocol {
            Protocol::Ollama => "/api",
            Protocol::Bedrock => "",
            _ if ends_in_version(base) || whole.is_some() => "",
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
        self.authorize(&address.url, &mut headers)?;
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
}

pub(super) fn ends_in_version(path: &str) -> bool {
    let last = path.rsplit('/').next().unwrap_or_default();
    matches!(last.as_bytes(), [b'v', b'0'..=b'9', ..])
}

/// Most requests go where the last one went, and copying a URL costs far less than parsing it.
fn parsed(text: &str) -> Result<Url, url::ParseError> {
    thread_local!(static LAST: Cell<Option<(String, Url)>> = const { Cell::new(None) });
    let (text, url) = match LAST.take().filter(|(last, _)| last == text) {
        Some(last) => last,
        None => (text.to_owned(), Url::parse(text)?),
    };
    LAST.set(Some((text, url.clone())));
    Ok(url)
}

pub(super) fn header_value(value: String, source: &str, is_secret: bool) -> Result<HeaderValue> {
    let is_ascii = value.is_ascii();
    let mut value = HeaderValue::try_from(value).ok().filter(|_| is_ascii).ok_or_else(|| {
        config(format!("{source} holds a line break or a character outside ASCII; copy it again"))
    })?;
    value.set_sensitive(is_secret);
    Ok(value)
}

pub(super) fn config(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}
