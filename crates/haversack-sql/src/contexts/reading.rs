//! The result of reading a context.

use std::fmt;

use haversack_wire::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::typed;

/// A chunk of text that a `SEARCH` step found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hit {
    /// The chunk, as the row holds it now.
    pub text: String,
    /// The fused score, above 0 and at most 1: a chunk gets `1 / (1 + rank)` by keyword and again by
    /// meaning, from rank 1. It reflects rank, not how good the match is, and with an embedder the
    /// nearest chunks are returned however far they are.
    pub score: f64,
    /// The output slots that name this step, such as `title AS kb.title`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub slots: Map<String, Json>,
}

/// The slots, rows and hits of a context by name: the read model of one that is loaded at run time.
#[derive(Clone, Debug, PartialEq)]
pub struct Fields {
    pub(super) slots: Map<String, Json>,
    pub(super) rows: Vec<RowSet>,
    pub(super) searches: Vec<(String, Vec<Hit>)>,
}

/// What one `ROWS` clause read.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct RowSet {
    pub(super) name: String,
    pub(super) rows: Vec<Map<String, Json>>,
    pub(super) is_cut_short: bool,
}

impl Fields {
    /// A slot of the `ROOT` row, as any type that its value deserializes to.
    ///
    /// `bool`, `Uuid`, chrono's dates and JSON are read as sqlx stores them in SQLite. A number
    /// that 64 bits cannot hold is a string of all its digits, and any number can be read as one.
    pub fn slot<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.slots.get(name).ok_or_else(|| undeclared("slot", name))?;
        typed::slot(value).map_err(|error| misfit::<T>(&format!("slot `{name}`"), value, &error))
    }

    /// The rows of a `ROWS` clause, each as a struct with a field for each of its slots, or as JSON.
    pub fn rows<T: DeserializeOwned>(&self, name: &str) -> Result<Vec<T>> {
        let set = self.rows.iter().find(|set| set.name == name);
        let typed = |row| {
            typed::row(row).map_err(|(slot, error)| {
                misfit::<T>(&format!("a row of `{name}`, read up to `{slot}`,"), &row[slot], &error)
            })
        };
        set.ok_or_else(|| undeclared("ROWS", name))?.rows.iter().map(typed).collect()
    }

    /// The hits of a `SEARCH` step, best first.
    pub fn hits(&self, search: &str) -> Result<&[Hit]> {
        let found = self.searches.iter().find(|(name, _)| name == search);
        found.map(|(_, hits)| hits.as_slice()).ok_or_else(|| undeclared("SEARCH step", search))
    }
}

fn misfit<T>(what: &str, value: &Json, error: &serde_json::Error) -> Error {
    let advice = if value.is_null() { "use an `Option`" } else { "change the type, or the column" };
    let wanted = std::any::type_name::<T>();
    Error::new(ErrorKind::Config, format!("{what} does not fit `{wanted}` ({error}); {advice}"))
}

fn undeclared(what: &str, name: &str) -> Error {
    Error::new(ErrorKind::NotFound, format!("the context declares no {what} `{name}`"))
}

/// What one read gave. It prints as the JSON that a tool would return, ready for a prompt.
#[derive(Clone, Debug)]
pub struct Reading<T = Fields> {
    pub(super) value: Option<T>,
    pub(super) outcome: Outcome,
}

#[derive(Clone, Debug)]
pub(super) struct Outcome {
    pub(super) fields: Option<Fields>,
    pub(super) evidence_id: Option<String>,
    pub(super) is_keyword_only: bool,
}

impl<T> Reading<T> {
    /// The slots and hits, or `None` if there is no such row for these bindings.
    pub fn found(&self) -> Option<&T> {
        self.value.as_ref()
    }

    /// Like [`Self::found`], by value.
    pub fn into_found(self) -> Option<T> {
        self.value
    }

    /// The id of the evidence bundle, with `EVIDENCE ON`. A miss has one too.
    pub fn evidence_id(&self) -> Option<&str> {
        self.outcome.evidence_id.as_deref()
    }

    /// The names of the `ROWS` that have more rows than their `TOP`. A model is told the same.
    pub fn cut_short(&self) -> Vec<&str> {
        self.outcome.cut_short()
    }

    /// Whether the context searches by keyword alone, because it has no embedder.
    pub fn is_keyword_only(&self) -> bool {
        self.outcome.is_keyword_only
    }

    /// What a model is shown.
    pub fn to_json(&self) -> Json {
        self.outcome.to_json()
    }
}

impl Outcome {
    fn cut_short(&self) -> Vec<&str> {
        let sets = self.fields.iter().flat_map(|fields| &fields.rows);
        sets.filter(|set| set.is_cut_short).map(|set| set.name.as_str()).collect()
    }

    pub(super) fn to_json(&self) -> Json {
        let mut shown = json!({ "found": self.fields.is_some() });
        if let Some(Fields { slots, rows, searches }) = &self.fields {
            if !slots.is_empty() {
                shown["slots"] = slots.clone().into();
            }
            for set in rows {
                shown["rows"][&set.name] = json!(set.rows);
            }
            if let names @ [_, ..] = &*self.cut_short() {
                shown["more_rows_exist_in"] = json!(names);
            }
            for (step, hits) in searches {
                shown["searches"][step] = json!(hits);
            }
            if self.is_keyword_only {
                shown["note"] = "Searched by keyword only: text that says the same in other words is not found.".into();
            }
        }
        if let Some(id) = &self.evidence_id {
            shown["evidence_id"] = id.as_str().into();
        }
        shown
    }
}

impl<T> fmt::Display for Reading<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.to_json().fmt(f)
    }
}
