//! Taking writes through a transaction, which is tried until it is known to have been committed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use haversack_wire::{Error, Result};

use super::queue::Job;
use super::receipts::Receipt;
use super::tables::{OwnedOwner, Tables};
use super::write::{Outcome, Request, Write};
use crate::database::{Attempts, Dialect, Transaction};

/// A process that is merely busy must be able to finish a transaction.
const SHORTEST_SILENCE: Duration = Duration::from_millis(250);

enum Failure {
    /// Nothing was written.
    Refused(Error),
    /// A `COMMIT` was sent, so the writes must not be made anew.
    InDoubt(Error),
}

/// One transaction, over all its tries.
struct Tries<'a, T> {
    tables: &'a Tables,
    attempts: Attempts<'a>,
    receipt: Receipt<'a>,
    /// For how long Postgres keeps the locks of a process that is frozen.
    silence: Duration,
    /// What the last try that reached its `COMMIT` came to.
    sent: Option<T>,
}

impl<'a, T> Tries<'a, T> {
    fn new<'w>(tables: &'a Tables, writes: impl Iterator<Item = &'w Write>) -> Self {
        let shortest_lease = &tables.shared.shortest_lease_millis;
        let mut silence = Duration::MAX;
        let mut needs_receipt = false;
        for write in writes {
            needs_receipt |= !write.can_be_repeated();
            let lease = match write {
                Write::Commit(_, commit) => commit.lease,
                Write::State { owner: OwnedOwner::Session(_), .. } => None,
                _ => continue,
            };
            // It locks a session's row. One that brings no lease goes by those before it.
            let millis = lease.and_then(|lease| lease.as_millis().try_into().ok());
            shortest_lease.fetch_min(millis.unwrap_or(u64::MAX), Ordering::Relaxed);
            let lease = Duration::from_millis(shortest_lease.load(Ordering::Relaxed));
            silence = SHORTEST_SILENCE.max(lease / 2);
        }
        let receipt = tables.shared.receipts.issue(needs_receipt);
        Self { tables, attempts: Attempts::new(&tables.database), receipt, silence, sent: None }
    }

    /// `work` gives the transaction back with what it came to.
    async fn run<F>(mut self, work: impl Fn(Transaction) -> F) -> Result<T, Failure>
    where
        F: Future<Output = Result<(Transaction, T)>>,
    {
        let database = &self.tables.database;
        loop {
            let limit = self.attempts.limit();
            let attempt = async {
                let silence = self.silence.min(limit.max(SHORTEST_SILENCE));
                let Some(open) = self.receipt.begin(database, limit, silence).await? else {
                    return Ok(());
                };
                self.sent = None;
                let (open, done) = work(open).await?;
                self.sent = Some(done);
                self.receipt.commit(open).await
            };
            let Some(ended) = self.attempts.make(attempt).await else { continue };
            return match (ended, self.sent) {
                (Ok(()), sent) => Ok(sent.expect("only a try that sent COMMIT leaves a receipt")),
                (Err(error), Some(_)) => Err(Failure::InDoubt(error)),
                (Err(error), None) => Err(Failure::Refused(error)),
            };
        }
    }
}

impl Tables {
    pub(super) async fn write_alone(&self, request: &Request) -> Result<u64> {
        let work = |mut open| async move {
            // A refusal rolls back too, with any row that was made to be locked.
            let done = request.apply(&mut open).await??;
            Ok((open, done))
        };
        match Tries::new(self, [&request.write].into_iter()).run(work).await {
            Ok(done) => Ok(done),
            Err(Failure::Refused(error) | Failure::InDoubt(error)) => Err(error),
        }
    }

    /// Writes `jobs` in one transaction and answers them, as long as any is still wanted.
    pub(super) async fn serve(&self, jobs: Vec<Job>) {
        let (requests, mut answers): (Vec<_>, Vec<_>) =
            jobs.into_iter().map(|job| (job.request, job.answer)).unzip();
        let requests = &requests;
        let work = |mut open| async move {
            // Its operation holds a request for as long as it waits.
            let wanted = requests
                .iter()
                .map(|request| (Arc::strong_count(request) > 1).then_some(&**request));
            let outcomes = self.apply_together(&mut open, wanted.collect()).await?;
            Ok((open, outcomes))
        };
        let tries = Tries::new(self, requests.iter().map(|request| &request.write));
        let abandoned = async {
            for answer in &mut answers {
                answer.closed().await;
            }
        };
        let written = tokio::select! {
            biased;
            () = abandoned => return,
            written = tries.run(work) => written,
        };
        let outcomes = match written {
            Ok(outcomes) => outcomes,
            // Each finds out alone whether it was the cause.
            Err(Failure::Refused(_)) => requests.iter().map(|_| Outcome::Alone).collect(),
            Err(Failure::InDoubt(error)) => {
                requests.iter().map(|_| Outcome::Done(Err(error.clone()))).collect()
            }
        };
        for (answer, outcome) in answers.into_iter().zip(outcomes) {
            let _ = answer.send(outcome);
        }
    }

    async fn apply_together(
        &self,
        open: &mut Transaction,
        requests: Vec<Option<&Request>>,
    ) -> Result<Vec<Outcome>> {
        let commits: Vec<_> = requests.iter().map(|request| (*request)?.as_runs_commit()).collect();
        let mut outcomes = self.commit_unlocked(open, &commits).await?;
        if self.database.dialect() == Dialect::Sqlite {
            for (request, outcome) in requests.into_iter().zip(&mut outcomes) {
                if let (Some(request), Outcome::Alone) = (request, &outcome) {
                    *outcome = Outcome::Done(request.apply(open).await?);
                }
            }
        }
        Ok(outcomes)
    }
}
