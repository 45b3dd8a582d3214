//! A line of the journal that holds the state which the lines before it come to.
//!
//! It is made by reading those lines back, so it cannot differ from them, and a reader that has
//! them passes over it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::entry::FORMAT_VERSION;
use super::json;
use super::reading::Loaded;
use crate::machine::RunState;
use crate::store::{SessionId, Store};

/// Less than this is read about as fast as nothing. The crash test has short journals.
const FEWEST_BYTES: usize = if cfg!(test) { 1024 } else { 128 * 1024 };
/// A checkpoint is at most this part of what it saves reading. So all of them together are at most
/// half the size of the facts, and a turn reads a few times the size of its state.
const SAVING: usize = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct Checkpoint {
    // These two come first, which is how a store knows the line.
    version: u32,
    checkpoint: usize,
    /// The line of each result that the history refers to, by the id of its call.
    pub(super) results: BTreeMap<String, usize>,
    pub(super) state: RunState,
}

/// When a writer is to try for a checkpoint.
#[derive(Clone, Copy, Default)]
pub(super) struct Schedule {
    /// How many bytes a reader has to read.
    bytes: usize,
    due_at: usize,
    has_tried: bool,
}

impl Checkpoint {
    /// The line to follow those of `loaded`, if it would save enough.
    fn after(loaded: &Loaded) -> Option<String> {
        if loaded.bytes < FEWEST_BYTES {
            return None;
        }
        let checkpoint = Self {
            version: FORMAT_VERSION,
            checkpoint: loaded.end,
            results: loaded.result_lines(),
            state: loaded.state.clone(),
        };
        let json = json::within(loaded.bytes / SAVING, &checkpoint)?;
        // A state can be nested more deeply than serde_json reads.
        serde_json::from_str::<Self>(&json).is_ok().then_some(json)
    }
}

impl Schedule {
    pub(super) fn after(loaded: &Loaded) -> Self {
        let is_due = Checkpoint::after(loaded).is_some();
        let due_at = if is_due { 0 } else { later_than(loaded.bytes) };
        Self { bytes: loaded.bytes, due_at, has_tried: false }
    }

    /// The state has shrunk, which a program's trims may make it do at every step. So this counts
    /// only until the writer's first try.
    pub(super) fn hasten(&mut self) {
        if !self.has_tried {
            self.due_at = FEWEST_BYTES;
        }
    }

    /// Puts a checkpoint among `entries`, which are to be committed at `revision`, if one is due.
    /// `has_moved` if they are more than facts about calls.
    pub(super) async fn add_to(
        &mut self,
        entries: &mut Vec<String>,
        has_moved: bool,
        store: &dyn Store,
        session: &SessionId,
        revision: u64,
    ) {
        self.bytes += entries.iter().map(String::len).sum::<usize>();
        // While calls are open a state holds its history twice, so it pays to wait for their end.
        let due_at = if has_moved { self.due_at } else { later_than(self.due_at) };
        if entries.is_empty() || self.bytes < due_at {
            return;
        }
        self.due_at = later_than(self.bytes);
        self.has_tried = true;
        // The commit finds out what is wrong with the store, or who has come between.
        let Ok(loaded) = Box::pin(Loaded::newest(store, session)).await else { return };
        if loaded.revision == revision
            && let Some((place, checkpoint)) = place_among(loaded, entries)
        {
            self.due_at = FEWEST_BYTES.max(later_than(checkpoint.len() * SAVING));
            entries.insert(place, checkpoint);
            self.bytes = entries[place..].iter().map(String::len).sum();
        }
    }
}

/// A checkpoint, and before which of `entries` it goes: as late as no calls are open.
fn place_among(mut loaded: Loaded, entries: &[String]) -> Option<(usize, String)> {
    let mut ahead = loaded.without_facts();
    let mut place = ahead.state.open().is_none().then_some(0);
    for (index, entry) in entries.iter().enumerate() {
        ahead.push(entry).ok()?;
        if ahead.state.open().is_none() {
            place = Some(index + 1);
        }
    }
    let place = place.unwrap_or(entries.len());
    entries[..place].iter().try_for_each(|entry| loaded.push(entry)).ok()?;
    Some((place, Checkpoint::after(&loaded)?))
}

/// Trying costs a read, so the tries grow apart.
fn later_than(bytes: usize) -> usize {
    FEWEST_BYTES.max(bytes + bytes / 2)
}
