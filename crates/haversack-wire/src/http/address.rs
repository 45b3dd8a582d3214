//! A URL in the form that a request takes.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::HeaderValue;
use percent_encoding::percent_decode_str;
use url::Url;

pub(super) struct Address {
    /// Without a user, a password or a fragment.
    pub(super) url: Url,
    /// The user and password, as a value for `Authorization`.
    pub(super) login: Option<HeaderValue>,
}

impl Address {
    pub(super) fn new(mut url: Url) -> Self {
        let login = login(&url);
        if login.is_some() {
            // These fail only on a URL without a host.
            url.set_username("").and(url.set_password(None)).ok();
        }
        url.set_fragment(None);
        Self { url, login }
    }
}

pub(super) fn login(url: &Url) -> Option<HeaderValue> {
    let password = url.password().unwrap_or_default();
    if url.username().is_empty() && password.is_empty() {
        return None;
    }
    let pair = format!("{}:{password}", url.username());
    let pair = STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
    let mut value = HeaderValue::try_from(format!("Basic {pair}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
