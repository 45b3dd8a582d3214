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
    /// session's history, goes on with the agent that was active, and journals what happens. Calls that
    /// are nested in its tools share the data, and each has a history of its own.
    ///
    /// If a tool binds its context to another session, what it spends there counts in both sessions,
    /// and against the `max_cost` of the tool's run.
    ///
    /// ```
    /// use haversack::{Agent, Context, Sessions, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let sessions = Sessions::in_memory();
    /// let agent = Agent::new("guide").model(ScriptedModel::new().text("Brest.").text("Cork."));
    /// let open = || Context::new(()).with_session(&sessions, "app", "u1", "chat-1");
    ///
    /// agent.run(&open(), "A port in France?").await?;
    /// assert_eq!(agent.run(&open(), "And in Ireland?").await?.messages().len(), 4);
    /// # Ok(()) }
    /// ```
    ///
    /// # What is stored
    ///
    /// A user's message is stored before any request, each reply before its tools run, and each call's
    /// start and result as they happen.
    ///
    /// - A message counts once by [its id](crate::Message::with_id). Without one, the same text counts
    ///   once while it is unanswered.
    /// - A message that the provider or a hook's error refuses stays in the transcript, and leaves the
    ///   history. So does an unanswered one that has been in two failed runs, unless the second met a rate
    ///   limit, a quota or an overloaded server.
    /// - If the provider refuses a tool's result, that turn fails. The next message is tried again without
    ///   that step's results, and if that helps, the model has a note in their place from then on.
    /// - A reply that is cut short stays in the transcript, and none of its calls runs. If the user
    ///   stopped it, the model keeps its text too. If it broke off, it is asked for again.
    /// - One run writes at a time. A second gets `Conflict`, and so does a `resume` of any response but
    ///   the newest. A call's `restore()` gives the response at which a session stands, and sends nothing.
    /// - Agents, tools and models are stored by name. If a tool has gone, a call of it fails and the turn
    ///   goes on. If an agent has, the first agent takes over. If a model that `set_model` chose had a
    ///   key, address, retries, fallbacks or limits, and is not in `spare_models`, loading fails.
    /// - A prompt's system messages, and the options of a single call, are given anew on each turn.
    /// - Running another first agent on the session starts with that one, unless calls are still open.
    /// - A loop of your own has the session during each `execute_tools` and `resume`, and not between.
    /// - While the store is away no tool starts. A result that could not be stored stays on the response,
    ///   and the next `resume` stores it. After an agent's run it is in `error.history()`.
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
