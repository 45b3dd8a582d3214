//! A server's tool as one of haversack's.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use haversack::{Arguments, Content, Context, ErrorKind, Schema, Tool, ToolDefinition, ToolError};
use rmcp::model::{CallToolRequestParams, CallToolResult};
use serde_json::{Value, json};

use super::call::Call;
use super::failure::{MAY_HAVE_RUN, for_model, unreached};
use super::link::Client;
use super::result::{self, MediaFilter};

type Predicate = dyn Fn(&Arguments) -> bool + Send + Sync;

/// A tool of an MCP server. Cheap to clone.
///
/// It fits any toolkit, and sends the server its arguments and nothing of the context. One of a
/// `PerUser` fits only deps that provide the user, and sends that user's token too.
///
/// | the server gives | the model gets |
/// |---|---|
/// | text, or a resource of text, also as a blob | the text |
/// | structured content | its JSON, unless the text says the same, and without media that is attached |
/// | PNG, JPEG, GIF, WebP or PDF | the media; [`Listing::media`](crate::Listing::media) chooses other types |
/// | other media | a note of its type and size |
/// | a link to a resource | its name and address, as text |
/// | `isError` | a failed result, with up to 64 KiB of the server's words |
/// | a result that does not fit its [`output_schema`](Self::output_schema) | a failed result that says how |
/// | a protocol error about the arguments | a failed result, with the server's words |
/// | any other error, or no answer | a failed result in general words; the cause is on `ToolOutput::error` |
///
/// A call that times out, is cancelled or is dropped is cancelled on the server too. It is sent
/// again only when the server asks for that, or refuses its session or its token.
#[derive(Clone)]
pub struct RemoteTool<Via = Client> {
    pub(super) via: Via,
    pub(super) operation: Operation,
    pub(super) output_schema: Option<Schema>,
    pub(super) remote_name: String,
    pub(super) definition: ToolDefinition,
    pub(super) is_read_only: bool,
    pub(super) approval: Option<Arc<Predicate>>,
    pub(super) media: Arc<MediaFilter>,
    pub(super) timeout: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Call,
    /// Some of its arguments go into headers too.
    CallWithHeaders,
    ListResources,
    ReadResource,
}

impl<Via> RemoteTool<Via> {
    /// The name that the model sees: prefixed, and changed if a provider would refuse it.
    ///
    /// | on the server | for the model |
    /// |---|---|
    /// | `admin/list` | `admin_list` |
    /// | `3d` | `_3d` |
    /// | `a.b`, where there is also an `a_b` | `a_b_108bf50c` |
    /// | over 64 characters | the first 55, and a hash |
    pub fn name(&self) -> &str {
        self.definition.name()
    }

    /// The name that the server gave it.
    pub fn remote_name(&self) -> &str {
        &self.remote_name
    }

    /// Whether the server claims that the tool changes nothing. Nothing holds it to that.
    pub fn is_read_only(&self) -> bool {
        self.is_read_only
    }

    /// What the server promises of its structured results. One that does not fit fails the call.
    pub fn output_schema(&self) -> Option<&Schema> {
        self.output_schema.as_ref()
    }

    /// Takes any result, from a server that does not keep to its own schema.
    #[must_use]
    pub fn without_output_schema(self) -> Self {
        Self { output_schema: None, ..self }
    }

    /// Changes the definition, to reword the description or set a timeout, say.
    #[must_use]
    pub fn map_definition(self, edit: impl FnOnce(ToolDefinition) -> ToolDefinition) -> Self {
        Self { definition: edit(self.definition), ..self }
    }

    /// Makes the calls for which `needs_approval` holds wait for a
    /// [`Decision`](haversack::Decision) before the server hears of them.
    #[must_use]
    pub fn with_approval(
        self,
        needs_approval: impl Fn(&Arguments) -> bool + Send + Sync + 'static,
    ) -> Self {
        Self { approval: Some(Arc::new(needs_approval)), ..self }
    }

    pub(super) fn asks_approval(&self, arguments: &Arguments) -> bool {
        self.approval.as_ref().is_some_and(|needs_approval| needs_approval(arguments))
    }

    pub(super) async fn call_through(
        &self,
        client: &Client,
        ctx: &Context,
        arguments: Arguments,
    ) -> Result<Content, ToolError> {
        let answer = self.perform(client, ctx, arguments.into_value());
        let limit = self.timeout;
        match self.definition.timeout() {
            // The toolkit enforces it.
            Some(_) => answer.await,
            None => tokio::time::timeout(limit, answer).await.map_err(|_| {
                ToolError::new(format!("The tool timed out after {limit:?}. {MAY_HAVE_RUN}"))
                    .with_source(client.reporter().silence(limit))
            })?,
        }
    }

    async fn perform(
        &self,
        client: &Client,
        ctx: &Context,
        arguments: Value,
    ) -> Result<Content, ToolError> {
        match self.operation {
            Operation::Call => {}
            Operation::CallWithHeaders => {
                if !client.session().await.map_err(unreached)?.has_listed.load(Ordering::Relaxed) {
                    client.list().await.map_err(unreached)?;
                }
            }
            Operation::ListResources => {
                let both = tokio::try_join!(client.resources(), client.resource_templates());
                let (resources, templates) = both.map_err(for_model)?;
                return Ok(json!({"resources": resources, "templates": templates})
                    .to_string()
                    .into());
            }
            Operation::ReadResource => {
                let uri = arguments["uri"].as_str().unwrap_or_default();
                return client.read_taking(uri, &*self.media).await.map_err(|error| {
                    match error.kind() {
                        ErrorKind::NotFound => {
                            ToolError::new("There is no such resource.").with_source(error)
                        }
                        _ => for_model(error),
                    }
                });
            }
        }
        let Value::Object(arguments) = arguments else {
            return Err(ToolError::new("Invalid arguments: they must be an object"));
        };
        let params = CallToolRequestParams::new(self.remote_name.clone()).with_arguments(arguments);
        let result = Call { client, ctx, params }.run().await?;
        if let Some(why) = self.misfit(&result) {
            let problem = format!("broke the output schema of `{}`: {why}", self.remote_name);
            let told = format!("The tool ran, but its result does not fit its schema: {why}");
            let cause = client.reporter().error(ErrorKind::Protocol, &problem);
            return Err(ToolError::new(told).with_source(cause));
        }
        result::read(result, &*self.media)
    }

    fn misfit(&self, result: &CallToolResult) -> Option<String> {
        let schema = self.output_schema.as_ref().filter(|_| result.is_error != Some(true))?;
        match &result.structured_content {
            Some(value) => schema.validate(value).err().map(|why| why.to_string()),
            None => Some("it has no structured content".into()),
        }
    }
}

impl<D: ?Sized + Send + Sync + 'static> Tool<D> for RemoteTool {
    fn definition(&self) -> ToolDefinition {
        self.definition.clone()
    }

    async fn call(&self, ctx: Context<D>, arguments: Arguments) -> Result<Content, ToolError> {
        self.call_through(&self.via, &ctx.without_deps(), arguments).await
    }

    fn needs_approval(
        &self,
        _: &Context<D>,
        arguments: &Arguments,
    ) -> impl Future<Output = bool> + Send {
        std::future::ready(self.asks_approval(arguments))
    }
}

impl<Via> fmt::Debug for RemoteTool<Via> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteTool").field(&self.name()).finish()
    }
}
