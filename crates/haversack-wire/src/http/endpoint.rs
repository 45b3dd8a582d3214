//! The address and the headers of a request, from the settings, the environment and the table.

use std::borrow::Cow;
use std::cell::Cell;
use std::sync::Arc;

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
    let value = std::env::var_os(name)?.into_string();
    let value = value.unwrap_or_else(|broken| broken.to_string_lossy().into_owned());
    let value = if value.trim().len() == value.len() { value } else { value.trim().to_owned() };
    Some(value).filter(|value| !value.is_empty())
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

/// An address, with all that it was made of.
struct Joined {
    address: Arc<Address>,
    base: String,
    path: String,
    protocol: Protocol,
    vendor: &'static Vendor,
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
    fn base(&self) -> Result<(&'static str, Cow<'a, str>)> {
        if let Some(url) = &self.settings.base_url {
            return Ok(("the base URL", url.into()));
        }
        if let Some((name, url)) = self.url_in_env() {
            return Ok((name, url.into()));
        }
        if !self.vendor.base_url.is_empty() {
            return Ok(("", self.vendor.base_url.into()));
        }
        let url = self.clouds_url().ok_or_else(|| {
            let names = self.vendor.url_variables.join(" or ");
            config(format!("no address: set {names}, or give the model a `base_url`"))
        })??;
        Ok(("", url.into()))
    }

    pub(super) fn base_url(&self) -> Result<Url> {
        let (source, url) = self.base()?;
        parsed(source, &url)
    }

    /// The address of `route`. A query in the base URL is kept.
    pub(super) fn address(&self, route: &Route) -> Result<Arc<Address>> {
        if self.vendor.cloud == Some(Cloud::Google) {
            return Ok(Arc::new(Address::new(self.on_vertex(self.base_url()?, route)?)));
        }
        // Most requests go where the last one went.
        thread_local!(static LAST: Cell<Option<Box<Joined>>> = const { Cell::new(None) });
        let (source, base) = self.base()?;
        let is_same = |last: &Joined| {
            (last.base == base && last.path == route.path)
                && (last.protocol == self.protocol && std::ptr::eq(last.vendor, self.vendor))
        };
        let joined = match LAST.take().filter(|last| is_same(last)) {
            Some(last) => last,
            None => Box::new(Joined {
                address: Arc::new(Address::new(self.join(parsed(source, &base)?, route))),
                base: base.into_owned(),
                path: route.path.to_string(),
                protocol: self.protocol,
                vendor: self.vendor,
            }),
        };
        let address = joined.address.clone();
        LAST.set(Some(joined));
        Ok(address)
    }

    #[cold]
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
        // With room for those that the client adds.
        let mut headers = HeaderMap::with_capacity(12);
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
        if !self.settings.headers.is_empty() {
            self.add_users_headers(&mut headers)?;
        }
        Ok(headers)
    }

    #[cold]
    fn add_users_headers(&self, headers: &mut HeaderMap) -> Result<()> {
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
        Ok(())
    }
}

pub(super) fn ends_in_version(path: &str) -> bool {
    let last = path.rsplit('/').next().unwrap_or_default();
    matches!(last.as_bytes(), [b'v', b'0'..=b'9', ..])
}

fn parsed(source: &str, url: &str) -> Result<Url> {
    // The value is not quoted, since it may hold a key.
    let why = match Url::parse(url.trim()) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        Ok(_) => String::new(),
        Err(error) => format!(" ({error})"),
    };
    Err(config(format!("{source} is not an address that begins with http:// or https://{why}")))
}

pub(super) fn header_value(value: String, source: &str, is_secret: bool) -> Result<HeaderValue> {
    let is_ascii = value.is_ascii();
    let mut value = HeaderValue::try_from(value).ok().filter(|_| is_ascii).ok_or_else(|| {
        config(format!("{source} holds a line break or a character outside ASCII; copy it again"))
    })?;
    value.set_sensitive(is_secret);
    Ok(value)
}

#[cold]
pub(super) fn config(message: String) -> Error {
    Error::new(ErrorKind::Config, message)
}
