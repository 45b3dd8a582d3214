//! The trait that every store implements.

use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::Stream;
use haversack_wire::{BoxFuture, Error, ErrorKind, Result};

use super::artifact::{Artifact, ArtifactInfo};
use super::id::{Owner, SessionId};
use super::journal::{Commit, Journal, SessionInfo, part_of};
use super::memory::{Memory, MemoryMatches, MemoryQuery};
use super::ranking;

/// A store whose writes fail after an erasure. See [`Store::fence`].
pub type Fenced = Arc<dyn Store>;

/// Yields when a session may have changed. See [`Store::watch`].
pub type Wakeups = Pin<Box<dyn Stream<Item = ()> + Send>>;

/// Keeps journals, state, memories and artifacts.
///
/// Every method is atomic, also among processes that share the store. Every text may hold any
/// character, NUL included, and comes back unchanged. Names are compared exactly, and sorted by
/// their bytes. State values are JSON text, and keys and names arrive without `user:` or `app:`.
///
/// Memories and artifacts are optional: implement all the methods of either, or none. Those left out
/// fail with [`ErrorKind::Unsupported`], and sessions are then forked and exported without them.
pub trait Store: Send + Sync + 'static {
    /// The session's journal, which is the default one if there is no such session.
    fn load<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Journal>>;

    /// This store, for a writer that begins now. Once `session` or its user has been deleted, every
    /// write through it must fail with [`erased`](super::erased), even if the session is used again.
    /// A write that succeeds beside a deletion is removed by it.
    ///
    /// The session need not exist, and is not listed for this. The default is `None`: no fences.
    /// A store that has them must also honour [`Commit::expected`]. A store that wraps another
    /// wraps the fenced one in turn, or runs would write past it.
    fn fence<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Option<Fenced>>> {
        let _ = session;
        Box::pin(async { Ok(None) })
    }

    /// [`fence`](Self::fence) and then [`load_part`](Self::load_part) from the last checkpoint, for a
    /// run that begins. A store can do both at once, and under load let this wait for the runs that
    /// are under way.
    fn begin_run<'a>(
        &'a self,
        session: &'a SessionId,
    ) -> BoxFuture<'a, Result<(Journal, Option<Fenced>)>> {
        Box::pin(async move {
            let fenced = self.fence(session).await?;
            Ok((self.load_part(session, usize::MAX, usize::MAX).await?, fenced))
        })
    }

    /// If [`Commit::admit`] and [`Commit::admit_state`] allow it: appends the entries, writes the state, and takes, renews or
    /// releases the lease, all in one transaction. Returns the new revision.
    ///
    /// Leases run by the store's clock. The cost must not grow with the journal.
    fn commit<'a>(&'a self, session: &'a SessionId, commit: Commit) -> BoxFuture<'a, Result<u64>>;

    /// The sessions of one user, or of all, that have entries, state or artifacts, in any order.
    fn list_sessions<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>>;

    /// Removes the session's journal, lease, state and artifacts.
    fn delete_session<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>>;

    /// Removes all of a user's sessions, state, memories and artifacts.
    fn delete_user<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<()>>;

    /// The app's users that have anything which [`delete_user`](Self::delete_user) removes, or a
    /// [fence](Self::fence), each once and in any order.
    ///
    /// The default fails with [`ErrorKind::Unsupported`], since sessions alone do not tell.
    fn list_users<'a>(&'a self, app: &'a str) -> BoxFuture<'a, Result<Vec<String>>> {
        let _ = app;
        let message = "this store cannot list an app's users; implement `Store::list_users`";
        Box::pin(async move { Err(Error::new(ErrorKind::Unsupported, message)) })
    }

    /// The value of a key.
    fn get_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<String>>>;

    /// Every key of the owner with its value, sorted by key.
    fn list_state<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<(String, String)>>>;

    /// Writes a key, or with `None` removes it.
    fn set_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        value: Option<&'a str>,
    ) -> BoxFuture<'a, Result<()>>;

    /// Writes a key only if its text is `expected` (`None`: it is absent), and says if it did.
    fn swap_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        expected: Option<&'a str>,
        new: &'a str,
    ) -> BoxFuture<'a, Result<bool>>;

    /// The journal without its first `entries`, which the caller has read at `revision`. `None` if
    /// it does not go on from those, since the session has been deleted.
    ///
    /// The default reads it all. The cost of a store's own should not grow with the journal.
    fn load_after<'a>(
        &'a self,
        session: &'a SessionId,
        revision: u64,
        entries: usize,
    ) -> BoxFuture<'a, Result<Option<Journal>>> {
        Box::pin(async move {
            let mut journal = self.load(session).await?;
            let Some(added) = journal.entries.len().checked_sub(entries) else { return Ok(None) };
            // Each commit with entries adds one to the revision, and a new session starts anywhere.
            let commits = journal.revision.checked_sub(revision);
            let goes_on = entries == 0 || commits.is_some_and(|commits| commits <= added as u64);
            journal.entries.drain(..entries);
            journal.first_line = entries;
            Ok(goes_on.then_some(journal))
        })
    }

    /// The journal from its last [checkpoint](Journal::checkpoint_line) that is not after the line
    /// `from`, or without one from its beginning, up to but without the line `to`. Lines count from
    /// 0, and may be beyond the end.
    ///
    /// Every turn begins with this. The default reads it all, so with a store's own a turn costs the
    /// same however old the session is.
    fn load_part<'a>(
        &'a self,
        session: &'a SessionId,
        from: usize,
        to: usize,
    ) -> BoxFuture<'a, Result<Journal>> {
        Box::pin(async move {
            let mut journal = self.load(session).await?;
            let part = part_of(&journal.entries, from, to);
            journal.entries.truncate(part.end);
            journal.entries.drain(..part.start);
            journal.first_line = part.start;
            Ok(journal)
        })
    }

    /// The first `limit` of [`list_sessions`](Self::list_sessions) that come `after` a time and a
    /// name. The most recently updated come first, and those of one time by user and then by id.
    fn list_sessions_after<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
        after: Option<&'a SessionInfo>,
        limit: usize,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>> {
        Box::pin(async move {
            let mut sessions = self.list_sessions(app, user).await?;
            sessions.retain(|it| after.is_none_or(|after| it.listed_order(after).is_gt()));
            sessions.sort_by(SessionInfo::listed_order);
            sessions.truncate(limit);
            Ok(sessions)
        })
    }

    /// The owner's keys from `from` up to but without `to`, with their values, sorted by key.
    fn list_state_between<'a>(
        &'a self,
        owner: Owner<'a>,
        from: &'a str,
        to: &'a str,
    ) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        Box::pin(async move {
            let mut state = self.list_state(owner).await?;
            state.retain(|(key, _)| (from..to).contains(&key.as_str()));
            Ok(state)
        })
    }

    /// The app's sessions that have a key from `from` up to but without `to`, in any order. Both
    /// begin with `temp:`, as only the keys do with which runs are followed, sent to and stopped.
    fn list_sessions_with_keys<'a>(
        &'a self,
        app: &'a str,
        from: &'a str,
        to: &'a str,
    ) -> BoxFuture<'a, Result<Vec<SessionId>>> {
        Box::pin(async move {
            let mut found = Vec::new();
            for SessionInfo { id, .. } in self.list_sessions(app, None).await? {
                if !self.list_state_between(Owner::Session(&id), from, to).await?.is_empty() {
                    found.push(id);
                }
            }
            Ok(found)
        })
    }

    /// Yields soon after any process has made a commit to `session` that
    /// [is followed](Commit::is_followed), or has set one of its keys that begin with `temp:`. It
    /// also yields whenever it has begun to listen, and may do so for no reason.
    ///
    /// The default is `None`, and then the session is polled.
    fn watch<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Option<Wakeups>>> {
        let _ = session;
        Box::pin(async { Ok(None) })
    }

    /// Adds memories, and returns how many were new. One whose id the user already has stays as
    /// it is.
    fn add_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<u64>> {
        let _ = (app, user, memories);
        unsupported("memories")
    }

    /// Gives stored memories the embeddings of these. One that has been deleted stays deleted.
    fn set_embeddings<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<()>> {
        let _ = (app, user, memories);
        unsupported("memories")
    }

    /// All of a user's memories with their embeddings, in the order in which they were added.
    fn list_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Memory>>> {
        let _ = (app, user);
        unsupported("memories")
    }

    /// Ranks a user's memories. The default reads them all; a store with an index can do better.
    fn search_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        query: &'a MemoryQuery,
    ) -> BoxFuture<'a, Result<MemoryMatches>> {
        Box::pin(async move { Ok(ranking::scan(&self.list_memories(app, user).await?, query)) })
    }

    /// Removes one of a user's memories, and says if there was one.
    fn delete_memory<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        id: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        let _ = (app, user, id);
        unsupported("memories")
    }

    /// Removes all of a user's memories, and returns how many there were.
    fn delete_memories<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<u64>> {
        let _ = (app, user);
        unsupported("memories")
    }

    /// Saves the next version of an artifact, and returns its number. The first is 1.
    fn save_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        mime_type: &'a str,
        bytes: Bytes,
    ) -> BoxFuture<'a, Result<u64>> {
        let _ = (owner, name, mime_type, bytes);
        unsupported("artifacts")
    }

    /// One version of an artifact, or with `None` its latest.
    fn load_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        version: Option<u64>,
    ) -> BoxFuture<'a, Result<Option<Artifact>>> {
        let _ = (owner, name, version);
        unsupported("artifacts")
    }

    /// Every version of every artifact of the owner, sorted by name and then by version.
    fn list_artifacts<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<ArtifactInfo>>> {
        let _ = owner;
        unsupported("artifacts")
    }

    /// Removes every version of an artifact, and says if there was one.
    fn delete_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        let _ = (owner, name);
        unsupported("artifacts")
    }
}

/// The [`ErrorKind::Conflict`] of a write that [`Store::fence`] stops.
pub fn erased() -> Error {
    // The session is not named: this message may be shown to a model.
    let message = "the session has changed: it or its user was deleted after this work began, so \
                   nothing more is stored; start a new run";
    Error::new(ErrorKind::Conflict, message)
}

fn unsupported<'a, T>(what: &'a str) -> BoxFuture<'a, Result<T>> {
    Box::pin(async move {
        let message = format!("this store keeps no {what}; use one that does, such as `SqlStore`");
        Err(Error::new(ErrorKind::Unsupported, message))
    })
}

/// A list of memories or artifacts, which is empty if the store keeps none.
pub(crate) fn if_kept<T>(listed: Result<Vec<T>>) -> Result<Vec<T>> {
    match listed {
        Err(error) if error.kind() == ErrorKind::Unsupported => Ok(Vec::new()),
        listed => listed,
    }
}
