//! The operations of a [`Store`]. Each runs in a task of its own, under the time limit.

use std::sync::Arc;

use bytes::Bytes;
use haversack::store::{Artifact, ArtifactInfo, Commit, Fenced, Journal, SessionId, SessionInfo};
use haversack::store::{Memory, MemoryMatches, MemoryQuery, Owner, Store, Wakeups};
use haversack_wire::{BoxFuture, Result};
use tokio::task::JoinSet;

use super::contract::SqlStore;
use super::queue::shut_down;
use super::tables::{OwnedOwner, Tables, User};
use super::write::Write;

impl SqlStore {
    /// Starts `operation` when first polled. It then goes on whether or not it is polled again, so
    /// a caller that pauses holds no connection and no lock. Dropping it cancels it.
    fn run<T, F>(&self, operation: impl FnOnce(Arc<Tables>) -> F) -> BoxFuture<'static, Result<T>>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        let tables = self.tables.clone();
        let operation = Box::pin(operation(tables.clone()));
        Box::pin(async move {
            let mut task = JoinSet::new();
            task.spawn(async move { tables.database.timed(operation).await });
            match task.join_next().await {
                Some(Ok(done)) => done,
                Some(Err(error)) if error.is_panic() => {
                    std::panic::resume_unwind(error.into_panic())
                }
                _ => Err(shut_down()),
            }
        })
    }

    fn fenced(tables: Tables) -> Option<Fenced> {
        Some(Arc::new(Self { tables: Arc::new(tables) }))
    }
}

impl Store for SqlStore {
    fn load<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Journal>> {
        self.load_part(session, 0, usize::MAX)
    }

