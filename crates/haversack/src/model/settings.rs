//! What can be set on a model.

use std::time::Duration;

use haversack_wire::{Connection, HttpClient, Limits, Params, Retry, Thinking};
use serde_json::Value;

use super::Model;

impl Model {
    /// Sets each parameter that `params` sets.
    #[must_use]
    pub fn params(self, params: Params) -> Self {
        self.edited(|model| model.params = std::mem::take(&mut model.params).merged(&params))
    }

    /// Sets the temperature.
    #[must_use]
    pub fn temperature(self, temperature: f64) -> Self {
        self.params(Params::new().temperature(temperature))
    }

    /// Sets the most tokens in one reply.
    #[must_use]
    pub fn max_tokens(self, max_tokens: u32) -> Self {
        self.params(Params::new().max_tokens(max_tokens))
    }

    /// Sets how hard the model thinks.
    #[must_use]
    pub fn thinking(self, level: Thinking) -> Self {
        self.params(Params::new().thinking(level))
    }

    /// The key to send, in place of the provider's variable.
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.connected(|connection| connection.api_key(key))
    }

    /// The address of the API, such as `http://localhost:8080/v1`.
    #[must_use]
    pub fn base_url(self, url: impl Into<String>) -> Self {
        self.connected(|connection| connection.base_url(url))
    }

    /// A header to send with every request.
    #[must_use]
    pub fn header(self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.connected(|connection| connection.header(name, value))
    }

    /// A field to put at the top level of every request body.
    #[must_use]
    pub fn extra_body(self, name: impl Into<String>, value: impl Into<Value>) -> Self {
        self.connected(|connection| connection.extra_body(name, value))
    }

    /// Sends with a client of your own, and so with its pool, proxy, TLS and connect timeout.
    #[must_use]
    pub fn http_client(self, client: impl HttpClient) -> Self {
        self.connected(|connection| connection.http_client(client))
    }

    /// The longest wait for a connection.
    #[must_use]
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        self.connected(|connection| connection.connect_timeout(timeout))
    }

    /// The longest that one attempt may take, from connecting to the last byte.
    #[must_use]
    pub fn total_timeout(self, timeout: Duration) -> Self {
        self.connected(|connection| connection.total_timeout(timeout))
    }

    /// The longest silence, before a reply or within it.
    #[must_use]
    pub fn idle_timeout(self, timeout: Duration) -> Self {
        self.connected(|connection| connection.idle_timeout(timeout))
    }

    /// When a failed request is tried again.
    #[must_use]
    pub fn retry(self, retry: Retry) -> Self {
        self.edited(|model| model.retry = retry)
    }

    /// Bounds on the model's replies, and on the results of the tools that it calls.
    #[must_use]
    pub fn limits(self, limits: Limits) -> Self {
        self.edited(|model| model.limits = limits)
    }

    /// Whether spans hold messages, tools' arguments and results, and the words of errors, while
    /// this model is in use. Off by default; a context's
    /// [`with_trace_content`](crate::Context::with_trace_content) overrules it.
    #[must_use]
    pub fn trace_content(self, record: bool) -> Self {
        self.edited(|model| model.trace_content = record)
    }

    /// A model to try when this one has failed, retries and all, before any of its reply reached
    /// the caller. It inherits the parameters that it does not set. May be given several times.
    ///
    /// The program's own mistakes, errors of kind `Config` or `InvalidInput`, do not fall back.
    #[must_use]
    pub fn fallback(self, fallback: impl Into<Model>) -> Self {
        let fallback = fallback.into();
        let further = fallback.0.fallbacks.clone();
        self.edited(|model| model.fallbacks.extend(std::iter::once(fallback).chain(further)))
    }

    fn connected(self, edit: impl FnOnce(Connection) -> Connection) -> Self {
        self.edited(|model| model.connection = edit(std::mem::take(&mut model.connection)))
    }
}
