//! A session's data, as the context gives it.

mod artifacts;
mod memory;
mod pending;
pub mod ready;
mod recall;
mod state;
mod swap;

pub use artifacts::Artifacts;
pub use memory::Memories;
pub(crate) use pending::PendingState;
pub use recall::Recalled;
pub use state::{Key, State, StateKey};

use std::sync::Arc;

use haversack_wire::Result;

use crate::context::{Context, Env, Scope};
use crate::store::{SessionId, Sessions, Store};

impl<D: ?Sized + Send + Sync + 'static> Context<D> {
    /// This context, bound to a stored session.
    ///
    /// State, memory and artifacts then live in `store`. A call or run with the context loads the
    /// session's history, goes on with the agent that was active, and journals what happens. Calls
    /// that are nested in its tools share the data and keep no history.
    ///
    /// If a tool binds its context to another session, what it spends there counts in both sessions,
    /// and against the `max_cost` of the tool's run.
    #[must_use]
    pub fn with_session(
        &self,
        store: impl Into<Sessions>,
        app: impl AsRef<str>,
        user: impl AsRef<str>,
        id: impl AsRef<str>,
    ) -> Self {
        self.with_session_id(store, &SessionId::new(app, user, id))
    }

    /// [`with_session`](Self::with_session), for an id such as [`Sessions::list`] and
    /// [`Sessions::fork`] give.
    #[must_use]
    pub fn with_session_id(&self, store: impl Into<Sessions>, id: &SessionId) -> Self {
        let outer = self.scope.as_ref().and_then(|_| self.run().model());
        let mut bound = self.with_env(|env| {
            env.bind(store.into(), id.clone());
            env.outer_model = outer.or(env.outer_model.take());
            env.outer_scope = self.scope.as_ref().map(Arc::downgrade).or(env.outer_scope.take());
        });
        bound.scope = None;
        bound
    }
}

impl<D: ?Sized> Context<D> {
    /// The app, user and id of the session. Without [`Context::with_session`] each is `default`.
    pub fn session(&self) -> &SessionId {
        &self.env.session().1
    }

    /// Where the session is stored. `None` without [`Context::with_session`].
    pub fn sessions(&self) -> Option<&Sessions> {
        self.env.stored_session().map(|(sessions, _)| sessions)
    }
}

/// The store that a context writes to. In a run, that is behind the run's fence.
fn writing_store(env: &Env, scope: Option<&Scope>) -> Arc<dyn Store> {
    match PendingState::around(scope) {
        Some((run, _)) => run.store().clone(),
        None => env.fence.clone().unwrap_or_else(|| env.session().0.shared_store()),
    }
}

/// The same for a write that takes a while, which outside a run needs a fence of its own.
async fn fenced_store(env: &Env, scope: Option<&Scope>) -> Result<Arc<dyn Store>> {
    let fenced = match env.stored_session() {
        Some((sessions, id)) if env.fence.is_none() && PendingState::around(scope).is_none() => {
            sessions.store().fence(id).await?
        }
        _ => None,
    };
    Ok(fenced.unwrap_or_else(|| writing_store(env, scope)))
}
