//! A session's record, and what is appended to it.

use std::cmp::Ordering;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use haversack_wire::{Error, ErrorKind, Result};

use super::id::{Owner, SessionId};

/// What was committed to a session, or a part of that. The default is a session that does not exist.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Journal {
    /// 0 until the first lease or entry, and then what [`Commit::admit`] gave last.
    pub revision: u64,
    /// How many entries come before these.
    pub first_line: usize,
    /// The entries, oldest first. Each is JSON that a store returns byte for byte.
    pub entries: Vec<String>,
    /// The writer whose lease has not yet run out, if any.
    pub writer: Option<String>,
}

impl Journal {
    /// If `entry` is a checkpoint, how many entries come before it. A store may note that when it is
    /// committed, to find it again for [`Store::load_part`](super::Store::load_part).
    pub fn checkpoint_line(entry: &str) -> Option<usize> {
        let (line, _) = entry.strip_prefix(r#"{"version":2,"checkpoint":"#)?.split_once(',')?;
        line.parse().ok()
    }

    /// The line after its last.
    pub(crate) fn end(&self) -> usize {
        self.first_line + self.entries.len()
    }
}

/// Those of all `entries` that [`Store::load_part`](super::Store::load_part) gives.
pub(super) fn part_of(entries: &[String], from: usize, to: usize) -> Range<usize> {
    let mut earlier = (0..entries.len().min(from.saturating_add(1))).rev();
    let start = earlier.find(|&line| Journal::checkpoint_line(&entries[line]) == Some(line));
    let start = start.unwrap_or(0);
    start..to.clamp(start, entries.len())
}

/// One atomic change to a session.
///
/// A field that a later release adds is safe to ignore: a store that applies these stays correct.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// The revision that the writer last saw.
    pub revision: u64,
    /// A name that no other writer has.
    pub writer: String,
    /// For how long from now other writers are kept out. `None` releases the session.
    pub lease: Option<Duration>,
    /// The entries to append.
    pub entries: Vec<String>,
    /// The session's state keys to write, or with `None` to remove, in this order.
    pub state: Vec<(String, Option<String>)>,
    /// The session's state keys that must still have these values, or with `None` be absent,
    /// because `state` was computed from them. See [`Commit::admit_state`].
    pub expected: Vec<(String, Option<String>)>,
    /// Whether to wake those who [watch](super::Store::watch) the session.
    pub is_followed: bool,
}

impl Commit {
    /// A commit that changes nothing and releases the session.
    pub fn new(revision: u64, writer: impl Into<String>) -> Self {
        Self {
            revision,
            writer: writer.into(),
            lease: None,
            entries: Vec::new(),
            state: Vec::new(),
            expected: Vec::new(),
            is_followed: false,
        }
    }

    /// Decides whether this commit may be applied, given the `stored` value of each of its
    /// [`expected`](Self::expected) keys. A store calls this while nobody else can write them.
    pub fn admit_state<'a>(&self, stored: impl Fn(&str) -> Option<&'a str>) -> Result<()> {
        match self.expected.iter().find(|(key, value)| stored(key) != value.as_deref()) {
            None => Ok(()),
            Some((key, _)) => {
                let message = format!("the state key `{key}` has changed since this run read it");
                Err(Error::new(ErrorKind::Conflict, message))
            }
        }
    }

    /// Decides whether this commit may be applied to a session that is at `revision` and on which
    /// `holder` has a live lease, and gives the revision after it. A store calls this while it has
    /// the session locked.
    ///
    /// The first commit with a lease or entries picks a random start, and each later one with
    /// entries adds one: a writer from before a session was deleted must fit neither the missing
    /// session nor a new one of the same name. So a store keeps the revision even without entries.
    pub fn admit(&self, session: &SessionId, revision: u64, holder: Option<&str>) -> Result<u64> {
        let owner = Owner::Session(session);
        owner.check_name("")?;
        self.state.iter().try_for_each(|(key, _)| owner.check_name(key))?;
        // The session is not named: this message may be shown to a model.
        let conflict = if revision != self.revision {
            "the session has changed since this run last saw it; start again from the stored \
             session, or fork it"
        } else if holder.is_some_and(|holder| holder != self.writer) {
            "another run is writing to the session; try again when it has finished or, if its \
             process died, when its lease has run out (after 30 seconds, or what \
             `Sessions::with_lease` sets)"
        } else if revision == 0 && (self.lease.is_some() || !self.entries.is_empty()) {
            let random = getrandom::u64().map_err(|error| {
                Error::new(ErrorKind::Store, format!("cannot number a new session: {error}"))
            })?;
            // 48 bits, to stay exact as a JSON number.
            return Ok(1 + (random >> 16));
        } else {
            return Ok(revision + u64::from(!self.entries.is_empty()));
        };
        Err(Error::new(ErrorKind::Conflict, conflict))
    }
}

/// One line of a list of sessions.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionInfo {
    /// Its name.
    pub id: SessionId,
    /// The revision of its journal; 0 if it has only state or artifacts.
    pub revision: u64,
    /// When its newest entry, state key or artifact was written.
    pub updated: SystemTime,
}

impl SessionInfo {
    /// Describes a session.
    pub fn new(id: SessionId, revision: u64, updated: SystemTime) -> Self {
        Self { id, revision, updated }
    }

    pub(super) fn listed_order(&self, other: &Self) -> Ordering {
        other.updated.cmp(&self.updated).then_with(|| self.id.cmp(&other.id))
    }
}
