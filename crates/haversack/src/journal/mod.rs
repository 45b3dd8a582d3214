//! Writing a conversation to its stored session.

mod entry;
mod fork;
mod lease;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

pub(crate) use entry::{Entry, SavedAction, SavedSetup};
use haversack_wire::{History, Result, Usage, unique_id};
pub(crate) use lease::Lease;
use lease::Writer;

use crate::context::{Snapshot, Spent};
use crate::outcome::Outcome;
use crate::session::PendingState;
use crate::store::{SessionId, Sessions};
use crate::sync::lock;

/// How far one response has seen the journal. Writing through an older one is a conflict.
#[derive(Clone)]
pub(crate) struct Cursor {
    writer: Arc<Writer>,
    revision: Arc<AtomicU64>,
    stored_messages: usize,
    stored_rewrites: u32,
    stored_setup: Arc<SavedSetup>,
    stored_outcome: Option<Arc<Outcome>>,
    stored_spent: Option<Spent>,
    stored_usage: Usage,
}

impl Cursor {
    /// Reads a session.
    pub(crate) async fn open(sessions: &Sessions, id: &SessionId) -> Result<(Self, Vec<Entry>)> {
        lease::wait_for_dropped_runs(id, sessions.lease()).await;
        let (state, journal) = PendingState::begin(sessions, id).await?;
        let entries =
            journal.entries.iter().map(|json| Entry::from_json(json)).collect::<Result<_>>()?;
        let writer = Writer {
            sessions: sessions.clone(),
            id: id.clone(),
            name: unique_id("writer_"),
            state,
            lease: Mutex::default(),
        };
        let cursor = Self {
            writer: Arc::new(writer),
            revision: Arc::new(journal.revision.into()),
            stored_messages: 0,
            stored_rewrites: 0,
            stored_setup: Arc::default(),
            stored_outcome: None,
            stored_spent: None,
            stored_usage: Usage::default(),
        };
        Ok((cursor, entries))
    }

    /// Notes what the entries came to, so that later steps write only the difference.
    pub(crate) fn mark_stored(
        &mut self,
        snapshot: &Snapshot,
        setup: SavedSetup,
        outcome: Option<Arc<Outcome>>,
        spent: Option<Spent>,
    ) {
        self.stored_messages = snapshot.history.len();
        self.stored_rewrites = snapshot.rewrites;
        self.stored_setup = Arc::new(setup);
        self.stored_outcome = outcome;
        self.stored_spent = spent;
        self.stored_usage = snapshot.usage;
    }

    /// What the run that left calls open has used of its limits.
    pub(crate) fn spent(&self) -> Option<Spent> {
        self.stored_spent
    }

    /// How the last run ended, if the history does not show it.
    pub(crate) fn outcome(&self) -> Option<&Outcome> {
        self.stored_outcome.as_deref()
    }

    pub(crate) fn session(&self) -> &SessionId {
        &self.writer.id
    }

    pub(crate) fn pending_state(&self) -> Arc<PendingState> {
        self.writer.state.clone()
    }

    /// Keeps other writers out until the lease is released or dropped.
    pub(crate) async fn lease(&self) -> Result<Arc<Lease>> {
        let writer = &self.writer;
        lease::wait_for_dropped_runs(&writer.id, writer.sessions.lease()).await;
        let lease = {
            let mut shared = lock(&writer.lease);
            shared.upgrade().unwrap_or_else(|| {
                let lease = Arc::new(Lease::start(writer.clone()));
                *shared = Arc::downgrade(&lease);
                lease
            })
        };
        self.append(&lease, &[], &[]).await?;
        Ok(lease)
    }

    /// Appends entries about the calls of the present reply, with the state keys that they wrote.
    pub(crate) async fn append(
        &self,
        lease: &Lease,
        entries: &[Entry],
        keys: &[String],
    ) -> Result<()> {
        let entries = entries.iter().map(Entry::to_json).collect();
        lease.commit(self.revision.clone(), entries, keys.to_vec()).await
    }

    /// Appends all that has changed in the conversation, and moves on. Clones stay behind.
    pub(crate) async fn append_step(
        &mut self,
        lease: &Lease,
        snapshot: &Snapshot,
        first_agent: Option<&str>,
        withheld: Vec<String>,
        outcome: Option<&Outcome>,
        spent: Option<Spent>,
    ) -> Result<()> {
        let setup = self.saved_setup(snapshot, first_agent);
        let replace = snapshot.rewrites != self.stored_rewrites;
        let new_from = if replace { 0 } else { self.stored_messages };
        // An ending stands until the history moves on.
        let standing = self.stored_outcome.clone().filter(|_| !self.lacks_messages(snapshot));
        let outcome = outcome.cloned().map(Arc::new).or(standing);
        let (trimmed_pieces, earlier_pieces) = snapshot.pieces_to_store();
        let entry = Entry::Step {
            replace,
            messages: snapshot.history.iter().skip(new_from).cloned().collect(),
            setup: (setup != *self.stored_setup).then(|| Box::new(setup.clone())),
            transfer: snapshot.flow.transfer.clone(),
            withheld,
            outcome: outcome.clone(),
            spent,
            reply_paused: snapshot.is_reply_paused,
            earlier_pieces,
            trimmed_pieces,
            usage: snapshot.usage,
            steps: snapshot.steps,
        };
        let revision = Arc::new(AtomicU64::new(self.revision.load(Ordering::SeqCst)));
        let keys = self.writer.state.keys();
        lease.commit(revision.clone(), vec![entry.to_json()], keys).await?;
        self.revision = revision;
        self.mark_stored(snapshot, setup, outcome, spent);
        self.writer.state.check_clashes()
    }

    /// Whether [`Cursor::append_step`] would have anything to say.
    pub(crate) fn is_behind(
        &self,
        snapshot: &Snapshot,
        first_agent: Option<&str>,
        outcome: Option<&Outcome>,
        spent: Option<Spent>,
    ) -> bool {
        self.lacks_messages(snapshot)
            || (outcome.is_some() && outcome != self.outcome())
            || (spent.is_some() && spent != self.stored_spent)
            || snapshot.usage != self.stored_usage
            || !self.writer.state.keys().is_empty()
            || self.saved_setup(snapshot, first_agent) != *self.stored_setup
    }

    fn lacks_messages(&self, snapshot: &Snapshot) -> bool {
        (snapshot.history.len(), snapshot.rewrites) != (self.stored_messages, self.stored_rewrites)
    }

    fn saved_setup(&self, snapshot: &Snapshot, first_agent: Option<&str>) -> SavedSetup {
        let setup = &snapshot.setup;
        // The edits of agents that this run cannot reach were never loaded, and stay as they are.
        let mut edits: BTreeMap<_, _> = self.stored_setup.edits.clone();
        edits.extend(
            setup
                .edits
                .iter()
                .map(|(agent, done)| (agent.clone(), done.iter().map(SavedAction::from).collect())),
        );
        SavedSetup {
            first_agent: first_agent.map(Arc::from),
            agent: setup.agent.clone(),
            visited: setup.visited.clone(),
            instructions: setup.scopes.clone(),
            edits,
        }
    }
}

impl Sessions {
    /// The messages of a session; none if it does not exist. The last may be a reply whose calls
    /// are still open.
    ///
    /// # Errors
    /// If the store fails, or the session was written by a newer haversack.
    pub async fn history(&self, session: &SessionId) -> Result<History> {
        let mut history = History::new();
        for json in self.store().load(session).await?.entries {
            Entry::from_json(&json)?.apply_to(&mut history);
        }
        Ok(history)
    }
}
