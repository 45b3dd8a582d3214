//! The provider of every model that is reached over HTTP.

use std::borrow::Cow;
use std::fmt;

use super::endpoint::Endpoint;
use super::exchange::Exchange;
use super::{read, secrets};
use crate::codec::{Body, Call, Codec, JsonWriter, Protocol, Route, Vendor};
use crate::connection::{Connection, Settings};
use crate::error::Result;
use crate::future::BoxFuture;
use crate::provider::{Capabilities, Provider};
use crate::providers::{self, vendors};
use crate::reply::ReplyBuilder;
use crate::request::Request;

/// The endings of a model's name that choose a protocol. Any other colon is part of the name.
const SUFFIXES: [(&str, Protocol); 3] = [
    (":completions", Protocol::OpenAiChat),
    (":responses", Protocol::OpenAiResponses),
    (":messages", Protocol::Anthropic),
];

/// A server that speaks one of the [`Protocol`]s. The built-in vendors are of this type too.
///
/// ```
/// # use haversack_wire::{Connection, HttpProvider, Protocol, Providers};
/// let gateway = HttpProvider::new("acme", Protocol::OpenAiChat, "https://llm.example.com/v1")
///     .connection(Connection::new().api_key("secret"));
/// let providers = Providers::new().with("acme", gateway); // serves `acme/any-model`
/// ```
#[derive(Clone)]
pub struct HttpProvider {
    name: Cow<'static, str>,
    vendor: &'static Vendor,
    protocol: Protocol,
    connection: Connection,
}

impl HttpProvider {
    /// The server at `base_url`. It reads no key from the environment.
    ///
    /// `name` appears in errors and spans. What the server wants echoed, such as signatures, is
    /// sent only to a provider of the same name.
    pub fn new(name: impl Into<String>, protocol: Protocol, base_url: impl Into<String>) -> Self {
        let connection = Connection::new().base_url(base_url);
        Self { name: name.into().into(), vendor: &vendors::CUSTOM, protocol, connection }
    }

    /// The built-in vendor with this prefix, to be given a key or an address of your own.
    pub fn built_in(prefix: &str) -> Option<Self> {
        vendors::find(prefix).map(|(_, vendor)| Self::of(vendor))
    }

    /// Adds settings for all of this provider's models. A model's own settings overrule them.
    #[must_use]
    pub fn connection(mut self, connection: Connection) -> Self {
        self.connection = self.connection.overruled_by(&connection);
        self
    }

    pub(crate) fn of(vendor: &'static Vendor) -> Self {
        let (name, protocol) = (vendor.name.into(), vendor.protocol);
        Self { name, vendor, protocol, connection: Connection::new() }
    }

    /// The endpoint of the provider's own protocol and settings.
    pub(crate) fn endpoint(&self) -> Endpoint<'_> {
        self.endpoint_for(self.protocol, self.connection.settings())
    }

    fn endpoint_for<'a>(&'a self, protocol: Protocol, settings: &'a Settings) -> Endpoint<'a> {
        Endpoint { provider: &self.name, vendor: self.vendor, protocol, settings }
    }

    fn call<'a>(&'a self, request: &'a Request) -> Call<'a> {
        let needs_responses = self.vendor.needs_responses(&request.model);
        let usual = if needs_responses { Protocol::OpenAiResponses } else { self.protocol };
        let (model, protocol) = SUFFIXES
            .iter()
            .find_map(|(suffix, protocol)| Some((request.model.strip_suffix(suffix)?, *protocol)))
            .unwrap_or((&request.model, usual));
        Call {
            request,
            model,
            provider: &self.name,
            vendor: self.vendor,
            protocol,
            connection: &self.connection,
        }
    }

    async fn answer(&self, request: &Request, reply: &mut ReplyBuilder) -> Result<()> {
        let call = self.call(request);
        let codec = providers::codec(call.protocol);
        let connection = self.connection.overruled_by(&request.connection);
        let endpoint = self.endpoint_for(call.protocol, connection.settings());
        let encode = || encode(codec, &call, endpoint.settings);
        let mut exchange = Exchange::open(endpoint, request.stream, encode).await?;
        let mut decoder = codec.decoder(call);
        let outcome = read::reply(&mut exchange, &mut *decoder, reply, &request.limits).await;
        outcome.map_err(|error| exchange.blame(error))
    }
}

fn encode(codec: &dyn Codec, call: &Call<'_>, settings: &Settings) -> Result<(Route, Body)> {
    call.check_numbers()?;
    let mut body = JsonWriter::new(call.estimated_size(), Some(&settings.extra_body));
    let route = codec.encode(call, &mut body)?;
    Ok((route, body.finish()?))
}

impl Provider for HttpProvider {
    fn name(&self) -> &str {
        &self.name
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(self.answer(request, reply))
    }

    fn capabilities(&self, request: &Request) -> Capabilities {
        let call = self.call(request);
        providers::codec(call.protocol).capabilities(&call)
    }

    fn server(&self, request: &Request) -> Option<(String, u16)> {
        let connection = self.connection.overruled_by(&request.connection);
        let url = self.endpoint_for(self.protocol, connection.settings()).base_url().ok()?;
        Some((url.host_str()?.to_owned(), url.port_or_known_default()?))
    }

    fn redact(&self, request: &Request, text: &str) -> String {
        let (text, own) = (request.connection.redact(text), self.endpoint());
        secrets::redact(&text, own.base_url().ok().as_ref(), own.settings)
    }
}

impl fmt::Debug for HttpProvider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpProvider")
            .field("name", &self.name)
            .field("protocol", &self.protocol)
            .finish_non_exhaustive()
    }
}
