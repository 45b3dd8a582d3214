//! Folding a stored journal, from its beginning or from a checkpoint.

use std::collections::BTreeMap;
use std::sync::Arc;

use haversack_wire::Result;

use super::checkpoint::Checkpoint;
use super::entry::{Entry, Values};
use crate::machine::{Fact, RunState};
use crate::store::{Journal, SessionId, Store};

/// Some lines of a journal, and the state that they come to.
#[derive(Default)]
pub(crate) struct Loaded {
    pub(crate) state: RunState,
    /// The first stands for all that was not read, if anything was not.
    pub(crate) facts: Vec<Fact>,
    /// The line that each fact is on.
    pub(super) lines: Vec<usize>,
    pub(super) undos: Vec<(usize, Values)>,
    /// What the checkpoint knew of the results before it.
    pub(super) earlier_results: BTreeMap<String, usize>,
    pub(crate) first_line: usize,
    /// The line after the last.
    pub(crate) end: usize,
    pub(super) bytes: usize,
    pub(crate) revision: u64,
    /// The writer that has the session.
    pub(crate) writer: Option<String>,
}

impl Loaded {
    /// Folds a whole journal.
    pub(crate) fn fold(entries: &[String]) -> Result<Self> {
        Self::default().and(entries)
    }

    /// Where the session stands now.
    pub(crate) async fn newest(store: &dyn Store, session: &SessionId) -> Result<Self> {
        Self::read(store, session, usize::MAX, usize::MAX).await
    }

    /// At least the lines from `from`, up to but without `to`.
    pub(crate) async fn read(
        store: &dyn Store,
        session: &SessionId,
        from: usize,
        to: usize,
    ) -> Result<Self> {
        let mut journal = store.load_part(session, from, to).await?;
        Self::start_of(&mut journal, store, session, to).await?.and(&journal.entries)
    }

    /// The lines before `to`, from as far back as it takes to have `enough`.
    pub(crate) async fn back_until(
        store: &dyn Store,
        session: &SessionId,
        to: usize,
        enough: impl Fn(&Self) -> bool,
    ) -> Result<Self> {
        let mut from = to.saturating_sub(1);
        loop {
            let loaded = Self::read(store, session, from, to).await?;
            if loaded.first_line == 0 || enough(&loaded) {
                return Ok(loaded);
            }
            // Twice as much each time, so that no line is read often.
            from = loaded.first_line.saturating_sub((loaded.end - loaded.first_line).max(1));
        }
    }

    /// What the entries of `journal` follow. If it begins with a checkpoint that cannot be read, it
    /// is loaded anew from its beginning up to `to`.
    pub(crate) async fn start_of(
        journal: &mut Journal,
        store: &dyn Store,
        session: &SessionId,
        to: usize,
    ) -> Result<Self> {
        let mut start = Self::default();
        if journal.first_line > 0 {
            match journal.entries.first().and_then(|json| serde_json::from_str(json).ok()) {
                Some(Checkpoint { results, state, .. }) => {
                    start.facts.push(Fact::Restored(Arc::new(state.clone())));
                    start.lines.push(journal.first_line);
                    start.earlier_results = results;
                    start.state = state;
                }
                None => *journal = store.load_part(session, 0, to).await?,
            }
        }
        start.first_line = journal.first_line;
        start.end = journal.first_line;
        start.revision = journal.revision;
        start.writer.clone_from(&journal.writer);
        Ok(start)
    }

    pub(super) fn and(mut self, entries: &[String]) -> Result<Self> {
        entries.iter().try_for_each(|json| self.push(json)).map(|()| self)
    }

    pub(super) fn push(&mut self, json: &str) -> Result<()> {
        match Entry::read(json, self.end, &self.state)? {
            Entry::Checkpoint => {}
            Entry::Undo(before) => self.undos.push((self.end, before)),
            Entry::Facts(facts) => {
                for fact in facts {
                    self.state.apply(&fact);
                    self.facts.push(fact);
                    self.lines.push(self.end);
                }
            }
        }
        self.end += 1;
        self.bytes += json.len();
        Ok(())
    }

    /// Enough of it to fold more lines.
    pub(super) fn without_facts(&self) -> Self {
        Self { state: self.state.clone(), end: self.end, ..Self::default() }
    }

    pub(crate) fn is_held(&self) -> bool {
        self.writer.is_some()
    }

    pub(crate) fn line_of(&self, fact: usize) -> usize {
        self.lines[fact]
    }
}
