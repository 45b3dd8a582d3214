//! One server for many users, each with a connection of their own.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use haversack::hook::{BeforeModel, HookResult, MissingTool};
use haversack::{
    Arguments, BoxError, BoxFuture, Content, Context, Error, ErrorKind, Hook, Provides, Result,
    Tool, ToolDefinition, ToolError,
};

use super::http::HttpConnector;
use super::link::{Client, runtime};
use super::listing::Listing;
use super::live::LiveTools;
use super::tool::RemoteTool;
use super::{failure, lock};

const MAX_CONNECTIONS: usize = 1024;
const IDLE_FOR: Duration = Duration::from_secs(10 * 60);

type Identify<U> = dyn Fn(Context<U>) -> BoxFuture<'static, Result<String, BoxError>> + Send + Sync;
type Open = dyn Fn(&str) -> Result<Client> + Send + Sync;

/// A server that is called as the user of the context, whose deps are or provide a `U`. Cheap to clone.
///
/// Each token has a connection of its own, so no session, list or notification is shared. One that
/// has been idle for ten minutes, or is the idlest of more than 1024, is dropped, and opened again
/// when it is needed.
///
/// ```no_run
/// use haversack::{Agent, Context};
/// use haversack_mcp::Client;
///
/// struct User { token: String }
///
/// # async fn example() -> haversack::Result<()> {
/// let tracker = Client::http("https://example.com/mcp")
///     .per_user(|ctx: Context<User>| async move { Ok(ctx.deps.token.clone()) })?;
/// let agent = Agent::<User>::new("planner").hook(tracker.tools().live("tracker_"));
/// # Ok(()) }
/// ```
///
/// Its tools do not fit a run with other deps:
///
/// ```compile_fail,E0277
/// # use haversack::Toolkit;
/// # use haversack_mcp::{PerUser, RemoteTool};
/// # struct User;
/// fn misfit(tool: RemoteTool<PerUser<User>>) -> Toolkit<String> {
///     Toolkit::new().with(tool)
/// }
/// ```
pub struct PerUser<U: ?Sized> {
    identify: Arc<Identify<U>>,
    pool: Arc<Pool>,
}

/// The clients that are in use, by token or by user.
pub(super) struct Pool {
    open: Box<Open>,
    clients: Mutex<HashMap<String, (Client, Instant)>>,
}

impl Pool {
    pub(super) fn new(open: impl Fn(&str) -> Result<Client> + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { open: Box::new(open), clients: Mutex::default() })
    }

    /// It may have yet to connect.
    pub(super) fn get(&self, key: &str) -> Result<Client> {
        if key.trim().is_empty() {
            return Err(Error::new(
                ErrorKind::Auth,
                "there is no user or token for the MCP server",
            ));
        }
        let mut clients = lock(&self.clients);
        let now = Instant::now();
        clients.retain(|_, (client, used)| now - *used < IDLE_FOR && !client.is_closed());
        if let Some((client, used)) = clients.get_mut(key) {
            *used = now;
            return Ok(client.clone());
        }
        let client = (self.open)(key)?;
        if clients.len() >= MAX_CONNECTIONS {
            let idlest = clients.values().map(|(_, used)| *used).min();
            clients.retain(|_, (_, used)| Some(*used) != idlest);
        }
        clients.insert(key.to_owned(), (client.clone(), now));
        Ok(client)
    }

    #[cfg(feature = "oauth")]
    pub(super) fn forget(&self, key: &str) {
        lock(&self.clients).remove(key);
    }
}

impl HttpConnector {
    /// Sends the bearer token that `token` takes from the context of each call. It is asked every
    /// time, so it may look a token up or renew it. Nothing is sent yet.
    ///
    /// # Errors
    /// If a setting is malformed, or there is an `Authorization` header already.
    pub fn per_user<U, Token>(
        self,
        token: impl Fn(Context<U>) -> Token + Send + Sync + 'static,
    ) -> Result<PerUser<U>>
    where
        U: ?Sized + Send + Sync + 'static,
        Token: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        let connector = self.for_many()?;
        let runtime = runtime()?;
        let pool = Pool::new(move |token| connector.clone().bearer(token).client(runtime.clone()));
        Ok(PerUser::new(pool, token))
    }
}

