//! A proposal, and its row in the database.

use std::fmt;
use std::time::SystemTime;

use haversack_wire::{Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use crate::contexts::record::{Access, Guard, SEALED};
use crate::contexts::time;
use crate::contexts::trusted::Trusted;
use crate::database::{Migrations, Row};

pub(in crate::contexts) const MIGRATIONS: Migrations<'static> = Migrations {
    component: "context proposals",
    oldest_reader: 1,
    steps: &["
        CREATE TABLE {prefix}context_proposals (
            number {serial}, id TEXT NOT NULL UNIQUE, context TEXT NOT NULL, capability TEXT NOT NULL,
            seal TEXT NOT NULL, status TEXT NOT NULL, reviewer {bytes}, created_at BIGINT NOT NULL,
            decided_at BIGINT, applied_at BIGINT, row_digest TEXT NOT NULL, body TEXT NOT NULL
        );
        CREATE INDEX {prefix}context_proposals_queue ON {prefix}context_proposals (seal, capability, status, number)",
        "ALTER TABLE {prefix}context_proposals ADD COLUMN session {json};
         CREATE INDEX {prefix}context_proposals_review
             ON {prefix}context_proposals (context, capability, status, number)"],
};

/// The start of a statement whose rows [`Stored::open`] reads.
pub(super) fn select() -> String {
    format!(
        "SELECT {SEALED}, status, reviewer, decided_at, applied_at, row_digest \
         FROM {{prefix}}context_proposals"
    )
}

/// Where a [`Proposal`] stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ProposalStatus {
    /// It waits for the application's decision.
    Pending,
    /// It may be applied.
    Approved,
    /// It will not be applied.
    Rejected,
    /// The row has been changed.
    Applied,
    /// The row had changed or gone when it was to be applied. It never will be.
    Stale,
}

impl fmt::Display for ProposalStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// One column of a [`Proposal`].
///
/// A reviewer sees the new value as the column will store it, rounded or parsed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Change {
    /// The column.
    pub column: String,
    /// Its value when the proposal was made.
    pub before: Json,
    /// What will be written: the value that was asked for, as the column converts it.
    pub after: Json,
}

/// A change to a `ROOT` row that a caller has asked for. It shows no hidden value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Proposal {
    /// The id that the caller was given.
    pub id: String,
    /// The name of the capability that made it.
    pub capability: String,
    /// The context's name.
    pub context: String,
    /// The context's version.
    pub version: u32,
    /// The digest of the context's meaning.
    pub digest: String,
    /// The row's `LOOKUP` columns and their values, but for those that are hidden.
    pub lookup: Map<String, Json>,
    /// What would change.
    pub changes: Vec<Change>,
    /// The evidence of the read that it rests on.
    pub evidence_id: String,
    /// Where it stands.
    pub status: ProposalStatus,
    /// Who approved or rejected it last.
    pub reviewer: Option<String>,
    /// When it was made.
    #[serde(rename = "created_ms", with = "time")]
    pub created: SystemTime,
    /// When it was last approved or rejected.
    #[serde(rename = "decided_ms", with = "time::optional")]
    pub decided: Option<SystemTime>,
    /// When it was written to its row.
    #[serde(rename = "applied_ms", with = "time::optional")]
    pub applied: Option<SystemTime>,
}

/// What a proposal's record holds. The first release stored only the proposal.
#[derive(Serialize, Deserialize)]
pub(super) struct Body {
    #[serde(flatten)]
    pub(super) proposal: Proposal,
    /// Each value before its column converted it.
    #[serde(default)]
    pub(super) asked: Map<String, Json>,
    /// The columns that the proposing role could read; `None` stands for all.
    pub(super) watched: Option<Vec<String>>,
}

pub(super) struct Stored {
    pub(super) body: Body,
    /// Of the watched columns of the row, when the proposal was made.
    pub(super) row_digest: String,
    /// The `SESSION` values that opened it.
    pub(super) trusted: Trusted,
}

impl Stored {
    pub(super) fn open(mut row: Row, guard: &Guard, access: &Access) -> Result<Option<Self>> {
        let Some((mut body, trusted)) = guard.open::<Body>(access, &mut row)? else {
            return Ok(None);
        };
        // The body is as it was first stored. What changes has columns.
        let proposal = &mut body.proposal;
        proposal.status =
            serde_json::from_value(row.take::<String>(3)?.into()).map_err(|error| {
                Error::new(ErrorKind::Store, format!("a proposal's status is unreadable: {error}"))
            })?;
        proposal.reviewer = row.take(4)?;
        proposal.decided = row.take::<Option<i64>>(5)?.map(time::from_millis);
        proposal.applied = row.take::<Option<i64>>(6)?.map(time::from_millis);
        Ok(Some(Self { body, row_digest: row.take(7)?, trusted }))
    }
}
