//! Watching a session of the in-memory store.

use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::contents::Owners;
use crate::store::id::{Owner, SessionId};
use crate::sync::lock;

pub(super) struct Watcher {
    owners: Arc<Mutex<Owners>>,
    session: SessionId,
    woken: Option<watch::Receiver<()>>,
}

impl Watcher {
    pub(super) fn new(owners: Arc<Mutex<Owners>>, session: SessionId) -> Self {
        Self { owners, session, woken: None }
    }

    pub(super) async fn next(mut self) -> Option<((), Self)> {
        if let Some(woken) = &mut self.woken
            && woken.changed().await.is_ok()
        {
            return Some(((), self));
        }
        // It begins to listen: for the first time, or after the session was deleted.
        self.woken = Some(lock(&self.owners).within(Owner::Session(&self.session), |contents| {
            contents.watchers.get_or_insert_default().subscribe()
        }));
        Some(((), self))
    }
}

impl Drop for Watcher {
    /// A session that was only watched takes no room afterwards.
    fn drop(&mut self) {
        self.woken = None;
        lock(&self.owners).within(Owner::Session(&self.session), |_| ());
    }
}
