//! What a journalled run writes to its session: the fence that it writes behind, and the state
//! that it holds until a commit takes it.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use haversack_wire::{Error, ErrorKind, Result};

use crate::context::Scope;
use crate::journal::undo_entry;
use crate::store::{Commit, Journal, Owner, SessionId, Sessions, Store};
use crate::sync::lock;

/// A state value as JSON; `None` if the key is absent.
pub(super) type Json = Option<String>;

/// One run's way to its session. All of the run's commits go through [`PendingState::commit`].
pub(crate) struct PendingState {
    store: Arc<dyn Store>,
    session: SessionId,
    /// A store that has no fences may not know [`Commit::expected`] either.
    is_fenced: bool,
    writes: Mutex<Writes>,
}

#[derive(Default)]
struct Writes {
    held: HashMap<String, Held>,
    /// What the run has last stored under each key.
    committed: HashMap<String, Json>,
    /// Counts the values that have been let go, which may outdate a read that is under way.
    released: u64,
    /// The keys whose updates gave way to another writer, until the run is told.
    clashed: BTreeSet<String>,
}

#[derive(Clone)]
struct Held {
    json: Json,
    /// The stored value that `json` was computed from, unless it was set outright.
    base: Option<Json>,
    /// Whether the last write was an update.
    is_update: bool,
}

impl PendingState {
    /// Loads the session for a run. If it or its user is erased from now on, the run's writes fail.
    pub(crate) async fn begin(
        sessions: &Sessions,
        session: &SessionId,
    ) -> Result<(Arc<Self>, Journal)> {
        let (journal, fenced) = sessions.store().begin_run(session).await?;
        let pending = Self {
            is_fenced: fenced.is_some(),
            store: fenced.unwrap_or_else(|| sessions.shared_store()),
            session: session.clone(),
            writes: Mutex::default(),
        };
        Ok((Arc::new(pending), journal))
    }

    /// The journalled run that `scope` is in or nested in, and its prompt, tool or hook that leads
    /// there.
    pub(super) fn around(scope: Option<&Scope>) -> Option<(Arc<Self>, &Scope)> {
        let own = scope?;
        std::iter::once(own)
            .chain(own.control.ancestors())
            .find_map(|scope| Some((scope.view(|run| run.pending_state.clone())?, scope)))
    }

    pub(super) fn store(&self) -> &Arc<dyn Store> {
        &self.store
    }

    /// A run begins, before which others may have written to any key.
    pub(crate) fn forget_commits(&self) {
        lock(&self.writes).committed.clear();
    }

    /// The keys that have writes to commit.
    pub(crate) fn keys(&self) -> Vec<String> {
        lock(&self.writes).held.keys().cloned().collect()
    }

    /// Makes `commit` with the run's writes to `keys`, and gives the new revision. One at a time.
    ///
    /// If another writer has changed a key that the run updated, its value stays and the rest is
    /// stored: the tool has had its effect. [`Self::check_clashes`] then fails.
    pub(crate) async fn commit(&self, mut commit: Commit, keys: &[String]) -> Result<u64> {
        if !self.is_fenced {
            self.give_way(&self.held(keys)).await?;
        }
        let facts = commit.entries.len();
        let own_keys = commit.state.len();
        loop {
            let held = self.held(keys);
            commit.entries.truncate(facts);
            if !held.is_empty() {
                commit.entries.push(undo_entry(&self.replaced_by(&held).await?));
            }
            commit.state.truncate(own_keys);
            commit.state.extend(held.iter().map(|(key, held)| (key.clone(), held.json.clone())));
            commit.expected = held
                .iter()
                .filter_map(|(key, held)| Some((key.clone(), held.base.clone()?)))
                .collect();
            let spare = (!commit.expected.is_empty()).then(|| commit.clone());
            commit = match (self.store.commit(&self.session, commit).await, spare) {
                (Ok(revision), _) => {
                    self.forget(held);
                    return Ok(revision);
                }
                (Err(error), Some(spare))
                    if error.kind() == ErrorKind::Conflict && self.give_way(&held).await? =>
                {
                    spare
                }
                (Err(error), _) => return Err(error),
            };
        }
    }