    fn load_part<'a>(
        &'a self,
        session: &'a SessionId,
        from: usize,
        to: usize,
    ) -> BoxFuture<'a, Result<Journal>> {
        let session = session.clone();
        self.run(|tables| async move { Ok(tables.load(&session, from, to).await?.0) })
    }

    fn fence<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Option<Fenced>>> {
        let session = session.clone();
        self.run(|tables| async move {
            let row = tables.find_row(&session).await?;
            tables.fenced(session, row).await.map(Self::fenced)
        })
    }

    fn begin_run<'a>(
        &'a self,
        session: &'a SessionId,
    ) -> BoxFuture<'a, Result<(Journal, Option<Fenced>)>> {
        let session = session.clone();
        self.run(|tables| async move {
            let _turn = tables.shared.queue.turn_to_begin().await;
            let (journal, row) = tables.load(&session, usize::MAX, usize::MAX).await?;
            Ok((journal, Self::fenced(tables.fenced(session, row).await?)))
        })
    }

    fn commit<'a>(&'a self, session: &'a SessionId, commit: Commit) -> BoxFuture<'a, Result<u64>> {
        let session = session.clone();
        self.run(|tables| async move {
            Owner::Session(&session).check_name("")?;
            tables.write(Write::Commit(session, commit)).await
        })
    }

    fn list_sessions<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>> {
        self.list_sessions_after(app, user, None, usize::MAX)
    }

    fn list_sessions_after<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
        after: Option<&'a SessionInfo>,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>> {
        let app = app.to_owned();
        let user = user.map(str::to_owned);
        let after = after.cloned();
        self.run(|tables| async move {
            tables.list_sessions(&app, user.as_deref(), after.as_ref(), limit).await
        })
    }

    fn delete_session<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>> {
        let write = Write::DeleteSession(session.clone());
        self.run(|tables| async move { tables.write_and_sweep(write).await.map(drop) })
    }

    fn delete_user<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<()>> {
        let write = Write::DeleteUser(User::new(app, user));
        self.run(|tables| async move { tables.write_and_sweep(write).await.map(drop) })
    }

    fn list_users<'a>(&'a self, app: &'a str) -> BoxFuture<'a, Result<Vec<String>>> {
        let app = app.to_owned();
        self.run(|tables| async move { tables.list_users(&app).await })
    }

    fn get_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        let owner = OwnedOwner::new(owner);
        let key = key.to_owned();
        self.run(|tables| async move { tables.get_state(owner.get(), &key).await })
    }

    fn list_state<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        let owner = OwnedOwner::new(owner);
        self.run(|tables| async move { tables.list_state(owner.get()).await })
    }

    fn set_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        value: Option<&'a str>,
    ) -> BoxFuture<'a, Result<()>> {
        let owner = OwnedOwner::new(owner);
        let key = key.to_owned();
        let value = value.map(str::to_owned);
        self.run(|tables| async move { tables.set_state(owner, &key, value).await })
    }

    fn swap_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        expected: Option<&'a str>,
        new: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        let owner = OwnedOwner::new(owner);
        let key = key.to_owned();
        let expected = expected.map(str::to_owned);
        let new = new.to_owned();
        self.run(|tables| async move { tables.swap_state(owner, &key, expected, new).await })
    }

    fn load_after<'a>(
        &'a self,
        session: &'a SessionId,
        revision: u64,
        entries: usize,
    ) -> BoxFuture<'a, Result<Option<Journal>>> {
        let session = session.clone();
        self.run(|tables| async move {
            match entries {
                0 => Ok(Some(tables.load(&session, 0, usize::MAX).await?.0)),
                _ => tables.load_after(&session, revision, entries).await,
            }
        })
    }

    fn list_state_between<'a>(
        &'a self,
        owner: Owner<'a>,
        from: &'a str,
        to: &'a str,
    ) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        let owner = OwnedOwner::new(owner);
        let range = [from, to].map(str::to_owned);
        self.run(|tables| async move { tables.list_state_between(owner.get(), range).await })
    }

    fn list_sessions_with_keys<'a>(
        &'a self,
        app: &'a str,
        from: &'a str,
        to: &'a str,
    ) -> BoxFuture<'a, Result<Vec<SessionId>>> {
        let app = app.to_owned();
        let range = [from, to].map(str::to_owned);
        self.run(|tables| async move { tables.list_sessions_with_keys(&app, range).await })
    }

    fn watch<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Option<Wakeups>>> {
        Box::pin(async { Ok(Some(self.tables.clone().watch(session.clone()))) })
    }

    fn add_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<u64>> {
        let user = User::new(app, user);
        self.run(|tables| async move {
            memories.iter().try_for_each(|memory| user.owner().check_name(&memory.id))?;
            tables.write(Write::AddMemories(user, memories)).await
        })
    }

    fn set_embeddings<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<()>> {
        let write = Write::SetEmbeddings(User::new(app, user), memories);
        self.run(|tables| async move { tables.write(write).await.map(drop) })
    }

    fn list_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Memory>>> {
        let user = User::new(app, user);
        self.run(|tables| async move { tables.list_memories(&user).await })
    }

    fn search_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        query: &'a MemoryQuery,
    ) -> BoxFuture<'a, Result<MemoryMatches>> {
        let user = User::new(app, user);
        let query = query.clone();
        self.run(|tables| async move {
            tables.read(|open| tables.search_memories(open, &user, &query)).await
        })
    }

    fn delete_memory<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        id: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        let write = Write::DeleteMemories(User::new(app, user), Some(id.to_owned()));
        self.run(|tables| async move { Ok(tables.write(write).await? > 0) })
    }

    fn delete_memories<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<u64>> {
        let write = Write::DeleteMemories(User::new(app, user), None);
        self.run(|tables| async move { tables.write(write).await })
    }

    fn save_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        mime_type: &'a str,
        bytes: Bytes,
    ) -> BoxFuture<'a, Result<u64>> {
        let owner = OwnedOwner::new(owner);
        let name = name.to_owned();
        let mime_type = mime_type.to_owned();
        self.run(|tables| async move { tables.save_artifact(owner, name, &mime_type, bytes).await })
    }

    fn load_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        version: Option<u64>,
    ) -> BoxFuture<'a, Result<Option<Artifact>>> {
        let owner = OwnedOwner::new(owner);
        let name = name.to_owned();
        self.run(|tables| async move { tables.load_artifact(owner.get(), &name, version).await })
    }

    fn list_artifacts<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<ArtifactInfo>>> {
        let owner = OwnedOwner::new(owner);
        self.run(|tables| async move { tables.list_artifacts(owner.get()).await })
    }

    fn delete_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        let write = Write::DeleteArtifact(OwnedOwner::new(owner), name.to_owned());
        self.run(|tables| async move { Ok(tables.write_and_sweep(write).await? > 0) })
    }
}
