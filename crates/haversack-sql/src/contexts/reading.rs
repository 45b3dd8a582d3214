//! The result of reading a context.

use std::fmt;

use haversack_wire::{Error, ErrorKind, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

/// A chunk of text that a `SEARCH` step found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hit {
    /// The chunk, as the row holds it now.
    pub text: String,
    /// The fused score, above 0 and at most 1. It reflects rank, not how good the match is.
    pub score: f64,
    /// The output slots that name this step, such as `title AS kb.title`.
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub slots: Map<String, Json>,
}

/// The slots and hits of a context by name: the read model of one that is loaded at run time.
#[derive(Clone, Debug, PartialEq)]
pub struct Fields {
    pub(super) slots: Map<String, Json>,
    pub(super) searches: Vec<(String, Vec<Hit>)>,
}

impl Fields {
    /// A slot of the `ROOT` row, as any type that its value deserializes to.
    pub fn slot<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        let value = self.slots.get(name).ok_or_else(|| undeclared("slot", name))?;
        T::deserialize(value).map_err(|error| {
            let advice =
                if value.is_null() { "use an `Option`" } else { "change the type, or the column" };
            let message = format!(
                "slot `{name}` does not fit `{}` ({error}); {advice}",
                std::any::type_name::<T>()
            );
            Error::new(ErrorKind::Config, message)
        })
    }

    /// The hits of a `SEARCH` step, best first.
    pub fn hits(&self, search: &str) -> Result<&[Hit]> {
        let found = self.searches.iter().find(|(name, _)| name == search);
        found.map(|(_, hits)| hits.as_slice()).ok_or_else(|| undeclared("SEARCH step", search))
    }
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
    pub(super) fn to_json(&self) -> Json {
        let mut shown = json!({ "found": self.fields.is_some() });
        if let Some(Fields { slots, searches }) = &self.fields {
            if !slots.is_empty() {
                shown["slots"] = slots.clone().into();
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
