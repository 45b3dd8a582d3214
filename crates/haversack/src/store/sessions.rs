//! The application's handle on a store.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use haversack_wire::{Embedder, Error, ErrorKind, Result};

use super::contract::Store;
use super::id::{Owner, SessionId};
use super::in_memory::InMemoryStore;
use super::journal::{Journal, SessionInfo};
use crate::journal::Hub;
use crate::money::LEDGERS;

const DEFAULT_LEASE: Duration = Duration::from_secs(30);
const SHORTEST_LEASE: Duration = Duration::from_millis(10);

/// A store and its settings: what a context is bound to, and where an application lists, exports,
/// forks and deletes sessions. Clones share the store.
///
/// ```
/// use haversack::{Agent, Context, Sessions, testing::ScriptedModel};
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// let sessions = Sessions::in_memory();
/// let ctx = Context::new(()).with_session(&sessions, "app", "u1", "chat-1");
/// Agent::new("guide").model(ScriptedModel::new().text("Brest.")).run(&ctx, "A port?").await?;
///
/// assert_eq!(sessions.history(ctx.session()).await?.len(), 2);
/// sessions.delete(ctx.session()).await?;
/// assert!(sessions.list("app", "u1").await?.is_empty());
/// # Ok(()) }
/// ```
///
/// A turn reads the journal from its last checkpoint, which is a few times the size of what the model is
/// sent. So do [`status`](Self::status), [`send`](Self::send), [`stop`](Self::stop) and a follower with a
/// recent cursor. Checkpoints add at most half to a journal.
#[derive(Clone)]
pub struct Sessions {
    store: Arc<dyn Store>,
    lease: Duration,
    embedder: Option<Arc<dyn Embedder>>,
    hub: Arc<Hub>,
}

impl Sessions {
    /// Sessions kept in `store`.
    pub fn new(store: impl Store) -> Self {
        Self { store: Arc::new(store), lease: DEFAULT_LEASE, embedder: None, hub: Arc::default() }
    }

    /// Sessions kept in a new [`InMemoryStore`].
    pub fn in_memory() -> Self {
        Self::new(InMemoryStore::new())
    }

    /// Sets for how long a writer that has died keeps others out of its session: 30 seconds unless
    /// set, and at least 10 ms. A writer that lives renews its lease.
    #[must_use]
    pub fn with_lease(mut self, lease: Duration) -> Self {
        self.lease = lease.max(SHORTEST_LEASE);
        self
    }

    /// Searches memories by meaning as well as by keyword.
    #[must_use]
    pub fn with_embedder(mut self, embedder: impl Embedder) -> Self {
        self.embedder = Some(Arc::new(embedder));
        self
    }

    /// The length of a writer's lease.
    pub fn lease(&self) -> Duration {
        self.lease
    }

    /// The store itself.
    pub fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub(crate) fn shared_store(&self) -> Arc<dyn Store> {
        self.store.clone()
    }

    pub(crate) fn hub(&self) -> &Arc<Hub> {
        &self.hub
    }

    pub(crate) fn embedder(&self) -> Option<&dyn Embedder> {
        self.embedder.as_deref()
    }

    /// One user's sessions, the most recently changed first.
    pub async fn list(&self, app: &str, user: &str) -> Result<Vec<SessionInfo>> {
        self.store.list_sessions(app, Some(user)).await.map(newest_first)
    }

    /// The sessions of all of an application's users, the most recently changed first.
    pub async fn list_all(&self, app: &str) -> Result<Vec<SessionInfo>> {
        self.store.list_sessions(app, None).await.map(newest_first)
    }

    /// Removes a session's history, state and artifacts. A run of it that began before can store
    /// nothing more: its steps and its tools' writes, to `user:` and `app:` keys too, are conflicts.
    pub async fn delete(&self, session: &SessionId) -> Result<()> {
        self.store.delete_session(session).await
    }

    /// Removes all of a user's sessions, `user:` state, memories and artifacts.
    ///
    /// Nothing that began before can bring any back, in any process: not a run, nor its tools and
    /// their tasks, nor a memory that was being embedded. They get a conflict. A later run works.
    /// A run or a write has begun once the store has answered its first read.
    pub async fn delete_user(&self, app: &str, user: &str) -> Result<()> {
        self.store.delete_user(app, user).await
    }

    /// Erases a tenant: each of the app's users as [`delete_user`](Self::delete_user) does, and then its
    /// `app:` state. Close its sign-in first, since a run that begins meanwhile may stay.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// # let sessions = haversack::Sessions::in_memory();
    /// sessions.delete_app("acme").await?;
    /// sessions.delete_budgets("acme/").await?;
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the store fails, and the next call then goes on from there. [`ErrorKind::Unsupported`] if it
    /// has no [`list_users`](Store::list_users).
    pub async fn delete_app(&self, app: &str) -> Result<()> {
        let owner = Owner::App(app);
        if owner == LEDGERS {
            let message = format!("the app `{app}` holds the budgets; use `delete_budgets`");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        for user in self.store.list_users(app).await? {
            self.store.delete_user(app, &user).await?;
        }
        for (key, _) in self.store.list_state(owner).await? {
            self.store.set_state(owner, &key, None).await?;
        }
        Ok(())
    }

    /// [Deletes](crate::Budget::delete) each budget whose name starts with `prefix`, such as all the
    /// months of a tenant. End it with your separator, or `acme` takes those of `acme-labs` too.
    ///
    /// # Errors
    /// [`ErrorKind::InvalidInput`] if `prefix` is empty.
    pub async fn delete_budgets(&self, prefix: &str) -> Result<()> {
        if prefix.is_empty() {
            let message = "`delete_budgets` needs a prefix that says whose budgets to delete";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        for (name, _) in self.store.list_state(LEDGERS).await? {
            if name.starts_with(prefix) {
                self.store.set_state(LEDGERS, &name, None).await?;
            }
        }
        Ok(())
    }

    /// The journal and the state as they were at one revision.
    pub(crate) async fn snapshot(
        &self,
        session: &SessionId,
    ) -> Result<(Journal, Vec<(String, String)>)> {
        let mut before = self.store.load_part(session, usize::MAX, usize::MAX).await?;
        for _ in 0..8 {
            let state = self.store.list_state(Owner::Session(session)).await?;
            let after = self.store.load(session).await?;
            if after.revision == before.revision {
                return Ok((after, state));
            }
            before = after;
        }
        let message = format!("{session} keeps changing; try again when its run has finished");
        Err(Error::new(ErrorKind::Conflict, message))
    }
}

pub(crate) fn no_such_session(session: &SessionId) -> Error {
    let message = format!("there is no {session}; `Sessions::list` gives those that exist");
    Error::new(ErrorKind::NotFound, message)
}

fn newest_first(mut sessions: Vec<SessionInfo>) -> Vec<SessionInfo> {
    sessions.sort_by(SessionInfo::listed_order);
    sessions
}

impl<S: Store> From<S> for Sessions {
    fn from(store: S) -> Self {
        Self::new(store)
    }
}

impl From<&Sessions> for Sessions {
    fn from(sessions: &Sessions) -> Self {
        sessions.clone()
    }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sessions").field("lease", &self.lease).finish_non_exhaustive()
    }
}
