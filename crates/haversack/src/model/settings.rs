//! What can be set on a model.

use std::time::Duration;

use haversack_wire::{Connection, CredentialSource, HttpClient, Limits, Params, Retry, Thinking};
use serde_json::Value;

use super::Model;

impl Model {
    /// Sets each parameter that `params` sets.
    #[must_use]
    pub fn params(self, params: Params) -> Self {
        self.edited(|model| model.params.merge(&params))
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

    /// The key to send, in place of the provider's variable. An empty one means no key.
    ///
    /// No model that follows this one spends a key from the environment unasked: not a fallback, an
    /// agent that is handed to, one set by `set_model`, or a call nested through the context. One of
    /// the same provider that names no key and no other address takes this one's key, address,
    /// headers and HTTP client. Any other needs a key of its own or [`Model::key_from_env`], or else
    /// fails with `Auth` where it would have sent the environment's. The agent that a run began with
    /// keeps its key when it is handed back to. A key that is given as a [`header`](Model::header)
    /// counts alike; one that is set on a provider is the program's own, and does not.
    ///
    /// `Debug` never shows a key, and one of eight or more characters that a server quotes is blanked in
    /// the error.
    ///
    /// A variable that is empty counts as unset, and a key is required only at the vendor's own address.
    /// Beside this key, give OpenAI's organization and project as the headers `openai-organization` and
    /// `openai-project`.
    #[must_use]
    pub fn api_key(self, key: impl Into<String>) -> Self {
        self.connected(|connection| connection.api_key(key))
    }

    /// A [`Credential`](crate::Credential), or a source of those that expire, in place of a key.
    ///
    /// The rules of [`Model::api_key`] hold for it, and a cloud's ambient credentials count as a key
    /// from the environment. A model that inherits it also takes the region and project that it lacks.
    ///
    /// ```
    /// # use haversack::{Credential, Model};
    /// # let [id, secret] = ["AKIA", "secret"];
    /// let tenants = Model::new("bedrock/eu.anthropic.claude-sonnet-4-6")
    ///     .credentials(Credential::aws(id, secret, None))
    ///     .region("eu-west-1");
    /// ```
    #[must_use]
    pub fn credentials(self, source: impl Into<CredentialSource>) -> Self {
        self.connected(|connection| connection.credentials(source))
    }

    /// The region on Bedrock, or the location on Vertex; see [`Connection::region`].
    #[must_use]
    pub fn region(self, region: impl AsRef<str>) -> Self {
        self.connected(|connection| connection.region(region))
    }

    /// The project on Vertex; see [`Connection::project`].
    #[must_use]
    pub fn project(self, project: impl AsRef<str>) -> Self {
        self.connected(|connection| connection.project(project))
    }

    /// Lets this model spend the key in its provider's variable, or its cloud's ambient credentials,
    /// even when it follows a model that
    /// has an [`api_key`](Model::api_key) of its own, or sends a gateway's login in a header.
    ///
    /// ```
    /// # use haversack::Model;
    /// # let tenants_key = "";
    /// let on_the_house = Model::new("anthropic/claude-haiku-4-5").key_from_env();
    /// let model = Model::new("openai/gpt-6-luna").api_key(tenants_key).fallback(on_the_house);
    /// ```
    #[must_use]
    pub fn key_from_env(self) -> Self {
        self.connected(Connection::key_from_env)
    }

    /// The address of the API, such as `http://localhost:8080/v1`; see [`Connection::base_url`].
    ///
    /// The key in the provider's variable is sent there only if it is the vendor's own address, or
    /// the one in the provider's variable for the address.
    ///
    /// For Azure and local servers only that variable counts. `OPENAI_ORG_ID` and `OPENAI_PROJECT_ID` go
    /// only where the environment's key does.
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

    /// A tool that the provider runs itself, in the provider's own JSON; see
    /// [`Connection::provider_tool`]. A fallback, or any other model, has only its own.
    ///
    /// ```
    /// use haversack::{Model, serde_json::json};
    ///
    /// let model = Model::new("google/gemini-flash-latest").provider_tool(json!({"codeExecution": {}}));
    /// ```
    #[must_use]
    pub fn provider_tool(self, definition: impl Into<Value>) -> Self {
        self.connected(|connection| connection.provider_tool(definition))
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

    /// The longest that one attempt may take, from connecting to the last byte; see
    /// [`Connection::total_timeout`].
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
    ///
    /// | with content on | holds |
    /// |---|---|
    /// | `gen_ai.system_instructions`, `gen_ai.input.messages`, `gen_ai.tool.definitions` | the request, as JSON, without the bytes of media |
    /// | `gen_ai.output.messages` | the reply, before any hook edits it |
    /// | `gen_ai.tool.call.arguments` | the arguments as the model wrote them |
    /// | `gen_ai.tool.call.result` | the text that the model is given, after hooks |
    /// | the status's description | the error's text, even a tool's error that is hidden from the model |
    #[must_use]
    pub fn trace_content(self, record: bool) -> Self {
        self.edited(|model| model.trace_content = record)
    }

    /// A model to try when this one has failed, retries and all, before any of its reply reached
    /// the caller. May be given several times.
    ///
    /// It inherits the parameters that it does not set, and goes without any of those that it or its
    /// server refuses. Its timeouts, retries and limits on a reply are its own; the limits on nesting,
    /// tool results and artifacts stay this model's. For its key, see [`Model::api_key`].
    ///
    /// The program's own mistakes, errors of kind `Config` or `InvalidInput`, do not fall back.
    ///
    /// ```
    /// use haversack::Model;
    ///
    /// let model = Model::new("openai/gpt-6-luna").fallback("anthropic/claude-haiku-4-5");
    /// ```
    #[must_use]
    pub fn fallback(self, fallback: impl Into<Model>) -> Self {
        let fallback = fallback.into();
        let further = fallback.0.fallbacks.iter().map(|next| next.clone().after(Some(&fallback)));
        let further: Vec<Model> = further.collect();
        self.edited(|model| model.fallbacks.extend(std::iter::once(fallback).chain(further)))
    }

    fn connected(self, edit: impl FnOnce(Connection) -> Connection) -> Self {
        self.edited(|model| model.connection = edit(std::mem::take(&mut model.connection)))
    }
}
