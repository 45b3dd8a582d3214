//! A URL in the form that a request takes.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use http::{HeaderValue, Uri};
use percent_encoding::percent_decode_str;
use url::{Position, Url};

use crate::error::{Error, ErrorKind, Result};

#[derive(Clone)]
pub(super) struct Address {
    pub(super) uri: Uri,
    /// The URL's user and password, as a value for `Authorization`.
    pub(super) login: Option<HeaderValue>,
    /// The value for `Host`, where HTTP/1.1 is sure to be used. hyper would format it each time.
    pub(super) host: Option<HeaderValue>,
}

impl Address {
    pub(super) fn new(url: &Url) -> Result<Self> {
        let uri =
            [&url[..Position::BeforeUsername], &url[Position::BeforeHost..Position::AfterQuery]];
        let uri = uri.concat().parse().map_err(|error| {
            Error::new(ErrorKind::Config, format!("the address cannot be sent over HTTP ({error})"))
        })?;
        let host =
            (url.scheme() == "http").then(|| &url[Position::BeforeHost..Position::AfterPort]);
        Ok(Self { uri, login: login(url), host: host.and_then(|host| host.parse().ok()) })
    }
}

pub(super) fn login(url: &Url) -> Option<HeaderValue> {
    let pair = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    if pair == ":" {
        return None;
    }
    let pair = STANDARD.encode(Vec::from_iter(percent_decode_str(&pair)));
    let mut value = HeaderValue::try_from(format!("Basic {pair}")).ok()?;
    value.set_sensitive(true);
    Some(value)
}
