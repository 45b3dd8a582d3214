//! The store that needs no set-up.

mod contents;
mod watcher;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Instant, SystemTime};

use bytes::Bytes;
use contents::{Contents, Lease, Owners};
use futures_util::stream;
use haversack_wire::{BoxFuture, Result};
use watcher::Watcher;

use super::artifact::{Artifact, ArtifactInfo};
use super::contract::{Fenced, Store, Wakeups, erased};
use super::id::{Owner, SessionId};
use super::journal::{Commit, Journal, SessionInfo, part_of};
use super::memory::Memory;
use crate::sync::lock;

/// A [`Store`] in this process's memory, gone when it is dropped.
#[derive(Default)]
pub struct InMemoryStore {
    owners: Arc<Mutex<Owners>>,
    /// The life of the session that must still be there for a write.
    fence: Option<Weak<()>>,
}

impl InMemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Does `work` under the lock when the future is first polled, unless the fence is closed.
    fn change<'a, T>(
        &'a self,
        work: impl FnOnce(&mut Owners) -> Result<T> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>> {
        Box::pin(async {
            let mut owners = lock(&self.owners);
            if self.fence.as_ref().is_some_and(|life| life.strong_count() == 0) {
                return Err(erased());
            }
            work(&mut owners)
        })
    }

    fn write<'a, T>(
        &'a self,
        owner: Owner<'a>,
        work: impl FnOnce(&mut Contents) -> Result<T> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>> {
        self.change(move |owners| owners.within(owner, work))
    }

    fn read<'a, T>(
        &'a self,
        owner: Owner<'a>,
        work: impl FnOnce(&Contents) -> Result<T> + Send + 'a,
    ) -> BoxFuture<'a, Result<T>> {
        Box::pin(async move { lock(&self.owners).within(owner, |contents| work(contents)) })
    }
}

impl Store for InMemoryStore {
    fn load<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Journal>> {
        self.read(Owner::Session(session), |contents| {
            Ok(contents.journal(0..contents.entries.len()))
        })
    }

    fn fence<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Option<Fenced>>> {
        self.write(Owner::Session(session), |contents| {
            let fence = Some(Arc::downgrade(&contents.life));
            Ok(Some(Arc::new(Self { owners: self.owners.clone(), fence }) as Fenced))
        })
    }

    fn commit<'a>(&'a self, session: &'a SessionId, commit: Commit) -> BoxFuture<'a, Result<u64>> {
        self.write(Owner::Session(session), move |contents| {
            let revision = commit.admit(session, contents.revision, contents.writer())?;
            commit.admit_state(|key| contents.state.get(key).map(String::as_str))?;
            contents.revision = revision;
            if commit.is_followed {
                contents.wake_watchers();
            }
            let Commit { writer, lease, entries, state, .. } = commit;
            if !entries.is_empty() {
                contents.updated = Some(SystemTime::now());
            }
            contents.entries.extend(entries);
            state.into_iter().for_each(|(key, value)| contents.set(key, value));
            contents.lease = lease.map(|length| Lease { writer, taken: Instant::now(), length });
            Ok(contents.revision)
        })
    }

