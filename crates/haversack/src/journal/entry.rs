//! The stored form of a session's journal. Every later release must read what is written here.

use haversack_wire::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};

use super::{format_1, json};
use crate::machine::{Fact, RunState};
use crate::store::Journal;

pub(super) const FORMAT_VERSION: u32 = 2;

/// State keys, each with its JSON or `None` for no value.
pub(crate) type Values = Vec<(String, Option<String>)>;

/// One line of the journal.
pub(crate) enum Entry {
    /// A line of format 1 may hold more than one.
    Facts(Vec<Fact>),
    /// What the state keys that its commit wrote had been before, for a rewind.
    Undo(Values),
    /// It says nothing that the lines before it do not.
    Checkpoint,
}

#[derive(Serialize)]
struct Written<'a> {
    version: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    fact: Option<&'a Fact>,
    #[serde(skip_serializing_if = "Option::is_none")]
    undo: Option<&'a Values>,
}

#[derive(Deserialize)]
struct Read {
    version: u32,
    fact: Option<Fact>,
    undo: Option<Values>,
    entry: Option<format_1::Entry>,
}

#[derive(Deserialize)]
struct Version {
    version: u32,
}

pub(crate) fn fact_entry(fact: &Fact) -> String {
    json::to_string(&Written { version: FORMAT_VERSION, fact: Some(fact), undo: None })
}

pub(crate) fn undo_entry(before: &Values) -> String {
    json::to_string(&Written { version: FORMAT_VERSION, fact: None, undo: Some(before) })
}

impl Entry {
    /// Reads the line at `place`, before which the run stood at `state`.
    pub(crate) fn read(json: &str, place: usize, state: &RunState) -> Result<Self> {
        if Journal::checkpoint_line(json).is_some() {
            return Ok(Self::Checkpoint);
        }
        let why = match json::from_str(json) {
            Ok(Read { version: FORMAT_VERSION, fact: Some(fact), .. }) => {
                return Ok(Self::Facts(vec![fact]));
            }
            Ok(Read { version: FORMAT_VERSION, undo: Some(before), .. }) => {
                return Ok(Self::Undo(before));
            }
            Ok(Read { version: 1, entry: Some(entry), .. }) => {
                return Ok(Self::Facts(entry.into_facts(place, state)));
            }
            read => match serde_json::from_str(json) {
                Ok(Version { version, .. }) if version > FORMAT_VERSION => format!(
                    "it is in format {version}, and this haversack reads up to format \
                     {FORMAT_VERSION}; upgrade haversack"
                ),
                _ => read.map_or_else(|error| error.to_string(), |_| "an entry is empty".into()),
            },
        };
        Err(Error::new(ErrorKind::Store, format!("cannot read the session's journal: {why}")))
    }
}
