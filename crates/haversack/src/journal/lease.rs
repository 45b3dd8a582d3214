//! Being a session's one writer.
//!
//! A task of its own makes the commits, and renews the lease between them. So a run that is dropped
//! never leaves a commit half made, and still gives the session back. Each commit takes all that is
//! in the outbox by then: the first also takes the lease, and the last gives it back.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use haversack_wire::{Error, ErrorKind, Result};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use super::checkpoint::Schedule;
use super::committer::Committer;
use super::entry::Values;
use super::hub::Channel;
use super::signals::listen;
use crate::event::Event;
use crate::session::PendingState;
use crate::store::{SessionId, Sessions};
use crate::sync::{CancelToken, lock};
use crate::unwind::contain_async;

/// Leases whose runs were dropped and whose tasks are still giving the session back. `Drop` cannot
/// wait for that, so the next run on the session does.
static CLOSING: Mutex<Vec<(SessionId, watch::Receiver<()>)>> = Mutex::new(Vec::new());

/// What all the responses of one journalled conversation share.
pub(super) struct Writer {
    pub(super) sessions: Sessions,
    pub(super) id: SessionId,
    /// Fixed by its first commit at the latest.
    pub(super) name: OnceLock<String>,
    pub(super) state: Arc<PendingState>,
    pub(super) outbox: Mutex<Outbox>,
    pub(super) lease: Mutex<Weak<Lease>>,
    pub(super) channel: Arc<Channel>,
    /// Whether messages may have been sent to the session since it was last looked.
    pub(super) has_mail: AtomicBool,
    /// How many runs had ended before the one that is at work, and the means to stop that.
    pub(super) run: Mutex<Option<(u64, CancelToken)>>,
}

/// What is yet to be committed. It stays here until a commit has succeeded.
#[derive(Default)]
pub(super) struct Outbox {
    pub(super) revision: u64,
    /// Counts the times that the conversation has moved on, and so left its responses behind.
    pub(super) generation: u64,
    pub(super) entries: Vec<String>,
    pub(super) checkpoints: Schedule,
    /// Whether the entries make the state smaller.
    pub(super) shrinks: bool,
    /// The state keys to store. Their values are read when the commit is made, so none is stale.
    pub(super) keys: Vec<String>,
    /// The library's own keys to write or remove.
    pub(super) marks: Values,
    /// Whether others are to be told of each commit.
    pub(super) is_followed: bool,
    /// The pieces of the reply being written that are in no batch yet.
    pub(super) draft: Vec<Event>,
    /// The keys of its batches.
    pub(super) batches: Vec<String>,
    pub(super) waiters: Vec<oneshot::Sender<Result<()>>>,
}

pub(crate) struct Lease {
    writer: Arc<Writer>,
    wake: mpsc::Sender<()>,
    /// Closes when the task has ended.
    ended: watch::Receiver<()>,
}

impl Lease {
    /// Nothing is committed, and so nobody is kept out, until it is asked for.
    pub(super) fn start(writer: Arc<Writer>) -> Result<Self> {
        let runtime = tokio::runtime::Handle::try_current().map_err(|_| no_runtime())?;
        writer.state.forget_commits();
        let (wake, woken) = mpsc::channel(1);
        let (running, ended) = watch::channel(());
        let served = writer.clone();
        runtime.spawn(async move {
            let committer = Committer::new(&served);
            tokio::select! {
                () = committer.serve(woken) => {}
                // If the store panics there, the commits go on.
                Ok(()) = contain_async(listen(&served)) => {}
            }
            drop(running);
        });
        Ok(Self { writer, wake, ended })
    }

    /// Has the outbox committed soon, and does not wait for that.
    pub(super) fn hasten(&self) {
        let _ = self.wake.try_send(());
    }

    pub(super) async fn commit(&self) -> Result<()> {
        let committed = self.writer.wait_for_commit();
        self.hasten();
        committed.await.unwrap_or_else(|_| Err(no_runtime()))
    }

    /// Commits what is left, and gives the session back unless other work of the same conversation
    /// still has it.
    pub(crate) async fn release(self: Arc<Self>) -> Result<()> {
        let lease = match Arc::try_unwrap(self) {
            Ok(lease) => lease,
            Err(shared) => return shared.commit().await,
        };
        let committed = lease.writer.wait_for_commit();
        drop(lease);
        committed.await.unwrap_or_else(|_| Err(no_runtime()))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut closing = lock(&CLOSING);
        // Swept only when it would grow, so that a drop costs the same however many there are.
        if closing.len() == closing.capacity() {
            closing.retain(|(_, ended)| ended.has_changed().is_ok());
        }
        closing.push((self.writer.id.clone(), self.ended.clone()));
    }
}

impl Writer {
    fn wait_for_commit(&self) -> oneshot::Receiver<Result<()>> {
        let (done, committed) = oneshot::channel();
        lock(&self.outbox).waiters.push(done);
        committed
    }
}

pub(crate) async fn wait_for_dropped_runs(session: &SessionId, at_most: Duration) {
    let closing: Vec<_> = {
        let closing = lock(&CLOSING);
        let is_open = |ended: &watch::Receiver<()>| ended.has_changed().is_ok();
        closing.iter().filter(|(id, ended)| is_open(ended) && id == session).cloned().collect()
    };
    for (_, mut ended) in closing {
        let _ = timeout(at_most, ended.changed()).await;
    }
}

fn no_runtime() -> Error {
    Error::new(ErrorKind::Store, "a stored session needs a running tokio runtime")
}
