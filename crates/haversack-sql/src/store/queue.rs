//! Whose turn it is at the database. Writes that arrive together share a transaction, and so a sync.
//!
//! Every wait here is first come, first served, so that nothing times out in the pool, and commits
//! have connections of their own.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use haversack_wire::{Error, ErrorKind, Result};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::signals::topic;
use super::tables::Tables;
use super::write::{Outcome, Request, Write};
use crate::database::{Database, Dialect};

const MOST_WRITES_TOGETHER: usize = 256;
const MOST_BYTES_TOGETHER: usize = 4 << 20;

pub(super) struct Queue {
    /// The shared transactions that may be under way at once.
    lanes: Arc<Semaphore>,
    /// The connections that are left, for reads and for writes that go alone.
    others: Arc<Semaphore>,
    /// The runs that may be beginning at once: few, so that those under way come first.
    newcomers: Arc<Semaphore>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    jobs: VecDeque<Job>,
    /// How many have ever left the queue.
    taken: usize,
}

pub(super) struct Job {
    pub(super) request: Arc<Request>,
    /// Closed if the operation has timed out or was dropped.
    pub(super) answer: oneshot::Sender<Outcome>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

async fn enter(semaphore: &Arc<Semaphore>) -> OwnedSemaphorePermit {
    semaphore.clone().acquire_owned().await.expect("it is never closed")
}

impl Queue {
    pub(super) fn new(database: &Database) -> Self {
        let connections = database.pool().most_connections();
        // SQLite has one writer. On Postgres, one transaction is filled while another is synced.
        let lanes = database.dialect().pick(1, (connections / 4).clamp(1, 2));
        let others = connections.saturating_sub(lanes).max(1);
        let newcomers = database.dialect().pick(32, others.div_ceil(2));
        Self {
            lanes: Arc::new(Semaphore::new(lanes)),
            others: Arc::new(Semaphore::new(others)),
            newcomers: Arc::new(Semaphore::new(newcomers)),
            waiting: Mutex::default(),
        }
    }

    pub(super) async fn turn_to_read(&self) -> OwnedSemaphorePermit {
        enter(&self.others).await
    }

    pub(super) async fn turn_to_begin(&self) -> OwnedSemaphorePermit {
        let turn = enter(&self.newcomers).await;
        if lock(&self.waiting).jobs.len() > MOST_WRITES_TOGETHER {
            // The runs under way already ask for more than the database gives.
            drop(enter(&self.lanes).await);
        }
        turn
    }

    /// Has `request` written together with whatever else is waiting.
    async fn share(&self, request: &Arc<Request>) -> Outcome {
        let (answer, mut answered) = oneshot::channel();
        let place = {
            let mut waiting = lock(&self.waiting);
            waiting.jobs.push_back(Job { request: request.clone(), answer });
            waiting.taken + waiting.jobs.len()
        };
        let answer = loop {
            let lane = tokio::select! {
                biased;
                answer = &mut answered => break answer,
                lane = enter(&self.lanes) => lane,
            };
            let Some(jobs) = lock(&self.waiting).take_unless_past(place) else {
                drop(lane);
                break answered.await;
            };
            // In a task of its own, since the others still want it if this operation is dropped.
            let tables = request.tables.clone();
            tokio::spawn(async move {
                tables.serve(jobs).await;
                drop(lane);
            });
        };
        answer.unwrap_or_else(|_| Outcome::Done(Err(shut_down())))
    }
}

impl Waiting {
    /// The next jobs to write together, unless the one at `place` has already left.
    fn take_unless_past(&mut self, place: usize) -> Option<Vec<Job>> {
        if self.taken >= place {
            return None;
        }
        let mut jobs = Vec::new();
        let mut bytes = 0;
        while jobs.len() < MOST_WRITES_TOGETHER
            && bytes < MOST_BYTES_TOGETHER
            && let Some(job) = self.jobs.pop_front()
        {
            bytes += job.request.write.bytes();
            jobs.push(job);
        }
        self.taken += jobs.len();
        Some(jobs)
    }
}

pub(super) fn shut_down() -> Error {
    Error::new(ErrorKind::Store, "the tokio runtime shut down during an operation of the store")
}

impl Tables {
    /// Makes a write exactly once, and gives the number that it comes to.
    pub(super) async fn write(self: &Arc<Self>, write: Write) -> Result<u64> {
        let request = Arc::new(Request { tables: self.clone(), write });
        let written = self.write_in_turn(&request).await?;
        // Those in this process need not wait for a poll.
        if let Some(session) = request.write.followed() {
            self.shared.watchers.wake(&topic(session));
        }
        Ok(written)
    }

    async fn write_in_turn(&self, request: &Arc<Request>) -> Result<u64> {
        let queue = &self.shared.queue;
        let is_sqlite = self.database.dialect() == Dialect::Sqlite;
        // On Postgres any other write may wait for a lock, which would hold up its company.
        if (is_sqlite || request.as_runs_commit().is_some())
            && let Outcome::Done(done) = queue.share(request).await
        {
            return done;
        }
        let _turn = enter(if is_sqlite { &queue.lanes } else { &queue.others }).await;
        self.write_alone(request).await
    }
}
