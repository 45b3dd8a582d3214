//! The connection to a server, whatever its transport, which is made again when it is lost.

use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use haversack::{BoxFuture, CancelToken, Error, ErrorKind, Result};
use rmcp::model::Tool;
use rmcp::{Peer, RoleClient, ServiceError};
use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::changes::{Cached, Versions};
use super::failure::Reporter;
use super::session::{Session, Wiring};
use super::settings::Settings;

pub(super) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);
/// Ends the walk through a list whose cursors go round in a circle.
pub(super) const MAX_PAGES: usize = 1000;

type Dial = dyn Fn(Wiring) -> BoxFuture<'static, Result<Session>> + Send + Sync;

/// A connection to an MCP server. Cheap to clone.
///
/// It is driven by the tokio runtime that opened it, and stays open while a clone or one of its
/// tools is alive. When the server dies, the calls that are under way fail and are not sent again.
/// The next request starts a child process anew, or opens a new session over HTTP.
///
/// ```
/// use haversack::{Agent, Context, tools};
/// use haversack_mcp::Client;
///
/// # /// Add two numbers.
/// # #[haversack::tool] fn add(a: u32, b: u32) -> u32 { a + b }
/// # #[cfg(not(all(feature = "http-client", feature = "http-server")))] fn main() {}
/// # #[cfg(all(feature = "http-client", feature = "http-server"))]
/// # #[tokio::main] async fn main() -> Result<(), haversack::BoxError> {
/// # let server = haversack_mcp::Server::<()>::new("sums", "1.0.0", tools![add])?;
/// # let respond = async move |request: axum::extract::Request| server.respond(&Context::new(()), request).await;
/// # let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await?;
/// # let url = format!("http://{}/mcp", listener.local_addr()?);
/// # tokio::spawn(axum::serve(listener, axum::Router::new().fallback(respond)).into_future());
/// # let numbers = haversack::serde_json::json!({"a": 2, "b": 3});
/// # let model = haversack::testing::ScriptedModel::new().call("add", numbers).text("5");
/// let sums = Client::http(url).await?;
/// let adding = sums.tools().filter(|name| name == "add").await?;
///
/// let agent = Agent::new("clerk").model(model).tools(tools![..adding]);
/// assert_eq!(agent.run(&Context::new(()), "What is 2 + 3?").await?.text(), "5");
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Client(pub(super) Arc<Link>);

pub(super) struct Link {
    dial: Box<Dial>,
    session: Mutex<Option<Arc<Session>>>,
    closed: CancelToken,
    instructions: OnceLock<Option<String>>,
    pub(super) settings: Settings,
    pub(super) runtime: Handle,
    pub(super) reporter: Arc<Reporter>,
    pub(super) versions: Versions,
    pub(super) cached: Mutex<Option<Cached>>,
}

impl Client {
    /// It connects at its first request.
    pub(super) fn new(
        settings: Settings,
        runtime: Handle,
        reporter: Arc<Reporter>,
        dial: Box<Dial>,
    ) -> Self {
        Self(Arc::new(Link {
            dial,
            session: Mutex::default(),
            closed: CancelToken::new(),
            instructions: OnceLock::new(),
            settings,
            runtime,
            reporter,
            versions: Versions::default(),
            cached: Mutex::default(),
        }))
    }

    pub(super) async fn connected(self) -> Result<Self> {
        self.session().await?;
        Ok(self)
    }

    pub(super) async fn session(&self) -> Result<Arc<Session>> {
        let Link { dial, settings, runtime, reporter, versions, .. } = &*self.0;
        let mut current = self.0.session.lock().await;
        let closed = || reporter.error(ErrorKind::Connection, "has been disconnected from");
        if self.0.closed.is_cancelled() {
            return Err(closed());
        }
        current.take_if(|session| session.is_lost());
        if let Some(session) = &*current {
            return Ok(session.clone());
        }
        let wiring =
            Wiring { versions: versions.clone(), takes_questions: settings.takes_questions };
        let dialling = dial(wiring);
        let limit = settings.startup_timeout;
        // Dropping the set stops the task.
        let mut task = tokio::task::JoinSet::new();
        task.spawn_on(async move { tokio::time::timeout(limit, dialling).await }, runtime);
        let dialled = tokio::select! {
            joined = task.join_next() => joined.and_then(Result::ok),
            () = self.0.closed.cancelled() => None,
        };
        let dialled = dialled.ok_or_else(closed)?;
        let session = dialled.map_err(|_| reporter.silence(limit))??;
        let info = session.peer.peer_info();
        self.0.instructions.get_or_init(|| info.and_then(|info| info.instructions.clone()));
        Ok(current.insert(Arc::new(session)).clone())
    }

    /// What the server says about using its tools. No model sees it unless you put it in a prompt.
    pub fn instructions(&self) -> Option<&str> {
        self.0.instructions.get()?.as_deref()
    }

    /// Closes the connection for every clone and tool, and waits until a child process has ended.
    /// Calls that are under way fail, as do later ones.
    pub async fn close(&self) {
        self.0.closed.cancel();
        // A handshake whose future is no longer polled keeps the lock.
        let locking = tokio::time::timeout(Duration::from_secs(5), self.0.session.lock());
        let session = locking.await.ok().and_then(|session| session.clone());
        if let Some(session) = session {
            session.close().await;
        }
        self.0.versions.bump(&super::List::ALL);
    }

    pub(super) async fn list(&self) -> Result<Vec<Tool>> {
        let session = self.session().await?;
        let pages = session.peer.list_all_tools_with_max_pages(MAX_PAGES);
        let listed = self.in_time("did not list its tools", pages).await?;
        session.has_listed.store(true, Ordering::Relaxed);
        Ok(listed.items)
    }

    /// Makes a request that is no call of a tool. `problem` says what it means if that fails.
    pub(super) async fn request<T, Answer: Future<Output = Result<T, ServiceError>>>(
        &self,
        problem: &str,
        request: impl FnOnce(Peer<RoleClient>) -> Answer,
    ) -> Result<T> {
        let session = self.session().await?;
        self.in_time(problem, request(session.peer.clone())).await
    }

    pub(super) async fn in_time<T>(
        &self,
        problem: &str,
        answer: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T> {
        let limit = self.0.settings.startup_timeout;
        let answer = tokio::time::timeout(limit, answer).await;
        let answer = answer.map_err(|_| self.reporter().silence(limit))?;
        answer.map_err(|error| self.reporter().request(problem, &error))
    }

    #[cfg(feature = "http-client")]
    pub(super) fn is_closed(&self) -> bool {
        self.0.closed.is_cancelled()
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

pub(super) fn runtime() -> Result<Handle> {
    let message = "an MCP client needs a tokio runtime; connect from `#[tokio::main]`";
    Handle::try_current().map_err(|_| Error::new(ErrorKind::Config, message))
}
