//! An open connection, whatever its transport.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack::{Error, ErrorKind, Result};
use rmcp::model::{
    CallToolRequestParams, CallToolResult, ClientCapabilities, ClientConfig, Implementation,
    ProtocolVersion, Tool,
};
use rmcp::service::{ClientCacheConfig, ClientInitializeError, RunningService};
use rmcp::{RoleClient, ServiceError};
use tokio::sync::RwLock;

use super::failure::Reporter;
use super::secrets::Secrets;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Ends the walk through a list whose cursors go round in a circle.
const MAX_PAGES: usize = 1000;
const CALLS_END_WITHIN: Duration = Duration::from_secs(5);

pub(super) type Service = RunningService<RoleClient, ClientConfig>;

/// A connection to an MCP server. Cheap to clone.
///
/// It is driven by the tokio runtime that opened it, and stays open while a clone or one of its
/// tools is alive.
///
/// ```no_run
/// use haversack::{Context, Model, tools};
/// use haversack_mcp::Client;
///
/// # async fn example() -> haversack::Result<()> {
/// let git = Client::stdio("uvx").args(["mcp-server-git"]).await?;
/// let tools = git.tools().filter(|name| name == "git_log").await?;
///
/// let model = Model::new("openai/gpt-6-luna");
/// let ctx = Context::new(());
/// let response = model.context_call(&ctx, "What changed today?").tools(tools![..tools]).await?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client(Arc<Link>);

struct Link {
    /// Only closing writes.
    service: RwLock<Service>,
    instructions: Option<String>,
    reporter: Reporter,
    timeout: Duration,
}

impl Client {
    pub(super) async fn open(
        name: &str,
        secrets: Arc<Secrets>,
        timeout: Duration,
        handshake: impl Future<Output = Result<Service, Box<ClientInitializeError>>>,
    ) -> Result<Self> {
        let reporter = Reporter::new(name, secrets);
        let service = tokio::time::timeout(timeout, handshake)
            .await
            .map_err(|_| reporter.silence(timeout))?
            .map_err(|error| reporter.handshake(&error))?;
        // The cache would answer for a server that has died.
        service.set_response_cache_config(ClientCacheConfig::disabled()).await;
        let instructions = service.peer_info().and_then(|info| info.instructions.clone());
        Ok(Self(Arc::new(Link { service: service.into(), instructions, reporter, timeout })))
    }

    /// What the server says about using its tools. No model sees it unless you put it in a prompt.
    pub fn instructions(&self) -> Option<&str> {
        self.0.instructions.as_deref()
    }

    /// Closes the connection for every clone and tool, and waits until a child process has ended.
    /// Calls that are under way fail, as do later ones.
    pub async fn close(&self) {
        self.0.service.read().await.cancellation_token().cancel();
        // A call whose future is no longer polled keeps the lock. The service ends without us then.
        let Ok(mut service) = tokio::time::timeout(CALLS_END_WITHIN, self.0.service.write()).await
        else {
            return;
        };
        if let Err(error) = service.close().await {
            tracing::warn!(%error, "the connection to an MCP server did not close cleanly");
        }
    }

    pub(super) async fn list(&self) -> Result<Vec<Tool>> {
        let Link { service, reporter, timeout, .. } = &*self.0;
        let pages = async { service.read().await.list_all_tools_with_max_pages(MAX_PAGES).await };
        let listed = tokio::time::timeout(*timeout, pages).await;
        let listed = listed.map_err(|_| reporter.silence(*timeout))?;
        Ok(listed.map_err(|error| reporter.request("did not list its tools", &error))?.items)
    }

    /// Dropping the future tells the server to stop.
    pub(super) async fn call(
        &self,
        request: CallToolRequestParams,
    ) -> Result<CallToolResult, ServiceError> {
        self.0.service.read().await.call_tool(request).await
    }

    pub(super) fn reporter(&self) -> &Reporter {
        &self.0.reporter
    }
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Client").field(&self.0.reporter.server()).finish()
    }
}

/// How the client introduces itself: with no capabilities, so a server can ask it for nothing.
pub(super) fn introduction() -> ClientConfig {
    let identity = Implementation::new("haversack", env!("CARGO_PKG_VERSION"));
    ClientConfig::new(ClientCapabilities::default(), identity)
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
}

pub(super) fn check_runtime() -> Result<()> {
    let message = "an MCP client needs a tokio runtime; connect from `#[tokio::main]`";
    let runtime = tokio::runtime::Handle::try_current();
    runtime.map(drop).map_err(|_| Error::new(ErrorKind::Config, message))
}
