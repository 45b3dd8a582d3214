//! Tools that follow a server's list while a run goes on.

use std::fmt;
use std::sync::{Arc, Mutex, Weak};

use haversack::hook::{BeforeModel, HookResult, MissingTool};
use haversack::{Context, Error, ErrorKind, Hook, Result, Tool, ToolDefinition};

use super::link::Client;
use super::listing::Listing;
use super::tool::RemoteTool;
use super::{lock, names};

type Edit<Via> = dyn Fn(RemoteTool<Via>) -> RemoteTool<Via> + Send + Sync;
type Adopted<Via> = (Weak<Vec<rmcp::model::Tool>>, Arc<[RemoteTool<Via>]>);

/// A hook that gives a run the server's tools as they are before each request. Cheap to clone.
///
/// The server is asked again when it has said that its list has changed, when the connection was
/// lost, and every five minutes. If it cannot be, a run that has its tools keeps them, and one that
/// has none fails. A run's tools whose names begin with the prefix are the hook's to replace and to
/// remove, and it touches no other.
///
/// ```no_run
/// use haversack::Agent;
/// use haversack_mcp::Client;
///
/// # async fn example() -> haversack::Result<()> {
/// let git = Client::stdio("uvx").args(["mcp-server-git"]).await?;
/// let careful = git.tools().live("git_").map(|tool| {
///     let writes = !tool.is_read_only();
///     tool.with_approval(move |_| writes)
/// });
/// let agent = Agent::<()>::new("developer").hook(careful);
/// # Ok(()) }
/// ```
pub struct LiveTools<Via = Client> {
    pub(super) listing: Arc<Listing<Via>>,
    edits: Vec<Arc<Edit<Via>>>,
    /// One for each connection's list, for as long as that stands.
    adopted: Arc<Mutex<Vec<Adopted<Via>>>>,
}

impl<Via: Clone> Listing<Via> {
    /// These tools as a hook that keeps them up to date. `prefix` goes before their names, and must
    /// not be empty: it is what keeps a server from ever replacing a tool of yours.
    pub fn live(self, prefix: impl Into<String>) -> LiveTools<Via> {
        let listing = Arc::new(self.prefix(prefix));
        LiveTools { listing, edits: Vec::new(), adopted: Arc::default() }
    }
}

impl<Via: Clone> LiveTools<Via> {
    /// Changes each tool as it comes, to ask for approval, say.
    #[must_use]
    pub fn map(
        mut self,
        edit: impl Fn(RemoteTool<Via>) -> RemoteTool<Via> + Send + Sync + 'static,
    ) -> Self {
        self.edits.push(Arc::new(edit));
        Self { adopted: Arc::default(), ..self }
    }

    pub(super) async fn through(&self, client: &Client) -> Result<Arc<[RemoteTool<Via>]>> {
        let listed = client.current_list().await?;
        let mut adopted = lock(&self.adopted);
        adopted.retain(|(list, _)| list.strong_count() > 0);
        if let Some((_, tools)) = adopted.iter().find(|it| it.0.as_ptr() == Arc::as_ptr(&listed)) {
            return Ok(tools.clone());
        }
        let tools = self.listing.adopt_all(&listed, client.reporter())?.into_iter();
        let edited = |tool| self.edits.iter().fold(tool, |tool, edit| edit(tool));
        let tools: Arc<[_]> = tools.map(edited).collect();
        adopted.push((Arc::downgrade(&listed), tools.clone()));
        Ok(tools)
    }

    pub(super) fn is_ours(&self, name: &str) -> bool {
        name.starts_with(&names::plain(&self.listing.prefix, ""))
    }

    /// Asks for nothing while the list stands, so that requests keep their prefix.
    pub(super) fn give<D: ?Sized + Send + Sync + 'static>(
        &self,
        ctx: &Context<D>,
        current: Result<Arc<[RemoteTool<Via>]>>,
    ) -> HookResult
    where
        RemoteTool<Via>: Tool<D>,
    {
        if self.listing.prefix.is_empty() {
            return Err(Error::new(ErrorKind::Config, "`Listing::live` needs a prefix").into());
        }
        let run = ctx.run();
        let mut given = run.tools();
        given.retain(|tool| self.is_ours(tool.name()));
        let current = match current {
            Ok(current) => current,
            Err(error) if given.is_empty() => return Err(error.into()),
            Err(error) => {
                tracing::warn!("{error}");
                return Ok(());
            }
        };
        for old in given.iter().filter(|old| current.iter().all(|it| it.name() != old.name())) {
            run.remove_tool(old.name());
        }
        for new in current.iter().filter(|new| !given.iter().any(|it| is_same(it, &new.definition)))
        {
            run.add_tool(new.clone());
        }
        Ok(())
    }
}

/// Whether both are of one listing. A tool may change in what no definition shows: one that no longer
/// only reads may need approval now.
fn is_same(one: &ToolDefinition, other: &ToolDefinition) -> bool {
    one.name() == other.name()
        && one.description() == other.description()
        && std::ptr::eq(one.schema().as_value(), other.schema().as_value())
}

impl LiveTools {
    /// The tools as they are now.
    ///
    /// # Errors
    /// If the server has to be asked, and that fails.
    pub async fn current(&self) -> Result<Vec<RemoteTool>> {
        Ok(self.through(&self.listing.via).await?.to_vec())
    }
}

impl<D: ?Sized + Send + Sync + 'static> Hook<D> for LiveTools {
    async fn before_model(&self, ctx: &Context<D>, _: &mut BeforeModel) -> HookResult {
        self.give(ctx, self.through(&self.listing.via).await)
    }

    async fn missing_tool(&self, ctx: &Context<D>, missing: &mut MissingTool) -> HookResult {
        if !self.is_ours(&missing.name) {
            return Ok(());
        }
        self.give(ctx, self.through(&self.listing.via).await)
    }
}

impl<Via> Clone for LiveTools<Via> {
    fn clone(&self) -> Self {
        let Self { listing, edits, adopted } = self;
        Self { listing: listing.clone(), edits: edits.clone(), adopted: adopted.clone() }
    }
}

impl<Via> fmt::Debug for LiveTools<Via> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("LiveTools").field(&self.listing.prefix).finish()
    }
}
