//! What a read saw, kept for whoever must later explain an answer.

use std::ops::Range;
use std::time::SystemTime;

use haversack_wire::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::record::{Guard, storable_id};
use super::time;
use super::trusted::Trusted;
use crate::database::{Database, Migrations, params};

pub(super) const MIGRATIONS: Migrations<'static> = Migrations {
    component: "context evidence",
    oldest_reader: 1,
    steps: &["CREATE TABLE {prefix}context_evidence (
        id TEXT PRIMARY KEY, context TEXT NOT NULL, seal TEXT NOT NULL, created_at BIGINT NOT NULL, body TEXT NOT NULL
    )"],
};

/// The record of one read. It holds no hidden value.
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
    /// The `ROOT` row as it was read. Empty after a miss.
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
    pub(super) async fn store(
        &self,
        database: &Database,
        guard: &Guard,
        trusted: &Trusted,
    ) -> Result<()> {
        let sql = "INSERT INTO {prefix}context_evidence (id, context, seal, created_at, body) VALUES ($1, $2, $3, $4, $5)";
        let values = params![
            &self.id,
            &self.context,
            guard.seal(trusted)?,
            time::millis(self.created),
            guard.encode(self)?
        ];
        database.pool().execute(&database.sql(sql), values).await.map(drop)
    }

    pub(super) async fn load(
        database: &Database,
        guard: &Guard,
        trusted: &Trusted,
        id: &str,
    ) -> Result<Option<Self>> {
        let sql = database.sql("SELECT seal, body FROM {prefix}context_evidence WHERE id = $1");
        let Some(mut row) = database.pool().fetch_optional(&sql, params![storable_id(id)]).await?
        else {
            return Ok(None);
        };
        guard.open(trusted, &row.take::<String>(0)?, &row.take::<String>(1)?)
    }
}
