//! Being a session's one writer.
//!
//! A task of its own makes the commits, in order, and renews the lease between them. So a run that
//! is dropped never leaves a commit half made, and still gives the session back.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use haversack_wire::{Error, ErrorKind, Result};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::timeout;

use crate::session::PendingState;
use crate::store::{Commit, SessionId, Sessions};
use crate::sync::lock;

/// Leases whose runs were dropped and whose tasks are still giving the session back. `Drop` cannot
/// wait for that, so the next run on the session does.
static CLOSING: Mutex<Vec<(SessionId, watch::Receiver<()>)>> = Mutex::new(Vec::new());

/// What all the responses of one journalled conversation share.
pub(super) struct Writer {
    pub(super) sessions: Sessions,
    pub(super) id: SessionId,
    pub(super) name: String,
    pub(super) state: Arc<PendingState>,
    pub(super) lease: Mutex<Weak<Lease>>,
}

pub(crate) struct Lease {
    session: SessionId,
    jobs: mpsc::UnboundedSender<Job>,
    /// Closes when the task has ended.
    ended: watch::Receiver<()>,
}

struct Job {
    revision: Arc<AtomicU64>,
    entries: Vec<String>,
    /// The state keys to store. Their values are read when the job's turn comes, so none is stale.
    keys: Vec<String>,
    done: oneshot::Sender<Result<()>>,
}

impl Lease {
    pub(super) fn start(writer: Arc<Writer>) -> Self {
        let (jobs, queue) = mpsc::unbounded_channel();
        let (running, ended) = watch::channel(());
        let session = writer.id.clone();
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn(async move {
                serve(&writer, queue).await;
                drop(running);
            });
        }
        Self { session, jobs, ended }
    }

    pub(super) async fn commit(
        &self,
        revision: Arc<AtomicU64>,
        entries: Vec<String>,
        keys: Vec<String>,
    ) -> Result<()> {
        let (done, answer) = oneshot::channel();
        let _ = self.jobs.send(Job { revision, entries, keys, done });
        answer.await.unwrap_or_else(|_| {
            Err(Error::new(ErrorKind::Store, "a stored session needs a running tokio runtime"))
        })
    }

    /// Gives the session back, unless other work of the same conversation still has it.
    pub(crate) async fn release(self: Arc<Self>) {
        if let Some(lease) = Arc::into_inner(self) {
            let mut ended = lease.ended.clone();
            drop(lease);
            let _ = ended.changed().await;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut closing = lock(&CLOSING);
        closing.retain(|(_, ended)| ended.has_changed().is_ok());
        closing.push((self.session.clone(), self.ended.clone()));
    }
}

pub(super) async fn wait_for_dropped_runs(session: &SessionId, at_most: Duration) {
    let closing: Vec<_> = {
        let closing = lock(&CLOSING);
        closing
            .iter()
            .filter(|(id, ended)| id == session && ended.has_changed().is_ok())
            .cloned()
            .collect()
    };
    for (_, mut ended) in closing {
        let _ = timeout(at_most, ended.changed()).await;
    }
}

async fn serve(writer: &Writer, mut queue: mpsc::UnboundedReceiver<Job>) {
    let length = writer.sessions.lease();
    let commit = |revision, lease, entries, keys: Vec<String>| async move {
        let commit = Commit { lease, entries, ..Commit::new(revision, &*writer.name) };
        writer.state.commit(commit, &keys).await
    };
    let mut held_at = None;
    loop {
        match (timeout(length / 3, queue.recv()).await, held_at) {
            (Ok(Some(job)), _) => {
                let seen = job.revision.load(Ordering::SeqCst);
                let committed = commit(seen, Some(length), job.entries, job.keys).await;
                let _ = job.done.send(committed.map(|revision| {
                    job.revision.store(revision, Ordering::SeqCst);
                    held_at = Some(revision);
                }));
            }
            (Ok(None), _) => break,
            // If the renewal fails, the next commit finds out what became of the session.
            (Err(_), Some(revision)) => {
                drop(commit(revision, Some(length), Vec::new(), Vec::new()).await)
            }
            (Err(_), None) => {}
        }
    }
    if let Some(revision) = held_at
        && let Err(error) = commit(revision, None, Vec::new(), Vec::new()).await
    {
        tracing::warn!(kind = ?error.kind(), "could not release the session; its lease will run out");
    }
}
