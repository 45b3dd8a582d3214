//! The task that makes a writer's commits.

use std::mem::take;
use std::time::Duration;

use haversack_wire::{Error, ErrorKind, Result, unique_id};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use super::entry::Values;
use super::lease::{Outbox, Writer};
use super::{json, keys};
use crate::event::Event;
use crate::store::Commit;
use crate::sync::lock;
use crate::unwind::contain_async;

/// The least time between two commits that nobody waits for, such as those of a streamed reply.
const PACE: Duration = Duration::from_millis(200);

pub(super) struct Committer<'a> {
    writer: &'a Writer,
    is_held: bool,
    has_failed: bool,
    /// That of the outbox at the last commit.
    generation: u64,
}

/// What one commit takes out of the outbox.
#[derive(Clone, Default)]
struct Load {
    entries: Vec<String>,
    keys: Vec<String>,
    marks: Values,
    shrinks: bool,
}

impl<'a> Committer<'a> {
    pub(super) fn new(writer: &'a Writer) -> Self {
        Self { writer, is_held: false, has_failed: false, generation: 0 }
    }

    pub(super) async fn serve(mut self, mut woken: mpsc::Receiver<()>) {
        let length = self.writer.sessions.lease();
        let mut renewal = Instant::now() + length / 3;
        let mut earliest = Instant::now();
        let mut is_wanted = false;
        loop {
            match timeout_at(if is_wanted { earliest.min(renewal) } else { renewal }, woken.recv())
                .await
            {
                Ok(None) => return self.commit_outbox(None).await,
                Ok(Some(())) if lock(&self.writer.outbox).waiters.is_empty() => {
                    is_wanted = true;
                    continue;
                }
                Ok(Some(())) => self.commit_outbox(Some(length)).await,
                Err(_) if is_wanted => {
                    earliest = Instant::now() + PACE;
                    self.commit_outbox(Some(length)).await;
                }
                // If the renewal fails, the next commit finds out what became of the session.
                Err(_) if self.is_held => _ = self.commit(Some(length), Load::default()).await,
                Err(_) => {}
            }
            is_wanted = false;
            renewal = Instant::now() + length / 3;
        }
    }

    async fn commit_outbox(&mut self, lease: Option<Duration>) {
        let (load, waiters) = {
            let outbox = &mut *lock(&self.writer.outbox);
            (Load::out_of(outbox, lease.is_none()), take(&mut outbox.waiters))
        };
        let has_facts = !load.entries.is_empty() || !load.keys.is_empty();
        let has_news = has_facts || !load.marks.is_empty() || lease.is_some() != self.is_held;
        // A run that was refused has been told so, and must not slip its facts in as it goes.
        let is_refused = lease.is_none() && self.has_failed && !self.is_held;
        let committed = match has_news && !is_refused {
            true => self.commit(lease, load.clone()).await,
            false => Ok(()),
        };
        if committed.is_err() || is_refused {
            let mut outbox = lock(&self.writer.outbox);
            outbox.entries.splice(0..0, load.entries);
            outbox.marks.splice(0..0, load.marks);
            outbox.keys.extend(load.keys);
            self.has_failed = true;
        }
        let committed = committed.or_else(|error| {
            if lease.is_some() || has_facts {
                return Err(error);
            }
            tracing::warn!(kind = ?error.kind(), "could not release the session; its lease will run out");
            Ok(())
        });
        waiters.into_iter().for_each(|waiter| drop(waiter.send(committed.clone())));
    }

    /// If a program's store took this task with it, the run would wait for ever.
    async fn commit(&mut self, lease: Option<Duration>, load: Load) -> Result<()> {
        let panicked = |why| Error::new(ErrorKind::Store, format!("the store panicked: {why}"));
        contain_async(self.try_commit(lease, load)).await.map_err(panicked)?
    }

    async fn try_commit(&mut self, lease: Option<Duration>, load: Load) -> Result<()> {
        let is_renewal = load.entries.is_empty() && lease.is_some() && self.is_held;
        let (mut commit, mut checkpoints, generation) = {
            let outbox = lock(&self.writer.outbox);
            let name = self.writer.name.get_or_init(|| unique_id("writer_"));
            let mut commit = Commit::new(outbox.revision, name);
            commit.is_followed = outbox.is_followed && !(is_renewal && load.marks.is_empty());
            (commit, outbox.checkpoints, outbox.generation)
        };
        commit.lease = lease;
        commit.entries = load.entries;
        commit.state = load.marks;
        if load.shrinks {
            checkpoints.hasten();
        }
        let Writer { sessions, id, state, .. } = self.writer;
        let has_moved = generation != self.generation;
        checkpoints
            .add_to(&mut commit.entries, has_moved, sessions.store(), id, commit.revision)
            .await;
        let revision = state.commit(commit, &load.keys).await?;
        {
            let mut outbox = lock(&self.writer.outbox);
            outbox.revision = revision;
            outbox.checkpoints = checkpoints;
        }
        self.generation = generation;
        self.is_held = lease.is_some();
        if !is_renewal {
            self.writer.channel.committed.send_replace(());
        }
        Ok(())
    }
}

impl Load {
    /// A reply's batches go with the commit that stores what became of it.
    fn out_of(outbox: &mut Outbox, is_last: bool) -> Self {
        let mut marks = take(&mut outbox.marks);
        let pieces = take(&mut outbox.draft);
        if !outbox.entries.is_empty() || is_last {
            marks.extend(outbox.batches.drain(..).map(|key| (key, None)));
        } else if !pieces.is_empty() {
            let key = keys::draft(outbox.revision, outbox.batches.len());
            let batch = json::to_string(&Event::joined(pieces));
            outbox.batches.push(key.clone());
            marks.push((key, Some(batch)));
        }
        let shrinks = take(&mut outbox.shrinks);
        Self { entries: take(&mut outbox.entries), keys: take(&mut outbox.keys), marks, shrinks }
    }
}