    /// Fails, once, if a commit has left out one of the run's updates. The run must end with this.
    pub(crate) fn check_clashes(&self) -> Result<()> {
        let clashed = std::mem::take(&mut lock(&self.writes).clashed);
        if clashed.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the run's update of the state key `{}` was not stored, because another writer changed \
             it meanwhile; all else was, so make the update again and go on with `Input::none()`, \
             and use a `user:` key for a value that both change",
            Vec::from_iter(clashed).join("`, `")
        );
        Err(Error::new(ErrorKind::Conflict, message))
    }

    /// The run's own value of `key`, if it has written one.
    pub(super) fn get(&self, key: &str) -> Option<Json> {
        lock(&self.writes).held.get(key).map(|held| held.json.clone())
    }

    pub(super) fn entries(&self) -> Vec<(String, Json)> {
        let writes = lock(&self.writes);
        writes.held.iter().map(|(key, held)| (key.clone(), held.json.clone())).collect()
    }

    pub(super) fn set(&self, key: &str, json: Json) {
        lock(&self.writes).held.insert(key.to_owned(), Held { json, base: None, is_update: false });
    }

    /// Changes the run's value of `key`. `None` if nothing was done, because a commit came between
    /// or `carrier` has ended.
    pub(super) async fn update<T>(
        &self,
        key: &str,
        carrier: &Scope,
        change: impl FnOnce(Option<&str>) -> Result<(T, String)>,
    ) -> Result<Option<T>> {
        let released = lock(&self.writes).released;
        let is_held = lock(&self.writes).held.contains_key(key);
        let stored = if is_held { None } else { self.stored(key).await? };
        if carrier.is_closed() {
            return Ok(None);
        }
        let mut writes = lock(&self.writes);
        let old = match writes.held.get(key) {
            Some(held) => held.clone(),
            None if writes.released != released => return Ok(None),
            None => Held { json: stored.clone(), base: Some(stored), is_update: true },
        };
        let (new, json) = change(old.json.as_deref())?;
        writes.held.insert(key.to_owned(), Held { json: Some(json), is_update: true, ..old });
        Ok(Some(new))
    }

    async fn stored(&self, key: &str) -> Result<Json> {
        self.store.get_state(Owner::Session(&self.session), key).await
    }

    fn held(&self, keys: &[String]) -> HashMap<String, Held> {
        let writes = lock(&self.writes);
        keys.iter().filter_map(|key| Some((key.clone(), writes.held.get(key)?.clone()))).collect()
    }

    /// The values that `held` will replace, which a rewind puts back.
    async fn replaced_by(&self, held: &HashMap<String, Held>) -> Result<Vec<(String, Json)>> {
        let mut replaced = Vec::new();
        for (key, Held { base, .. }) in held {
            let known = base.clone().or_else(|| lock(&self.writes).committed.get(key).cloned());
            replaced.push((
                key.clone(),
                if let Some(json) = known { json } else { self.stored(key).await? },
            ));
        }
        replaced.sort();
        Ok(replaced)
    }

    /// Drops the updates whose keys have changed in the store, and says if there were any.
    async fn give_way(&self, held: &HashMap<String, Held>) -> Result<bool> {
        let mut has_changed = false;
        for (key, Held { base, .. }) in held {
            let Some(base) = base else { continue };
            if self.stored(key).await? == *base {
                continue;
            }
            has_changed = true;
            let mut writes = lock(&self.writes);
            // The run may have set the key outright in the meantime.
            if writes.held.get(key).is_some_and(|now| now.base.is_some()) {
                writes.held.remove(key);
                writes.released += 1;
                writes.clashed.insert(key.clone());
            }
        }
        Ok(has_changed)
    }

    /// From now on the run reads these keys from the store, where others may change them.
    fn forget(&self, stored: HashMap<String, Held>) {
        let mut writes = lock(&self.writes);
        for (key, Held { json, .. }) in stored {
            writes.committed.insert(key.clone(), json.clone());
            match writes.held.get_mut(&key) {
                Some(now) if now.json != json => now.base = now.is_update.then_some(json),
                _ => {
                    writes.held.remove(&key);
                    writes.released += 1;
                }
            }
        }
    }
}
