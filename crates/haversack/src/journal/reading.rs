//! Folding a stored journal.

use haversack_wire::{History, Result};

use super::entry::{Entry, Values};
use crate::machine::{Fact, RunState};
use crate::store::{SessionId, Sessions};

/// A journal, and the state that it comes to.
#[derive(Default)]
pub(crate) struct Loaded {
    pub(crate) state: RunState,
    pub(crate) facts: Vec<Fact>,
    /// The line that each fact is on.
    pub(super) lines: Vec<usize>,
    pub(super) undos: Vec<(usize, Values)>,
}

impl Loaded {
    pub(crate) fn fold(entries: &[String]) -> Result<Self> {
        let mut loaded = Self::default();
        for (line, json) in entries.iter().enumerate() {
            match Entry::read(json, line, &loaded.state)? {
                Entry::Undo(before) => loaded.undos.push((line, before)),
                Entry::Facts(facts) => {
                    for fact in facts {
                        loaded.state.apply(&fact);
                        loaded.facts.push(fact);
                        loaded.lines.push(line);
                    }
                }
            }
        }
        Ok(loaded)
    }
}

impl Sessions {
    /// The messages of a session; none if it does not exist. The last may be a reply whose calls
    /// are still open.
    ///
    /// # Errors
    /// If the store fails, or the session was written by a newer haversack.
    pub async fn history(&self, session: &SessionId) -> Result<History> {
        Ok(Loaded::fold(&self.store().load(session).await?.entries)?.state.messages())
    }
}
