//! One response's place in a session's journal.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use haversack_wire::{Error, ErrorKind, Result, unique_id};

use super::checkpoint::Schedule;
use super::entry::fact_entry;
use super::hub::Draft;
use super::keys;
use super::lease::{Lease, Outbox, Writer, wait_for_dropped_runs};
use super::reading::Loaded;
use super::signals::Signals;
use crate::digest;
use crate::event::Event;
use crate::machine::{CallFact, Fact, Stage};
use crate::session::PendingState;
use crate::store::{SessionId, Sessions};
use crate::sync::{CancelToken, lock};

/// How often to look whether another writer has stored the message that it has claimed a session for.
const CLAIM_POLL: Duration = Duration::from_millis(50);

/// Writing through one that the conversation has left behind is a conflict.
#[derive(Clone)]
pub(crate) struct Cursor {
    writer: Arc<Writer>,
    generation: u64,
    lines_read: usize,
}

impl Cursor {
    /// Reads a session from its newest checkpoint.
    pub(crate) async fn open(sessions: &Sessions, id: &SessionId) -> Result<(Self, Loaded)> {
        wait_for_dropped_runs(id, sessions.lease()).await;
        let (state, mut journal) = PendingState::begin(sessions, id).await?;
        let start = Loaded::start_of(&mut journal, sessions.store(), id, usize::MAX).await?;
        let loaded = start.and(&journal.entries)?;
        let checkpoints = Schedule::after(&loaded);
        let outbox = Outbox { revision: loaded.revision, checkpoints, ..Outbox::default() };
        let writer = Writer {
            sessions: sessions.clone(),
            id: id.clone(),
            name: OnceLock::new(),
            state,
            outbox: Mutex::new(outbox),
            lease: Mutex::default(),
            channel: sessions.hub().channel(id),
            has_mail: AtomicBool::new(false),
            run: Mutex::default(),
        };
        let cursor = Self { writer: Arc::new(writer), generation: 0, lines_read: loaded.end };
        Ok((cursor, loaded))
    }

    /// How many lines the journal had when it was read.
    pub(crate) fn lines_read(&self) -> usize {
        self.lines_read
    }

    pub(crate) fn session(&self) -> &SessionId {
        &self.writer.id
    }

    pub(crate) fn was_opened_with(&self, sessions: &Sessions) -> bool {
        std::ptr::addr_eq(self.sessions().store(), sessions.store())
    }

    /// Whether `sessions` has this very journal, as the ids in its newest lines tell. Another tenant's
    /// database may have one of its name, and an empty one could be anyone's.
    pub(crate) async fn is_kept_in(&self, sessions: &Sessions) -> Result<bool> {
        let id = self.session();
        let ours = self.sessions().store().load_part(id, usize::MAX, usize::MAX).await?;
        let end = ours.first_line + ours.entries.len();
        let theirs = sessions.store().load_part(id, ours.first_line, end).await?;
        Ok(end > 0 && theirs.entries.ends_with(&ours.entries))
    }

    pub(crate) fn pending_state(&self) -> &Arc<PendingState> {
        &self.writer.state
    }

    /// Makes it one that nothing can be written through.
    pub(crate) fn fall_behind(&mut self) {
        self.generation = u64::MAX;
    }

    /// From its first commit on, it keeps other writers out until it is released or dropped.
    pub(crate) async fn lease(&self) -> Result<Arc<Lease>> {
        let writer = &self.writer;
        self.check(&lock(&writer.outbox))?;
        if let Some(lease) = lock(&writer.lease).upgrade() {
            return Ok(lease);
        }
        wait_for_dropped_runs(&writer.id, writer.sessions.lease()).await;
        let mut shared = lock(&writer.lease);
        let lease =
            shared.upgrade().map_or_else(|| Lease::start(writer.clone()).map(Arc::new), Ok)?;
        *shared = Arc::downgrade(&lease);
        Ok(lease)
    }

    /// Takes the session for the turn of the message `id`. `None` if another writer has come first
    /// with that message, and has stored it.
    pub(crate) async fn claim_for(&self, id: &str) -> Result<Option<Arc<Lease>>> {
        // The store tells who holds a session, so the name can tell what for.
        let prefix = format!("writer_{:016x}_", digest::stable(id.as_bytes()) as u64);
        let _ = self.writer.name.set(unique_id(&prefix));
        let claim = async {
            let lease = self.lease().await?;
            lease.commit().await.map(|()| lease)
        };
        let conflict = match claim.await {
            Err(error) if error.kind() == ErrorKind::Conflict => error,
            claimed => return claimed.map(Some),
        };
        loop {
            let loaded = Loaded::newest(self.sessions().store(), self.session()).await?;
            if loaded.state.knows_message(id) {
                return Ok(None);
            }
            if !loaded.writer.is_some_and(|writer| writer.starts_with(&prefix)) {
                return Err(conflict);
            }
            tokio::time::sleep(CLAIM_POLL).await;
        }
    }