impl<U: ?Sized + Send + Sync + 'static> PerUser<U> {
    pub(super) fn new<Key>(
        pool: Arc<Pool>,
        identify: impl Fn(Context<U>) -> Key + Send + Sync + 'static,
    ) -> Self
    where
        Key: Future<Output = Result<String, BoxError>> + Send + 'static,
    {
        Self { identify: Arc::new(move |ctx| Box::pin(identify(ctx))), pool }
    }

    /// The server's tools. Whoever they were listed for, each is called as the user of the context
    /// that runs it. Go on with [`Listing::of`] or [`Listing::live`].
    pub fn tools(&self) -> Listing<Self> {
        Listing::new(self.clone())
    }

    /// This user's connection, for resources and prompts. Tools that are listed through it stay
    /// this user's, whoever runs them.
    ///
    /// # Errors
    /// [`ErrorKind::Auth`] if there is no token or it is refused; or if the server cannot be reached.
    pub async fn client<D: ?Sized + Provides<U>>(&self, ctx: &Context<D>) -> Result<Client> {
        self.pooled(ctx.part()).await?.connected().await
    }

    async fn pooled(&self, ctx: Context<U>) -> Result<Client> {
        let key = (self.identify)(ctx).await.map_err(|error| {
            Error::new(ErrorKind::Auth, "no token could be had for the MCP server")
                .with_source(error)
        })?;
        self.pool.get(&key)
    }
}

impl<U: ?Sized + Send + Sync + 'static> Listing<PerUser<U>> {
    /// The tools that the server shows to the user of `ctx`.
    ///
    /// # Errors
    /// As [`PerUser::client`], or if none of the tools can be used.
    pub async fn of<D: ?Sized + Provides<U>>(
        self,
        ctx: &Context<D>,
    ) -> Result<Vec<RemoteTool<PerUser<U>>>> {
        let client = self.via.pooled(ctx.part()).await?;
        self.adopt_all(&client.list().await?, client.reporter())
    }
}

impl<U: ?Sized + Send + Sync + 'static> LiveTools<PerUser<U>> {
    /// The tools that the server shows to the user of `ctx` now.
    ///
    /// # Errors
    /// As [`Listing::of`].
    pub async fn current<D: ?Sized + Provides<U>>(
        &self,
        ctx: &Context<D>,
    ) -> Result<Vec<RemoteTool<PerUser<U>>>> {
        Ok(self.shown_to(ctx.part()).await?.to_vec())
    }

    async fn shown_to(&self, ctx: Context<U>) -> Result<Arc<[RemoteTool<PerUser<U>>]>> {
        self.through(&self.listing.via.pooled(ctx).await?).await
    }
}

impl<U, D> Hook<D> for LiveTools<PerUser<U>>
where
    U: ?Sized + Send + Sync + 'static,
    D: ?Sized + Provides<U>,
{
    async fn before_model(&self, ctx: &Context<D>, _: &mut BeforeModel) -> HookResult {
        self.give(ctx, self.shown_to(ctx.part()).await)
    }

    async fn missing_tool(&self, ctx: &Context<D>, missing: &mut MissingTool) -> HookResult {
        if !self.is_ours(&missing.name) {
            return Ok(());
        }
        self.give(ctx, self.shown_to(ctx.part()).await)
    }
}

impl<U, D> Tool<D> for RemoteTool<PerUser<U>>
where
    U: ?Sized + Send + Sync + 'static,
    D: ?Sized + Provides<U>,
{
    fn definition(&self) -> ToolDefinition {
        self.definition.clone()
    }

    async fn call(&self, ctx: Context<D>, arguments: Arguments) -> Result<Content, ToolError> {
        let client = self.via.pooled(ctx.part()).await.map_err(failure::unreached)?;
        self.call_through(&client, &ctx.without_deps(), arguments).await
    }

    fn needs_approval(
        &self,
        _: &Context<D>,
        arguments: &Arguments,
    ) -> impl Future<Output = bool> + Send {
        std::future::ready(self.asks_approval(arguments))
    }
}

impl<U: ?Sized> Clone for PerUser<U> {
    fn clone(&self) -> Self {
        Self { identify: self.identify.clone(), pool: self.pool.clone() }
    }
}

impl<U: ?Sized> fmt::Debug for PerUser<U> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PerUser").finish_non_exhaustive()
    }
}
