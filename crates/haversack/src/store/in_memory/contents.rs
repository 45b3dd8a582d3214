//! What the in-memory store keeps for each owner.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::{Bound, Range};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use tokio::sync::watch;

use crate::store::artifact::Artifact;
use crate::store::id::Owner;
use crate::store::journal::Journal;
use crate::store::memory::Memory;

/// Keyed by app, user and session.
#[derive(Default)]
pub(super) struct Owners(pub(super) HashMap<(String, Option<String>, Option<String>), Contents>);

impl Owners {
    /// Does `work` on one owner, which takes no room afterwards if it holds nothing.
    pub(super) fn within<T>(
        &mut self,
        owner: Owner<'_>,
        work: impl FnOnce(&mut Contents) -> T,
    ) -> T {
        let key =
            (owner.app().into(), owner.user().map(Into::into), owner.session().map(Into::into));
        let mut entry = match self.0.entry(key) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry(Contents::default()),
        };
        let result = work(entry.get_mut());
        if !entry.get().is_needed() {
            entry.remove();
        }
        result
    }
}

/// Only a session has a journal, and only a user has memories.
#[derive(Default)]
pub(super) struct Contents {
    /// Fences point to this, and so know when it is gone.
    pub(super) life: Arc<()>,
    /// Made for the first watcher. Dropping it wakes them too.
    pub(super) watchers: Option<watch::Sender<()>>,
    pub(super) revision: u64,
    pub(super) entries: Vec<String>,
    pub(super) lease: Option<Lease>,
    pub(super) updated: Option<SystemTime>,
    pub(super) state: BTreeMap<String, String>,
    pub(super) artifacts: BTreeMap<String, Vec<Artifact>>,
    /// By id, each with its place in the order of adding.
    pub(super) memories: HashMap<String, (u64, Memory)>,
    pub(super) memories_added: u64,
}

pub(super) struct Lease {
    pub(super) writer: String,
    pub(super) taken: Instant,
    pub(super) length: Duration,
}

impl Contents {
    pub(super) fn writer(&self) -> Option<&str> {
        let live = self.lease.as_ref().filter(|lease| lease.taken.elapsed() < lease.length);
        live.map(|lease| &*lease.writer)
    }

    pub(super) fn journal(&self, lines: Range<usize>) -> Journal {
        let writer = self.writer().map(str::to_owned);
        let first_line = lines.start;
        Journal {
            revision: self.revision,
            first_line,
            entries: self.entries[lines].to_vec(),
            writer,
        }
    }

    /// Whether a session is to be listed.
    pub(super) fn has_content(&self) -> bool {
        !self.entries.is_empty()
            || self.state.keys().any(|key| !key.starts_with("temp:"))
            || !self.artifacts.is_empty()
    }

    pub(super) fn between<'a>(
        &'a self,
        from: &'a str,
        to: &'a str,
    ) -> impl Iterator<Item = (&'a String, &'a String)> {
        let onwards = self.state.range::<str, _>((Bound::Included(from), Bound::Unbounded));
        onwards.take_while(move |(key, _)| key.as_str() < to)
    }

    pub(super) fn wake_watchers(&self) {
        if let Some(watchers) = &self.watchers {
            watchers.send_replace(());
        }
    }

    fn is_needed(&self) -> bool {
        self.revision > 0
            || !self.state.is_empty()
            || !self.artifacts.is_empty()
            || !self.memories.is_empty()
            || Arc::weak_count(&self.life) > 0
            || self.watchers.as_ref().is_some_and(|watchers| !watchers.is_closed())
    }

    pub(super) fn set(&mut self, key: String, value: Option<String>) {
        if !key.starts_with("temp:") {
            self.updated = Some(SystemTime::now());
        }
        match value {
            Some(value) => self.state.insert(key, value),
            None => self.state.remove(&key),
        };
    }
}
