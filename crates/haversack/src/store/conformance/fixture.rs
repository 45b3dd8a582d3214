//! What the checks share.

use std::collections::BTreeSet;
use std::hash::{BuildHasher as _, RandomState};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use haversack_wire::{ErrorKind, Result};

use crate::store::contract::Store;
use crate::store::id::{SessionId, StateScope};
use crate::store::journal::Commit;
use crate::store::memory::Memory;

pub(super) const HOUR: Duration = Duration::from_secs(3600);

pub(super) struct Fixture<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) app: String,
    users: Mutex<BTreeSet<(String, String)>>,
}

impl<'a> Fixture<'a> {
    pub(super) fn new(store: &'a dyn Store) -> Self {
        let app = format!("conformance-{:016x}", RandomState::new().hash_one(SystemTime::now()));
        Self { store, app, users: Mutex::default() }
    }

    pub(super) fn session(&self, user: &str, id: &str) -> SessionId {
        self.session_in("", user, id)
    }

    /// Names a session in an app whose name ends in `suffix`, and notes it for [`Self::clean_up`].
    pub(super) fn session_in(&self, suffix: &str, user: &str, id: &str) -> SessionId {
        let app = format!("{}{suffix}", self.app);
        let mut users = self.users.lock().unwrap_or_else(PoisonError::into_inner);
        users.insert((app.clone(), user.to_owned()));
        SessionId::new(app, user, id)
    }

    pub(super) async fn clean_up(self) -> Result<()> {
        for (app, user) in self.users.into_inner().unwrap_or_else(PoisonError::into_inner) {
            self.store.delete_user(&app, &user).await?;
            let scope = StateScope::App(&app);
            for (key, _) in self.store.list_state(scope).await? {
                self.store.set_state(scope, &key, None).await?;
            }
        }
        Ok(())
    }
}

pub(super) fn user_of(session: &SessionId) -> StateScope<'_> {
    StateScope::User { app: session.app(), user: session.user() }
}

pub(super) fn append(revision: u64, writer: &str, entries: &[&str]) -> Commit {
    let entries = entries.iter().map(|&entry| entry.to_owned()).collect();
    Commit { entries, ..Commit::new(revision, writer) }
}

pub(super) fn texts(memories: &[Memory]) -> Vec<&str> {
    memories.iter().map(|memory| &*memory.text).collect()
}

#[track_caller]
pub(super) fn assert_refused<T>(result: Result<T>, kind: ErrorKind, what: &str) {
    assert_eq!(result.err().map(|error| error.kind()), Some(kind), "{what} must be refused");
}
