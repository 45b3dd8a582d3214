//! The provider of every model that is reached over HTTP.

use std::borrow::Cow;
use std::fmt;

use super::endpoint::Endpoint;
use super::exchange::Exchange;
use super::{Pace, azure, clouds, count, long, read};
use crate::codec::{Body, Call, Codec, JsonWriter, Protocol, Quirks, Route, Vendor};
use crate::connection::{Connection, Settings};
use crate::error::Result;
use crate::future::{BoxFuture, out_of_line};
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
    quirks: Quirks,
    connection: Connection,
}

impl HttpProvider {
    /// The server at `base_url`. It reads no key from the environment.
    ///
    /// `name` appears in errors and spans. What the server wants echoed, such as signatures, is
    /// sent only to a provider of the same name.
    pub fn new(name: impl Into<String>, protocol: Protocol, base_url: impl Into<String>) -> Self {
        let connection = Connection::new().base_url(base_url);
        Self { name: name.into().into(), protocol, connection, ..Self::of(&vendors::CUSTOM) }
    }

    /// The built-in vendor with this prefix, to be given a key or an address of your own.
    pub fn built_in(prefix: &str) -> Option<Self> {
        vendors::find(prefix).map(|(_, vendor)| Self::of(vendor))
    }

    /// Adds settings for all of this provider's models. A model's own settings overrule them,
    /// but a key that is given here does not follow a model to another address.
    #[must_use]
    pub fn connection(mut self, connection: Connection) -> Self {
        self.connection = self.connection.overruled_by(&connection);
        self
    }

    /// Says how the server differs from others on its protocol, in place of what was known of it.
    #[must_use]
    pub fn quirks(self, quirks: Quirks) -> Self {
        Self { quirks, ..self }
    }

    pub(crate) fn of(vendor: &'static Vendor) -> Self {
        let name = vendor.name.into();
        Self {
            name,
            vendor,
            protocol: vendor.protocol,
            quirks: vendor.chat,
            connection: Connection::new(),
        }
    }

