//! What a read saw, kept for whoever must later explain an answer.

use std::ops::Range;
use std::time::SystemTime;

use haversack_wire::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::engine::Engine;
use super::record::{Access, SEALED, Sealed, storable_id};
use super::time;
use super::trusted::Trusted;
use crate::database::{Migrations, params};

pub(super) const MIGRATIONS: Migrations<'static> = Migrations {
    component: "context evidence",
    oldest_reader: 1,
    steps: &[
        "CREATE TABLE {prefix}context_evidence (
        id TEXT PRIMARY KEY, context TEXT NOT NULL, seal TEXT NOT NULL, created_at BIGINT NOT NULL, body TEXT NOT NULL
    )",
        "ALTER TABLE {prefix}context_evidence ADD COLUMN session {json};
         CREATE INDEX {prefix}context_evidence_age ON {prefix}context_evidence (created_at)",
    ],
};

/// The record of one read: a copy, which outlives its rows. It shows no hidden value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Evidence {
    /// The id that the read's result carried.
    pub id: String,
    /// The context's name.
    pub context: String,
    /// The context's version.
    pub version: u32,
    /// The digest of the context's meaning.
    pub digest: String,
    /// The tool call that the read served, if any.
    pub call_id: Option<String>,
    /// The caller's arguments.
    pub arguments: Map<String, Json>,
    /// The key that `LOOKUP` asked for, unless it is hidden.
    pub lookup: Map<String, Json>,
    /// The `ROOT` row as it was read, then those of each `ROWS`. Empty after a miss.
    pub rows: Vec<SourceRow>,
    /// The hits of each step in turn, best first.
    pub hits: Vec<SourceHit>,
    /// When the read happened.
    #[serde(rename = "created_ms", with = "time")]
    pub created: SystemTime,
}

/// A row in a bundle of [`Evidence`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceRow {
    /// The name of the `ROWS` that read it, or `None` for the `ROOT` row.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The row's table.
    pub table: String,
    /// The values of its slots.
    pub slots: Map<String, Json>,
}

/// A search hit in a bundle of [`Evidence`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceHit {
    /// The name of the `SEARCH` that found it.
    pub search: String,
    /// The row's table.
    pub table: String,
    /// The row's primary key, without its hidden columns.
    pub key: Map<String, Json>,
    /// Where the chunk stands in the column, in bytes of UTF-8.
    pub range: Range<usize>,
    /// The chunk.
    pub text: String,
    /// The values of the step's slots.
    pub slots: Map<String, Json>,
    /// The fused score, by which hits are ordered.
    pub score: f64,
    /// Its score by keyword, if that ranking nominated it.
    pub keyword_score: Option<f64>,
    /// Its cosine similarity to the query, if that ranking nominated it.
    pub similarity: Option<f64>,
}

impl Evidence {
    pub(super) async fn store(&self, engine: &Engine, trusted: &Trusted) -> Result<()> {
        let sql =
            "INSERT INTO {prefix}context_evidence (id, context, seal, session, created_at, body)
                   VALUES ($1, $2, $3, CAST($4 AS {json}), $5, $6)";
        let Sealed { seal, session, body } = engine.guard.close(trusted, self)?;
        let values =
            params![&self.id, &self.context, seal, session, time::millis(self.created), body];
        let mut open = engine.begin_writing(trusted).await?;
        open.execute(&engine.database.sql(sql), values).await?;
        open.commit().await
    }

    pub(super) async fn load(engine: &Engine, access: &Access, id: &str) -> Result<Option<Self>> {
        let sql = format!("SELECT {SEALED} FROM {{prefix}}context_evidence WHERE id = $1");
        let mut open = engine.begin(access.trusted()).await?;
        let row = open.fetch_optional(&engine.database.sql(&sql), params![storable_id(id)]).await?;
        let opened = row.map_or(Ok(None), |mut row| engine.guard.open(access, &mut row))?;
        Ok(opened.map(|(evidence, _)| evidence))
    }
}
