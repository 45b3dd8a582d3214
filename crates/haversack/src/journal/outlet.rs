//! Where a run's facts go.

use std::sync::{Arc, Mutex};

use haversack_wire::Result;

use super::cursor::Cursor;
use super::entry::Values;
use super::family::Link;
use crate::machine::{Fact, Tally};
use crate::sync::{lock, out_of_line};

/// What the runs nested in one prompt, tool or hook have cost, as far as no fact of theirs says so.
pub(crate) type Owed = Arc<Mutex<Tally>>;

#[derive(Clone, Default)]
pub(crate) enum Outlet {
    #[default]
    Nowhere,
    Session(Cursor),
    /// Under the call that the run is nested in.
    Child(Link),
    /// The run is nested in a prompt or hook, or has branched. Only its cost is passed on.
    Aside(Owed),
}

impl Outlet {
    pub(crate) fn cursor(&self) -> Option<&Cursor> {
        if let Self::Session(cursor) = self { Some(cursor) } else { None }
    }

    /// Takes facts about the open calls, with the state keys that those wrote.
    pub(crate) fn push(&self, facts: &[Fact], keys: &[String]) -> Result<()> {
        match self {
            Self::Nowhere => {}
            Self::Session(cursor) => cursor.push(facts, keys)?,
            Self::Child(link) => link.push(facts, keys),
            Self::Aside(owed) => facts.iter().for_each(|fact| *lock(owed) += fact.tally()),
        }
        Ok(())
    }

    /// Takes facts with which the conversation moves on, so that its clones stay behind.
    pub(crate) fn advance(
        &mut self,
        facts: &[Fact],
        keys: &[String],
        marks: &Values,
    ) -> Result<()> {
        match self {
            Self::Session(cursor) => return cursor.advance(facts, keys, marks),
            Self::Child(link) => {
                if !facts.is_empty() && !link.advance() {
                    *self = Self::Aside(link.owed());
                }
            }
            Self::Nowhere | Self::Aside(_) => {}
        }
        self.push(facts, keys)
    }

    /// Waits until all that a later process would need is stored.
    pub(crate) async fn flush(&self) -> Result<()> {
        let mut outlet = self;
        let mut is_needed = true;
        while let Self::Child(link) = outlet
            && let Some(nest) = link.nest()
        {
            is_needed &= nest.is_resumable;
            outlet = &nest.outlet;
        }
        match outlet.cursor() {
            Some(cursor) if is_needed => return out_of_line(|| cursor.flush()).await,
            Some(cursor) => cursor.hasten(),
            None => {}
        }
        Ok(())
    }

    /// Whether the facts end up in a stored session.
    pub(crate) fn is_stored(&self) -> bool {
        match self {
            Self::Session(_) => true,
            Self::Child(link) => link.nest().is_some_and(|nest| nest.outlet.is_stored()),
            Self::Nowhere | Self::Aside(_) => false,
        }
    }
}