    /// The endpoint of the provider's own protocol and settings.
    pub(crate) fn endpoint(&self) -> Endpoint<'_> {
        self.endpoint_for(self.protocol, self.connection.settings())
    }

    pub(crate) fn endpoint_for<'a>(
        &'a self,
        protocol: Protocol,
        settings: &'a Settings,
    ) -> Endpoint<'a> {
        Endpoint {
            provider: &self.name,
            vendor: self.vendor,
            protocol,
            settings,
            credential: None,
            keeps_raw: false,
        }
    }

    fn call<'a>(&'a self, request: &'a Request) -> Call<'a> {
        let suffixed = SUFFIXES
            .iter()
            .find_map(|(suffix, protocol)| Some((request.model.strip_suffix(suffix)?, *protocol)));
        let (model, _) =
            self.vendor.model_and_deployment(suffixed.map_or(&request.model, |it| it.0));
        let protocol = suffixed.map(|it| it.1).or_else(|| self.vendor.protocol_for(model));
        let protocol = protocol.unwrap_or(self.protocol);
        Call {
            request,
            model,
            provider: &self.name,
            vendor: self.vendor,
            quirks: &self.quirks,
            protocol,
            connection: &self.connection,
        }
    }

    /// The provider's settings, overruled by those of one of its models.
    fn overruled_by(&self, model: &Connection) -> Connection {
        let is_elsewhere = |url| !self.endpoint().is_at(url);
        if !self.connection.is_default() && model.get_base_url().is_some_and(is_elsewhere) {
            return self.connection.without_keys().overruled_by(model);
        }
        self.connection.overruled_by(model)
    }

    /// The host and the port that a model with these settings is reached at.
    pub(crate) fn server_for(&self, connection: &Connection) -> Option<(String, u16)> {
        let url = self.endpoint_for(self.protocol, connection.settings()).base_url().ok()?;
        Some((url.host_str()?.to_owned(), url.port_or_known_default()?))
    }

    /// As [`HttpProvider::overruled_by`], for the model `name`, which may say where it is.
    pub(crate) fn connection_of(&self, name: &str, model: &Connection) -> Connection {
        let connection = self.overruled_by(model);
        match (self.protocol == Protocol::Bedrock).then(|| clouds::region_of_arn(name)).flatten() {
            Some(region) => connection.region(region),
            None => connection,
        }
    }

    /// The settings for `call`. On Azure they name the deployment where the codec names the model.
    fn connection_for(&self, call: &Call<'_>) -> Connection {
        let connection = self.connection_of(&call.request.model, &call.request.connection);
        if !self.vendor.has_deployments() || connection.settings().extra_body.contains_key("model")
        {
            return connection;
        }
        let url = self.endpoint_for(call.protocol, connection.settings()).base_url().ok();
        let stated = self.vendor.model_and_deployment(&call.request.model).1;
        let stated = stated.and_then(|name| name.split(':').next());
        // Only Chat Completions is sent to a deployment's own path.
        let of_path = url.as_ref().filter(|_| call.protocol != Protocol::OpenAiChat);
        match stated.or_else(|| azure::deployment(of_path?)) {
            Some(deployment) => connection.extra_body("model", deployment),
            None => connection,
        }
    }

    async fn answer(&self, request: &Request, reply: &mut ReplyBuilder) -> Result<()> {
        let call = self.call(request);
        if let Some(streamed) = long::streamed(&call) {
            let call = self.call(&streamed);
            match out_of_line(|| self.exchange(&call, Pace::Long, reply)).await {
                Err(error) if long::is_stream_refused(&error) => {}
                Err(error) if reply.has_begun() => return Err(error.costly()),
                outcome => return outcome,
            }
        }
        self.exchange(&call, if request.stream { Pace::Stream } else { Pace::Plain }, reply).await
    }

    async fn exchange(&self, call: &Call<'_>, pace: Pace, reply: &mut ReplyBuilder) -> Result<()> {
        let request = call.request;
        let codec = providers::codec(call.protocol)?;
        let connection = self.connection_for(call);
        let settings = connection.settings();
        let keeps_raw = request.params.keep_raw == Some(true);
        let endpoint = Endpoint { keeps_raw, ..self.endpoint_for(call.protocol, settings) };
        let encode = move || encode(codec, call, settings);
        let mut exchange = Exchange::open(endpoint, pace, encode).await?;
        let mut decoder = codec.decoder(*call);
        let in_lines = request.stream && call.protocol == Protocol::Ollama;
        let outcome =
            read::reply(&mut exchange, &mut *decoder, reply, &request.limits, in_lines).await;
        outcome.map_err(|error| exchange.blame(error))?;
        if let Some(raw) = exchange.take_raw() {
            reply.set_raw(raw);
        }
        providers::check_prompt_was_read(call, reply.usage_mut().input_tokens)
    }

    async fn count(&self, request: &Request) -> Result<u64> {
        let call = self.call(request);
        let codec = providers::codec(call.protocol)?;
        let connection = self.connection_for(&call);
        let endpoint = self.endpoint_for(call.protocol, connection.settings());
        count::count(codec, &call, endpoint, || encode(codec, &call, connection.settings())).await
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
        let codec = providers::codec(call.protocol);
        let mut capabilities = codec.map(|codec| codec.capabilities(&call)).unwrap_or_default();
        // A forced call would put the provider's own tools out of the model's reach.
        capabilities.forced_tool_choice &= call.provider_tools().next().is_none();
        capabilities
    }

    fn count_tokens<'a>(&'a self, request: &'a Request) -> BoxFuture<'a, Result<u64>> {
        Box::pin(self.count(request))
    }

    fn default_max_tokens(&self, request: &Request) -> Option<u32> {
        providers::default_max_tokens(&self.call(request))
    }

    fn server(&self, request: &Request) -> Option<(String, u16)> {
        self.server_for(&self.connection_of(&request.model, &request.connection))
    }

    fn redact(&self, request: &Request, text: &str) -> String {
        self.endpoint().redact(&request.connection.redact(text))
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
