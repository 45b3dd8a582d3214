//! A model that says what it is told to.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex};

use haversack_wire::{
    BoxFuture, Capabilities, Error, ErrorKind, FinishReason, Part, PartKind, Provider,
    ReplyBuilder, Request, Result, Retry, ToolCall, Usage,
};
use serde_json::Value;

use crate::model::Model;
use crate::sync::lock;

type Responder = dyn Fn(&Request) -> ScriptedReply + Send + Sync;

/// A provider that gives prepared replies in order, streams them word by word, and records its
/// requests. Clones share the script.
///
/// ```
/// use haversack::{serde_json::json, testing::ScriptedModel};
///
/// let script = ScriptedModel::new().call("search", json!({"words": "Dune"})).text("Found it.");
/// let response = script.model().call("Find Dune.").blocking().call()?;
/// assert_eq!(response.tool_calls()[0].name(), "search");
/// assert_eq!(script.remaining(), 1);
/// # Ok::<(), haversack::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct ScriptedModel {
    replies: Arc<Mutex<VecDeque<ScriptedReply>>>,
    responder: Option<Arc<Responder>>,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl ScriptedModel {
    /// An empty script. A request that finds no reply left is an error.
    pub fn new() -> Self {
        Self::default()
    }

    /// A model that works out each reply from the request, once any prepared replies are used up.
    pub fn from_fn(respond: impl Fn(&Request) -> ScriptedReply + Send + Sync + 'static) -> Self {
        Self { responder: Some(Arc::new(respond)), ..Self::default() }
    }

    /// Adds a reply.
    #[must_use]
    pub fn reply(self, reply: ScriptedReply) -> Self {
        lock(&self.replies).push_back(reply);
        self
    }

    /// Adds a reply that is text.
    #[must_use]
    pub fn text(self, text: impl Into<String>) -> Self {
        self.reply(ScriptedReply::new().text(text))
    }

    /// Adds a reply that calls one tool.
    #[must_use]
    pub fn call(self, tool: impl Into<String>, arguments: Value) -> Self {
        self.reply(ScriptedReply::new().call(tool, arguments))
    }

    /// The model to give to a call or to [`Context::with_model`](crate::Context::with_model). It does
    /// not retry.
    pub fn model(&self) -> Model {
        Model::from_provider(self.clone(), "model").retry(Retry::none())
    }

    /// The requests so far, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.requests).clone()
    }

    /// The number of prepared replies that have not been given.
    pub fn remaining(&self) -> usize {
        lock(&self.replies).len()
    }
}

impl From<&ScriptedModel> for Model {
    fn from(script: &ScriptedModel) -> Self {
        script.model()
    }
}

impl From<ScriptedModel> for Model {
    fn from(script: ScriptedModel) -> Self {
        script.model()
    }
}

impl Provider for ScriptedModel {
    fn name(&self) -> &str {
        "scripted"
    }

    fn send<'a>(
        &'a self,
        request: &'a Request,
        reply: &'a mut ReplyBuilder,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            lock(&self.requests).push(request.clone());
            let next = lock(&self.replies).pop_front();
            let scripted = next
                .or_else(|| self.responder.as_ref().map(|respond| respond(request)))
                .ok_or_else(|| {
                    let message = format!(
                        "the script has no reply left for request {}",
                        lock(&self.requests).len()
                    );
                    Error::new(ErrorKind::InvalidInput, message)
                })?;
            scripted.play(reply, request.stream).await
        })
    }

    fn capabilities(&self, _: &Request) -> Capabilities {
        let mut capabilities = Capabilities::default();
        capabilities.native_output = true;
        capabilities.json_mode = true;
        capabilities.forced_tool_choice = true;
        capabilities
    }
}

impl fmt::Debug for ScriptedModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ScriptedModel")
            .field("remaining", &self.remaining())
            .finish_non_exhaustive()
    }
}

/// One reply of a [`ScriptedModel`].
///
/// ```
/// use haversack::testing::{ScriptedModel, ScriptedReply};
///
/// let reply = ScriptedReply::new().thought("A greeting.").text("Hello.").usage(10, 5);
/// let response = ScriptedModel::new().reply(reply).model().call("Hi").blocking().call()?;
/// assert_eq!(response.usage().total_tokens(), 15);
/// # Ok::<(), haversack::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ScriptedReply {
    parts: Vec<Part>,
    usage: Usage,
    finish_reason: Option<FinishReason>,
    error: Option<Error>,
}

impl ScriptedReply {
    /// A reply with nothing in it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds text.
    pub fn text(self, text: impl Into<String>) -> Self {
        self.part(text.into())
    }

    /// Adds reasoning.
    pub fn thought(self, text: impl Into<String>) -> Self {
        self.part(PartKind::Thought(text.into().into()))
    }

    /// Adds a tool call.
    pub fn call(self, tool: impl Into<String>, arguments: Value) -> Self {
        self.part(ToolCall::new("", tool, arguments.to_string()))
    }

    /// Adds any part, such as a [`ToolCall`] with a provider's id or with broken JSON.
    pub fn part(mut self, part: impl Into<Part>) -> Self {
        self.parts.push(part.into());
        self
    }

    /// Sets what the reply costs.
    pub fn usage(self, input_tokens: u64, output_tokens: u64) -> Self {
        Self { usage: Usage::new(input_tokens, output_tokens), ..self }
    }

    /// Sets why the model stops.
    pub fn finish_reason(self, reason: FinishReason) -> Self {
        Self { finish_reason: Some(reason), ..self }
    }

    /// Fails with `error`, after the parts have been streamed.
    pub fn error(self, error: Error) -> Self {
        Self { error: Some(error), ..self }
    }

    async fn play(self, reply: &mut ReplyBuilder, in_pieces: bool) -> Result<()> {
        for part in &self.parts {
            let (id, text) = match part.kind() {
                PartKind::Text(text) => (reply.text("")?, text.as_str()),
                PartKind::Thought(text) => (reply.thought("")?, text.as_str()),
                PartKind::ToolCall(call) => (
                    reply.tool_call(Some(call.provider_id()), call.name())?,
                    call.arguments().as_str(),
                ),
                whole => (reply.part(whole.clone())?, ""),
            };
            for piece in text.split_inclusive(|c| in_pieces && matches!(c, ' ' | ',')) {
                reply.append(id, piece)?;
                if in_pieces {
                    tokio::task::yield_now().await;
                }
            }
            if let Some(echo) = part.echo() {
                reply.set_echo(id, echo.clone())?;
            }
            reply.end_part();
        }
        *reply.usage_mut() = self.usage;
        if let Some(reason) = self.finish_reason {
            reply.set_finish_reason(reason);
        }
        self.error.map_or(Ok(()), Err)
    }
}