    /// Leaves `facts`, and the state at `keys`, for the next commit.
    pub(super) fn push(&self, facts: &[Fact], keys: &[String]) -> Result<()> {
        self.put(facts, keys, &[], 0)
    }

    pub(super) async fn flush(&self) -> Result<()> {
        self.lease().await?.commit().await
    }

    pub(crate) fn hasten(&self) {
        let lease = lock(&self.writer.lease).upgrade();
        lease.inspect(|lease| lease.hasten());
    }

    fn put(
        &self,
        facts: &[Fact],
        keys: &[String],
        marks: &[(String, Option<String>)],
        moves: u64,
    ) -> Result<()> {
        let entries: Vec<_> = facts.iter().map(fact_entry).collect();
        let mut outbox = lock(&self.writer.outbox);
        self.check(&outbox)?;
        outbox.generation += moves;
        outbox.entries.extend(entries);
        outbox.shrinks |=
            facts.iter().any(|it| it.rewrites_history() || matches!(it, Fact::Compacted(_)));
        outbox.keys.extend_from_slice(keys);
        outbox.marks.extend_from_slice(marks);
        if facts.iter().any(makes_wait) {
            outbox.marks.push((keys::WAITING.into(), Some("true".into())));
        }
        Ok(())
    }

    fn check(&self, outbox: &Outbox) -> Result<()> {
        if outbox.generation == self.generation {
            return Ok(());
        }
        let message = "the session has changed since this response was made; go on from the newest \
                       response, start again from the stored session, or fork it";
        Err(Error::new(ErrorKind::Conflict, message))
    }
}

/// What lets other processes follow the run, and reach it.
impl Cursor {
    pub(crate) fn sessions(&self) -> &Sessions {
        &self.writer.sessions
    }

    pub(crate) fn set_followed(&self, is_followed: bool) {
        lock(&self.writer.outbox).is_followed = is_followed;
    }

    /// Notes with the next commit that the turn needs a run, also if this one never begins.
    pub(crate) fn mark_open(&self) -> Result<()> {
        self.put(&[], &[], &[(keys::OPEN.into(), Some("true".into()))], 0)
    }

    /// Has `stop` cancelled when the run is told to stop that follows so many which have `ended`.
    pub(crate) fn stop_with(&self, ended: u64, stop: CancelToken) {
        *lock(&self.writer.run) = Some((ended, stop));
    }

    /// Whether messages may have been sent since this was last asked.
    pub(crate) fn take_has_mail(&self) -> bool {
        self.writer.has_mail.swap(false, Ordering::Relaxed)
    }

    /// The first look of a run, which also finds what a dead one had written of a reply.
    pub(crate) async fn first_signals(&self) -> Result<Signals> {
        let mut signals = Signals::read(self.sessions(), self.session(), keys::END).await?;
        lock(&self.writer.outbox).batches = std::mem::take(&mut signals.drafts);
        Ok(signals)
    }

    pub(crate) async fn signals(&self) -> Result<Signals> {
        Signals::read(self.sessions(), self.session(), keys::DRAFT).await
    }

    /// Takes facts with which the conversation moves on, and in the same commit writes or removes
    /// keys of the library's own. Clones stay behind.
    pub(super) fn advance(
        &mut self,
        facts: &[Fact],
        keys: &[String],
        marks: &[(String, Option<String>)],
    ) -> Result<()> {
        let moves = u64::from(!facts.is_empty());
        self.put(facts, keys, marks, moves)?;
        self.generation += moves;
        Ok(())
    }

    /// A reply is about to be written. All that comes before it has been committed.
    pub(crate) fn begin_draft(&self) {
        let revision = Some(lock(&self.writer.outbox).revision);
        self.writer.channel.draft.send_replace(Draft { revision, pieces: Vec::new() });
    }

    /// Shows a piece of it to followers: to those in this process at once, and to others soon.
    pub(crate) fn show(&self, piece: Event) {
        let is_first_of_batch = {
            let mut outbox = lock(&self.writer.outbox);
            outbox.draft.push(piece.clone());
            outbox.draft.len() == 1
        };
        self.writer.channel.draft.send_modify(|draft| draft.pieces.push(piece));
        if is_first_of_batch {
            self.hasten();
        }
    }
}

/// Whether a call waits after `fact`, at any depth, that may not have before.
fn makes_wait(fact: &Fact) -> bool {
    match fact {
        Fact::Call { fact: CallFact::Child { fact, .. }, .. } => makes_wait(fact),
        Fact::Call { fact, .. } => {
            matches!(fact, CallFact::Waits(_) | CallFact::Withdrawn(Stage::Waiting(_)))
        }
        Fact::Ended(outcome) => outcome.is_waiting(),
        _ => false,
    }
}
