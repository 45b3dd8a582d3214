//! Where and how a provider is reached.

use std::fmt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde_json::{Map, Value};

use crate::http_client::{AnyClient, HttpClient};

/// Settings that overrule a provider's defaults and its environment variables. Cheap to clone.
#[derive(Clone, Default)]
pub struct Connection(Option<Arc<Settings>>);

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub(crate) api_key: Option<String>,
    pub(crate) base_url: Option<String>,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) extra_body: Map<String, Value>,
    pub(crate) client: Option<Arc<dyn AnyClient>>,
    pub(crate) connect_timeout: Option<Duration>,
    pub(crate) total_timeout: Option<Duration>,
    pub(crate) idle_timeout: Option<Duration>,
}

impl Connection {
    /// Nothing set.
    pub fn new() -> Self {
        Self::default()
    }

    /// The key to send. Space around it is dropped. An empty one means no key, whatever the
    /// environment holds.
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.edited(|settings| settings.api_key = Some(key.into()))
    }

    /// The address of the API, such as `http://localhost:8080/v1`.
    #[must_use]
    pub fn base_url(self, url: impl Into<String>) -> Self {
        self.edited(|settings| settings.base_url = Some(url.into()))
    }

    /// A header to send with every request. It replaces any other of that name, except that values
    /// of `anthropic-beta` add up.
    #[must_use]
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.edited(|settings| settings.headers.push((name.into(), value.into())))
    }

    /// A field to put at the top level of every request body. If the body has that field already,
    /// objects are merged, arrays are joined, `null` removes it and any other value replaces it.
    #[must_use]
    pub fn extra_body(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.edited(|settings| drop(settings.extra_body.insert(name.into(), value.into())))
    }

    /// Sends with a client of your own, and so with its pool, proxy, TLS and connect timeout.
    #[must_use]
    pub fn http_client(self, client: impl HttpClient) -> Self {
        self.edited(|settings| settings.client = Some(Arc::new(client)))
    }

    /// The longest wait for a connection. Default: 10 s.
    #[must_use]
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        self.edited(|settings| settings.connect_timeout = Some(timeout))
    }

    /// The longest that one attempt may take, from connecting to the last byte. Default: 10 minutes,
    /// or an hour for a stream.
    #[must_use]
    pub fn total_timeout(self, timeout: Duration) -> Self {
        self.edited(|settings| settings.total_timeout = Some(timeout))
    }

    /// The longest that the server may be silent, before its reply or within it. Default: 5 minutes
    /// for a stream, and none for a plain reply, which is silent until it is whole.
    #[must_use]
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.edited(|settings| settings.idle_timeout = Some(timeout))
    }

    /// The key that was given, for a provider of your own.
    pub fn get_api_key(&self) -> Option<&str> {
        self.settings().api_key.as_deref().map(str::trim)
    }

    /// The address that was given, for a provider of your own.
    pub fn get_base_url(&self) -> Option<&str> {
        self.settings().base_url.as_deref().map(str::trim)
    }

    /// The headers that were given, in order, for a provider of your own.
    pub fn get_headers(&self) -> impl Iterator<Item = (&str, &str)> {
        self.settings().headers.iter().map(|(name, value)| (&**name, &**value))
    }

    /// Whether nothing is set.
    pub fn is_default(&self) -> bool {
        self.0.is_none()
    }

    /// Whether the two are known to be alike. Clients cannot be compared, so with one only clones are.
    #[doc(hidden)]
    pub fn is_same_as(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.settings(), other.settings());
        let timeouts = |it: &Settings| [it.connect_timeout, it.total_timeout, it.idle_timeout];
        std::ptr::eq(ours, theirs)
            || (ours.client.is_none()
                && theirs.client.is_none()
                && (&ours.api_key, &ours.base_url) == (&theirs.api_key, &theirs.base_url)
                && (&ours.headers, &ours.extra_body) == (&theirs.headers, &theirs.extra_body)
                && timeouts(ours) == timeouts(theirs))
    }

    pub(crate) fn settings(&self) -> &Settings {
        static NONE: LazyLock<Settings> = LazyLock::new(Settings::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }

    /// These settings, with each one that `other` has in its place.
    pub(crate) fn overruled_by(&self, other: &Self) -> Self {
        let Some(theirs) = other.0.as_deref() else { return self.clone() };
        if self.is_default() {
            return other.clone();
        }
        self.clone().edited(|ours| {
            let theirs = theirs.clone();
            ours.api_key = theirs.api_key.or(ours.api_key.take());
            ours.base_url = theirs.base_url.or(ours.base_url.take());
            ours.headers.extend(theirs.headers);
            ours.extra_body.extend(theirs.extra_body);
            ours.client = theirs.client.or(ours.client.take());
            ours.connect_timeout = theirs.connect_timeout.or(ours.connect_timeout);
            ours.total_timeout = theirs.total_timeout.or(ours.total_timeout);
            ours.idle_timeout = theirs.idle_timeout.or(ours.idle_timeout);
        })
    }

    fn edited(mut self, edit: impl FnOnce(&mut Settings)) -> Self {
        edit(Arc::make_mut(self.0.get_or_insert_default()));
        self
    }
}

// Keys hide in URLs, headers and body fields too, so no value is shown.
impl fmt::Debug for Connection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Connection").finish_non_exhaustive()
    }
}
