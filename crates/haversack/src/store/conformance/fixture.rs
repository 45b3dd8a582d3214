//! What the checks share.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use haversack_wire::{ErrorKind, Result, unique_id};

use crate::store::contract::Store;
use crate::store::id::{Owner, SessionId};
use crate::store::journal::Commit;
use crate::store::memory::Memory;

pub(super) const HOUR: Duration = Duration::from_secs(3600);

pub(super) struct Fixture<'a> {
    pub(super) store: &'a dyn Store,
    pub(super) app: String,
    pub(super) keeps_memories: bool,
    pub(super) keeps_artifacts: bool,
    users: Mutex<BTreeSet<(String, String)>>,
}

impl<'a> Fixture<'a> {
    pub(super) async fn new(store: &'a dyn Store) -> Self {
        let app = unique_id("conformance-");
        let keeps_memories = is_supported(store.list_memories(&app, "").await);
        let keeps_artifacts = is_supported(store.list_artifacts(Owner::App(&app)).await);
        Self { store, app, keeps_memories, keeps_artifacts, users: Mutex::default() }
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
            let owner = Owner::App(&app);
            for (key, _) in self.store.list_state(owner).await? {
                self.store.set_state(owner, &key, None).await?;
            }
        }
        Ok(())
    }
}

fn is_supported<T>(result: Result<T>) -> bool {
    !result.is_err_and(|error| error.kind() == ErrorKind::Unsupported)
}

pub(super) fn user_of(session: &SessionId) -> Owner<'_> {
    Owner::User { app: session.app(), user: session.user() }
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
