//! Choosing among a server's tools, and making them fit for a model.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack::{BoxFuture, ErrorKind, Result, Schema, ToolDefinition};
use rmcp::model::Tool;

use super::link::{Client, DEFAULT_TIMEOUT};
use super::names;
use super::result::{MediaFilter, is_widely_taken};
use super::tool::RemoteTool;

type NameFilter = dyn Fn(&str) -> bool + Send + Sync;

impl Client {
    /// Asks for the server's tools as they are now, through every page of its list.
    pub fn tools(&self) -> Listing {
        Listing {
            client: self.clone(),
            prefix: String::new(),
            filters: Vec::new(),
            media: Arc::new(is_widely_taken),
            timeout: DEFAULT_TIMEOUT,
        }
    }
}

/// Which of a server's tools to take, and how. Await it for the tools, and splice them into a toolkit
/// with `tools![..them]`.
///
/// A chosen tool whose schema cannot be enforced is left out, with a warning in the log. If that
/// leaves none, it fails and names the tool.
#[must_use = "the server is asked when this is awaited"]
pub struct Listing {
    client: Client,
    prefix: String,
    filters: Vec<Box<NameFilter>>,
    media: Arc<MediaFilter>,
    timeout: Duration,
}

impl Listing {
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

    async fn fetch(self) -> Result<Vec<RemoteTool>> {
        let listed = self.client.list().await?;
        // Named before they are filtered, so that a filter renames nothing.
        let remote: Vec<&str> = listed.iter().map(|tool| &*tool.name).collect();
        let names = names::for_model(&self.prefix, &remote);
        let mut taken = HashSet::new();
        let mut tools = Vec::new();
        let mut left_out = None;
        for (tool, name) in listed.iter().zip(names) {
            if !self.filters.iter().all(|keep| keep(&tool.name)) {
                continue;
            }
            if !taken.insert(name.clone()) {
                return Err(self.unusable(tool, "another tool has its name"));
            }
            match self.adopt(tool, name) {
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

    fn adopt(&self, tool: &Tool, name: String) -> Result<RemoteTool> {
        let mut schema = (*tool.input_schema).clone();
        // Arguments are always an object, which some servers leave unsaid.
        schema.entry("type").or_insert("object".into());
        let schema =
            Schema::new(schema.into()).map_err(|error| self.unusable(tool, error.message()))?;
        let description = tool.description.as_deref().or(tool.title.as_deref()).unwrap_or_default();
        Ok(RemoteTool {
            client: self.client.clone(),
            remote_name: tool.name.to_string(),
            definition: ToolDefinition::new(name, description, schema),
            is_read_only: tool.annotations.as_ref().and_then(|hints| hints.read_only_hint)
                == Some(true),
            approval: None,
            media: self.media.clone(),
            timeout: self.timeout,
        })
    }

    fn unusable(&self, tool: &Tool, why: &str) -> haversack::Error {
        let problem = format!(
            "lists a tool `{}` that cannot be used; leave it out with `filter`: {why}",
            tool.name
        );
        self.client.reporter().error(ErrorKind::Protocol, &problem)
    }
}

impl IntoFuture for Listing {
    type Output = Result<Vec<RemoteTool>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(self.fetch())
    }
}

impl fmt::Debug for Listing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Listing").field("client", &self.client).finish_non_exhaustive()
    }
}
