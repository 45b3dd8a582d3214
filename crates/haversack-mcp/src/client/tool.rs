//! A server's tool as one of haversack's.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack::{Arguments, Content, Context, Tool, ToolDefinition, ToolError};
use rmcp::model::CallToolRequestParams;
use serde_json::Value;

use super::failure::MAY_HAVE_RUN;
use super::link::Client;
use super::result::{self, MediaFilter};

type Predicate = dyn Fn(&Arguments) -> bool + Send + Sync;

/// A tool of an MCP server. Cheap to clone.
///
/// It fits any toolkit, and sends the server its arguments and nothing of the context.
#[derive(Clone)]
pub struct RemoteTool {
    pub(super) client: Client,
    pub(super) remote_name: String,
    pub(super) definition: ToolDefinition,
    pub(super) is_read_only: bool,
    pub(super) approval: Option<Arc<Predicate>>,
    pub(super) media: Arc<MediaFilter>,
    pub(super) timeout: Duration,
}

impl RemoteTool {
    /// The name that the model sees: prefixed, and changed if a provider would refuse it.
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
}

impl<D: ?Sized + Send + Sync + 'static> Tool<D> for RemoteTool {
    fn definition(&self) -> ToolDefinition {
        self.definition.clone()
    }

    async fn call(&self, _: Context<D>, arguments: Arguments) -> Result<Content, ToolError> {
        let Value::Object(arguments) = arguments.into_value() else {
            return Err(ToolError::new("Invalid arguments: they must be an object"));
        };
        let request =
            CallToolRequestParams::new(self.remote_name.clone()).with_arguments(arguments);
        let (answer, limit) = (self.client.call(request), self.timeout);
        let answer = match self.definition.timeout() {
            // The toolkit enforces it.
            Some(_) => answer.await,
            None => tokio::time::timeout(limit, answer).await.map_err(|_| {
                ToolError::new(format!("The tool timed out after {limit:?}. {MAY_HAVE_RUN}"))
                    .with_source(self.client.reporter().silence(limit))
            })?,
        };
        result::read(answer.map_err(|error| self.client.reporter().call(&error))?, &*self.media)
    }

    fn needs_approval(
        &self,
        _: &Context<D>,
        arguments: &Arguments,
    ) -> impl Future<Output = bool> + Send {
        std::future::ready(
            self.approval.as_ref().is_some_and(|needs_approval| needs_approval(arguments)),
        )
    }
}

impl fmt::Debug for RemoteTool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("RemoteTool").field(&self.name()).finish()
    }
}