    fn list_sessions<'a>(
        &'a self,
        app: &'a str,
        user: Option<&'a str>,
    ) -> BoxFuture<'a, Result<Vec<SessionInfo>>> {
        Box::pin(async move {
            let owners = lock(&self.owners);
            let listed = owners.0.iter().filter_map(|((its_app, its_user, id), contents)| {
                let its_user = its_user.as_deref()?;
                let id = id.as_deref()?;
                let is_wanted = its_app == app && user.is_none_or(|user| its_user == user);
                let updated = contents.updated?;
                (is_wanted && contents.has_content()).then(|| {
                    let revision = if contents.entries.is_empty() { 0 } else { contents.revision };
                    SessionInfo::new(SessionId::new(app, its_user, id), revision, updated)
                })
            });
            Ok(listed.collect())
        })
    }

    fn delete_session<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<()>> {
        self.write(Owner::Session(session), |contents| {
            *contents = Contents::default();
            Ok(())
        })
    }

    fn delete_user<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<()>> {
        self.change(move |Owners(owners)| {
            owners.retain(|(its_app, its_user, _), _| {
                its_app != app || its_user.as_deref() != Some(user)
            });
            Ok(())
        })
    }

    fn list_users<'a>(&'a self, app: &'a str) -> BoxFuture<'a, Result<Vec<String>>> {
        Box::pin(async move {
            let owners = lock(&self.owners);
            let own = owners.0.keys().filter(|(its_app, ..)| its_app == app);
            Ok(Vec::from_iter(BTreeSet::from_iter(own.filter_map(|(_, user, _)| user.clone()))))
        })
    }

    fn get_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
    ) -> BoxFuture<'a, Result<Option<String>>> {
        self.read(owner, move |contents| Ok(contents.state.get(key).cloned()))
    }

    fn list_state<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        self.read(owner, |contents| Ok(contents.state.clone().into_iter().collect()))
    }

    fn set_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        value: Option<&'a str>,
    ) -> BoxFuture<'a, Result<()>> {
        self.write(owner, move |contents| {
            owner.check_name(key)?;
            if key.starts_with("temp:") {
                contents.wake_watchers();
            }
            contents.set(key.to_owned(), value.map(str::to_owned));
            Ok(())
        })
    }

    fn swap_state<'a>(
        &'a self,
        owner: Owner<'a>,
        key: &'a str,
        expected: Option<&'a str>,
        new: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.write(owner, move |contents| {
            owner.check_name(key)?;
            let is_expected = contents.state.get(key).map(String::as_str) == expected;
            if is_expected {
                if key.starts_with("temp:") {
                    contents.wake_watchers();
                }
                contents.set(key.to_owned(), Some(new.to_owned()));
            }
            Ok(is_expected)
        })
    }

    fn load_after<'a>(
        &'a self,
        session: &'a SessionId,
        revision: u64,
        entries: usize,
    ) -> BoxFuture<'a, Result<Option<Journal>>> {
        self.read(Owner::Session(session), move |contents| {
            // Each commit with entries adds one to the revision, and a new session starts anywhere.
            let commits = contents.revision.checked_sub(revision);
            let added = contents.entries.get(entries..).filter(|added| {
                entries == 0 || commits.is_some_and(|commits| commits <= added.len() as u64)
            });
            Ok(added.map(|_| contents.journal(entries..contents.entries.len())))
        })
    }

    fn load_part<'a>(
        &'a self,
        session: &'a SessionId,
        from: usize,
        to: usize,
    ) -> BoxFuture<'a, Result<Journal>> {
        self.read(Owner::Session(session), move |it| Ok(it.journal(part_of(&it.entries, from, to))))
    }

    fn list_state_between<'a>(
        &'a self,
        owner: Owner<'a>,
        from: &'a str,
        to: &'a str,
    ) -> BoxFuture<'a, Result<Vec<(String, String)>>> {
        self.read(owner, |contents| {
            Ok(contents
                .between(from, to)
                .map(|(key, value)| (key.clone(), value.clone()))
                .collect())
        })
    }

    fn list_sessions_with_keys<'a>(
        &'a self,
        app: &'a str,
        from: &'a str,
        to: &'a str,
    ) -> BoxFuture<'a, Result<Vec<SessionId>>> {
        Box::pin(async move {
            let owners = lock(&self.owners);
            let found = owners.0.iter().filter_map(|((its_app, user, id), contents)| {
                contents.between(from, to).next().filter(|_| its_app == app)?;
                Some(SessionId::new(app, user.as_ref()?, id.as_ref()?))
            });
            Ok(found.collect())
        })
    }

    fn watch<'a>(&'a self, session: &'a SessionId) -> BoxFuture<'a, Result<Option<Wakeups>>> {
        let watcher = Watcher::new(self.owners.clone(), session.clone());
        Box::pin(async { Ok(Some(Box::pin(stream::unfold(watcher, Watcher::next)) as Wakeups)) })
    }

    fn add_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<u64>> {
        let owner = Owner::User { app, user };
        self.write(owner, move |contents| {
            owner.check_name("")?;
            let before = contents.memories_added;
            for memory in memories {
                if !contents.memories.contains_key(&memory.id) {
                    contents.memories.insert(memory.id.clone(), (contents.memories_added, memory));
                    contents.memories_added += 1;
                }
            }
            Ok(contents.memories_added - before)
        })
    }

    fn set_embeddings<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        memories: Vec<Memory>,
    ) -> BoxFuture<'a, Result<()>> {
        self.write(Owner::User { app, user }, move |contents| {
            for memory in memories {
                if let Some((_, known)) = contents.memories.get_mut(&memory.id) {
                    known.embedding = memory.embedding;
                }
            }
            Ok(())
        })
    }

    fn list_memories<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
    ) -> BoxFuture<'a, Result<Vec<Memory>>> {
        self.read(Owner::User { app, user }, |contents| {
            let mut memories: Vec<_> = contents.memories.values().collect();
            memories.sort_unstable_by_key(|(place, _)| *place);
            Ok(memories.into_iter().map(|(_, memory)| memory.clone()).collect())
        })
    }

    fn delete_memory<'a>(
        &'a self,
        app: &'a str,
        user: &'a str,
        id: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.write(Owner::User { app, user }, move |contents| {
            Ok(contents.memories.remove(id).is_some())
        })
    }

    fn delete_memories<'a>(&'a self, app: &'a str, user: &'a str) -> BoxFuture<'a, Result<u64>> {
        self.write(Owner::User { app, user }, |contents| {
            Ok(std::mem::take(&mut contents.memories).len() as u64)
        })
    }

    fn save_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        mime_type: &'a str,
        bytes: Bytes,
    ) -> BoxFuture<'a, Result<u64>> {
        self.write(owner, move |contents| {
            owner.check_name(name)?;
            let versions = contents.artifacts.entry(name.to_owned()).or_default();
            let version = versions.len() as u64 + 1;
            let now = SystemTime::now();
            let info = ArtifactInfo::new(name, version, mime_type, bytes.len() as u64, now);
            versions.push(Artifact::new(info, bytes));
            contents.updated = Some(now);
            Ok(version)
        })
    }

    fn load_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
        version: Option<u64>,
    ) -> BoxFuture<'a, Result<Option<Artifact>>> {
        self.read(owner, move |contents| {
            let mut versions = contents.artifacts.get(name).into_iter().flatten();
            Ok(versions.rfind(|saved| version.is_none_or(|n| n == saved.info.version)).cloned())
        })
    }

    fn list_artifacts<'a>(&'a self, owner: Owner<'a>) -> BoxFuture<'a, Result<Vec<ArtifactInfo>>> {
        self.read(owner, |contents| {
            Ok(contents.artifacts.values().flatten().map(|saved| saved.info.clone()).collect())
        })
    }

    fn delete_artifact<'a>(
        &'a self,
        owner: Owner<'a>,
        name: &'a str,
    ) -> BoxFuture<'a, Result<bool>> {
        self.write(owner, move |contents| Ok(contents.artifacts.remove(name).is_some()))
    }
}

impl fmt::Debug for InMemoryStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InMemoryStore").finish_non_exhaustive()
    }
}
