//! Choosing among a server's tools, and making them fit for a model.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack::{BoxFuture, ErrorKind, Result, Schema, ToolDefinition};
use rmcp::model::{Tool, ToolAnnotations};
use serde_json::json;

use super::failure::Reporter;
use super::link::{Client, DEFAULT_TIMEOUT};
use super::names;
use super::result::{MediaFilter, is_widely_taken};
use super::tool::{Operation, RemoteTool};

type NameFilter = dyn Fn(&str) -> bool + Send + Sync;

impl Client {
    /// Asks for the server's tools as they are now, through every page of its list.
    pub fn tools(&self) -> Listing {
        Listing::new(self.clone())
    }
}

/// Which of a server's tools to take, and how. Await it for the tools, and splice them into a toolkit
/// with `tools![..them]`.
///
/// A chosen tool whose schema cannot be enforced is left out, with a warning in the log. If that
/// leaves none, it fails and names the tool.
#[must_use = "the server is asked when this is awaited"]
pub struct Listing<Via = Client> {
    pub(super) via: Via,
    has_resources: bool,
    pub(super) prefix: String,
    filters: Vec<Box<NameFilter>>,
    media: Arc<MediaFilter>,
    timeout: Duration,
}

impl<Via: Clone> Listing<Via> {
    pub(super) fn new(via: Via) -> Self {
        Self {
            via,
            has_resources: false,
            prefix: String::new(),
            filters: Vec::new(),
            media: Arc::new(is_widely_taken),
            timeout: DEFAULT_TIMEOUT,
        }
    }

    /// Adds the tools `list_resources` and `read_resource`, with which the model can read any
    /// resource that the server lets this client read. Filters pass them by.
    pub fn with_resources(self) -> Self {
        Self { has_resources: true, ..self }
    }

    /// Takes only the tools for whose name on the server `keep` holds. Several filters must all hold.
    pub fn filter(mut self, keep: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        self.filters.push(Box::new(keep));
        self
    }

    /// Puts `prefix` before each name that the model sees, to keep two servers' tools apart.
    pub fn prefix(self, prefix: impl Into<String>) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    /// How long a call may take, unless its tool is given a timeout of its own. Default: a minute.
    pub fn call_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Says which MIME types the model takes. Other media in a result is replaced by a note, since a
    /// provider would refuse the whole conversation. Default: PNG, JPEG, GIF, WebP and PDF.
    pub fn media(self, is_taken: impl Fn(&str) -> bool + Send + Sync + 'static) -> Self {
        Self { media: Arc::new(is_taken), ..self }
    }

    pub(super) fn adopt_all(
        &self,
        listed: &[Tool],
        reporter: &Reporter,
    ) -> Result<Vec<RemoteTool<Via>>> {
        let ours = if self.has_resources { resource_tools() } else { Vec::new() };
        let theirs = listed.iter().map(|tool| (tool, None));
        let listed: Vec<_> = theirs.chain(ours.iter().map(|it| (&it.0, Some(it.1)))).collect();
        // Named before they are filtered, so that a filter renames nothing.
        let remote: Vec<&str> = listed.iter().map(|(tool, _)| &*tool.name).collect();
        let names = names::for_model(&self.prefix, &remote);
        let mut taken = HashSet::new();
        let mut tools = Vec::new();
        let mut left_out = None;
        for ((tool, operation), name) in listed.into_iter().zip(names) {
            if operation.is_none() && !self.filters.iter().all(|keep| keep(&tool.name)) {
                continue;
            }
            if !taken.insert(name.clone()) {
                return Err(unusable(reporter, tool, "another tool has its name"));
            }
            match self.adopt(tool, name, operation, reporter) {
                Ok(tool) => tools.push(tool),
                Err(error) => {
                    tracing::warn!("{error}");
                    left_out = Some(error);
                }
            }
        }
        // One odd tool does not cost the others, but to have none is a failure.
        left_out.filter(|_| tools.is_empty()).map_or(Ok(tools), Err)
    }

    fn adopt(
        &self,
        tool: &Tool,
        name: String,
        operation: Option<Operation>,
        reporter: &Reporter,
    ) -> Result<RemoteTool<Via>> {
        let mut schema = (*tool.input_schema).clone();
        // Arguments are always an object, which some servers leave unsaid.
        schema.entry("type").or_insert("object".into());
        let schema = Schema::new(schema.into())
            .map_err(|error| unusable(reporter, tool, error.message()))?;
        let has_headers = schema.as_value().to_string().contains("\"x-mcp-header\"");
        let call = if has_headers { Operation::CallWithHeaders } else { Operation::Call };
        let output_schema = tool.output_schema.as_deref().and_then(|schema| {
            let unchecked = |error: &haversack::Error| {
                tracing::warn!(tool = %tool.name, %error, "an MCP tool's results cannot be checked");
            };
            Schema::new(schema.clone().into()).inspect_err(unchecked).ok()
        });
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
        Ok(RemoteTool {
            via: self.via.clone(),
            operation: operation.unwrap_or(call),
            output_schema,
            remote_name: tool.name.to_string(),
            definition: ToolDefinition::new(name, description, schema),
            is_read_only: tool.annotations.as_ref().and_then(|hints| hints.read_only_hint)
                == Some(true),
            approval: None,
            media: self.media.clone(),
            timeout: self.timeout,
        })
    }
}

fn unusable(reporter: &Reporter, tool: &Tool, why: &str) -> haversack::Error {
    let name = &tool.name;
    let problem =
        format!("lists a tool `{name}` that cannot be used; leave it out with `filter`: {why}");
    reporter.error(ErrorKind::Protocol, &problem)
}

fn resource_tools() -> Vec<(Tool, Operation)> {
    let tool = |name: &'static str, description: &'static str, schema: serde_json::Value| {
        let schema = schema.as_object().cloned().unwrap_or_default();
        Tool::new(name, description, schema).annotate(ToolAnnotations::new().read_only(true))
    };
    let list = "List the resources that can be read. Fill in the variables of a template's URI.";
    let uri = json!({"properties": {"uri": {"type": "string"}}, "required": ["uri"]});
    vec![
        (tool("list_resources", list, json!({"properties": {}})), Operation::ListResources),
        (tool("read_resource", "Read the resource at a URI.", uri), Operation::ReadResource),
    ]
}

impl IntoFuture for Listing {
    type Output = Result<Vec<RemoteTool>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move { self.adopt_all(&self.via.list().await?, self.via.reporter()) })
    }
}

impl<Via: fmt::Debug> fmt::Debug for Listing<Via> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing").field("of", &self.via).finish_non_exhaustive()
    }
}
