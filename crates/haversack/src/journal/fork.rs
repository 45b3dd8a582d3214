//! Copying a session.

use std::collections::BTreeMap;

use haversack_wire::{Error, ErrorKind, Result};

use super::entry::fact_entry;
use super::keys;
use super::reading::Loaded;
use crate::machine::Fact;
use crate::outcome::Outcome;
use crate::store::{Commit, Owner, SessionId, Sessions, Store, if_kept, no_such_session};

impl Sessions {
    /// Copies a session's history, state and artifacts to a new session of the same user.
    ///
    /// Calls that have no result yet stay with `session` and are closed in the copy, so that no
    /// decision holds for both. An agent that is a tool goes on only in `session`.
    ///
    /// It is a conflict if `new_id` is in use, or if a run is writing to `session`.
    ///
    /// ```
    /// use haversack::{Agent, Context, Sessions, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let sessions = Sessions::in_memory();
    /// let ctx = Context::new(()).with_session(&sessions, "app", "u1", "chat-1");
    /// Agent::new("guide").model(ScriptedModel::new().text("Brest.")).run(&ctx, "A port?").await?;
    ///
    /// let branch = sessions.fork(ctx.session(), "chat-2").await?;
    /// assert_eq!(sessions.history(&branch).await?.len(), 2);
    /// # Ok(()) }
    /// ```
    pub async fn fork(&self, session: &SessionId, new_id: &str) -> Result<SessionId> {
        self.copy(session, new_id, None).await
    }

    /// Like [`fork`](Self::fork), from where the session stood before the message `message_id`, as
    /// [`rewind`](Self::rewind) finds that. The copy has no trace of what came after, but for
    /// artifacts.
    pub async fn fork_before(
        &self,
        session: &SessionId,
        new_id: &str,
        message_id: &str,
    ) -> Result<SessionId> {
        self.copy(session, new_id, Some(message_id)).await
    }

    async fn copy(
        &self,
        session: &SessionId,
        new_id: &str,
        before: Option<&str>,
    ) -> Result<SessionId> {
        let fork = SessionId::new(session.app(), session.user(), new_id);
        let existing = self.store().list_sessions(session.app(), Some(session.user())).await?;
        let exists = |id: &SessionId| existing.iter().any(|info| info.id == *id);
        if !exists(session) {
            return Err(no_such_session(session));
        }
        // A run that stored nothing leaves a revision, and no session.
        let target = self.store().load(&fork).await?;
        if exists(&fork) || !target.entries.is_empty() {
            let message = format!("{fork} already exists; fork to another id, or delete it first");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        // Or the copy could bring back what an erasure takes meanwhile.
        let fenced = self.store().fence(session).await?;
        let store = fenced.as_deref().unwrap_or(self.store());
        let (journal, state) = self.snapshot(session).await?;
        if journal.entries.is_empty() && state.is_empty() {
            return Err(no_such_session(session));
        }
        if journal.writer.is_some() {
            let message = format!("a run is writing to {session}; fork it when that has finished");
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let mut commit = Commit::new(target.revision, "fork");
        let loaded = Loaded::fold(&journal.entries)?;
        let mut state: BTreeMap<_, _> = state.into_iter().map(|(k, v)| (k, Some(v))).collect();
        commit.entries = journal.entries;
        let (mut copied, mut closing) = match before {
            None => (loaded.state.clone(), loaded.state.closing()),
            Some(message_id) => {
                let point = loaded.point_before(message_id)?;
                commit.entries.truncate(point.line);
                state.extend(point.values);
                let ended =
                    point.state.outcome().is_none().then_some(Fact::Ended(Outcome::Stopped));
                (point.state, point.rest.into_iter().chain(ended).collect())
            }
        };
        closing.iter().for_each(|fact| copied.apply(fact));
        closing.extend(copied.can_reopen().then_some(Fact::Forked));
        commit.entries.extend(closing.iter().map(fact_entry));
        state.retain(|key, value| value.is_some() && !key.starts_with(keys::PREFIX));
        commit.state = state.into_iter().collect();
        store.commit(&fork, commit).await?;
        if let Err(error) = copy_artifacts(store, session, &fork).await {
            // Half a fork would block a second try. If this fails too, the first error says why.
            let _ = self.store().delete_session(&fork).await;
            return Err(error);
        }
        Ok(fork)
    }
}

async fn copy_artifacts(store: &dyn Store, from: &SessionId, to: &SessionId) -> Result<()> {
    let from = Owner::Session(from);
    let to = Owner::Session(to);
    for info in if_kept(store.list_artifacts(from).await)? {
        let loaded = store.load_artifact(from, &info.name, Some(info.version)).await?;
        if let Some(artifact) = loaded {
            store.save_artifact(to, &info.name, &info.mime_type, artifact.bytes).await?;
        }
    }
    Ok(())
}
