//! Brings a step's index up to date with its table.

use std::collections::{HashMap, HashSet};

use haversack_wire::{Error, ErrorKind, Result};
use serde_json::Value as Json;

use super::chunks::chunks;
use super::step::Step;
use super::storage::{Chunk, Stamp};
use super::vector::Unit;
use crate::contexts::column::{Column, exactly};
use crate::contexts::digest::{Digest, stable_json};
use crate::database::{Dialect, Row, Value, is_not_permitted, params};

/// Rows that are read, embedded and committed together.
const PAGE: usize = 256;
const TEXTS_PER_EMBEDDING: usize = 128;

/// How far the indexing of one `SEARCH` step has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexProgress {
    /// The name of the `SEARCH`.
    pub search: String,
    /// The rows in the table when indexing began.
    pub total: u64,
    /// The rows looked at so far.
    pub seen: u64,
    /// The rows that were new or changed, and have been indexed.
    pub indexed: u64,
    /// The rows that have been taken out of the index.
    pub removed: u64,
}

struct SourceRow {
    key: String,
    stamp: Stamp,
    text: String,
}

impl Step {
    pub(in crate::contexts) async fn catch_up(
        &self,
        report: &mut (dyn FnMut(&IndexProgress) + Send),
    ) -> Result<IndexProgress> {
        let counted = self
            .read_unfiltered(&format!("SELECT count(*) FROM {}", self.source.table.sql), &[])
            .await?;
        let total = counted.into_iter().next().map_or(Ok(0), |mut row| row.take(0))?;
        let mut progress =
            IndexProgress { search: self.search.name.clone(), total, ..IndexProgress::default() };
        let mut unseen = self.stamps().await?;
        let (mut after, mut page_ends) = (Vec::new(), HashSet::new());
        loop {
            let page = self.read_unfiltered(&self.page_sql(!after.is_empty()), &after).await?;
            let Some(last) = page.last() else { break };
            after = last.0[..self.key.len()].to_vec();
            // A key that is not UTF-8 is read as another, which may sort before it.
            if !page_ends.insert(after.iter().cloned().map(exactly).collect::<Json>()) {
                let message = format!(
                    "indexing cannot get past a row of `{}`; its key must be valid UTF-8",
                    self.search.table
                );
                return Err(Error::new(ErrorKind::Config, message));
            }
            progress.seen += page.len() as u64;

            let mut rows: Vec<_> =
                page.into_iter().filter_map(|row| self.source_row(row)).collect();
            rows.retain(|row| unseen.remove(&row.key) != Some(row.stamp));
            self.write(&rows).await?;
            progress.indexed += rows.len() as u64;
            report(&progress);
        }
        progress.removed = self.remove(unseen).await?;

        let built =
            "INSERT INTO {prefix}context_indexes (id, source, built_at) VALUES ($1, $2, {now})
                     ON CONFLICT (id) DO UPDATE SET built_at = excluded.built_at";
        let source = format!("{}.{}", self.search.table, self.text.name);
        self.run_alone(built, params![self.index, source]).await?;
        report(&progress);
        Ok(progress)
    }

    pub(in crate::contexts) async fn drop_index(&self) -> Result<()> {
        let unbuilt = "DELETE FROM {prefix}context_indexes WHERE id = $1";
        self.run_alone(unbuilt, params![self.index]).await?;
        self.remove(self.stamps().await?).await.map(drop)
    }

    async fn stamps(&self) -> Result<HashMap<String, Stamp>> {
        let sql = "SELECT DISTINCT row_key, scope, text_digest FROM {prefix}context_chunks WHERE index_id = $1";
        let rows = self.run_alone(sql, params![self.index]).await?;
        let entry = |mut row: Row| {
            Ok((row.take(0)?, Stamp { scope: row.take(1)?, text_digest: row.take(2)? }))
        };
        rows.into_iter().map(entry).collect()
    }

    async fn run_alone(&self, template: &str, values: &[Value]) -> Result<Vec<Row>> {
        let database = &self.database;
        database.timed(database.pool().fetch_all(&database.sql(template), values)).await
    }

    /// A role under row-level security would see no rows, and empty the index. This makes it fail.
    async fn read_unfiltered(&self, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
        let read = async {
            let mut open = self.database.read().await?;
            if self.database.dialect() == Dialect::Postgres {
                open.script("SET LOCAL row_security = off").await?;
            }
            open.fetch_all(sql, values).await.map_err(|error| {
                if !is_not_permitted(&error) {
                    return error;
                }
                let message = format!(
                    "indexing needs a role that can read every row of `{}`: {error}",
                    self.search.table
                );
                Error::new(error.kind(), message).with_source(error)
            })
        };
        self.database.timed(read).await
    }

    /// Selects the key, the text and the constrained columns, in the order of the key.
    fn page_sql(&self, is_after_key: bool) -> String {
        let scope = self.source.conditions.iter().map(|(column, _)| column.as_text(&column.sql()));
        let selected = self.key.iter().map(Column::exact).chain([self.text_sql()]).chain(scope);
        let key: Vec<_> = self.key.iter().map(Column::sql).collect();
        let mut conditions: Vec<_> =
            key.iter().map(|column| format!("{column} IS NOT NULL")).collect();
        let key = key.join(", ");
        if is_after_key {
            let last: Vec<_> =
                self.key.iter().zip(1..).map(|(column, number)| column.parameter(number)).collect();
            conditions.push(format!("({key}) > ({})", last.join(", ")));
        }
        let (selected, conditions) =
            (selected.collect::<Vec<_>>().join(", "), conditions.join(" AND "));
        format!(
            "SELECT {selected} FROM {} WHERE {conditions} ORDER BY {key} LIMIT {PAGE}",
            self.source.table.sql
        )
    }

    /// `None` if no search could return the row.
    fn source_row(&self, row: Row) -> Option<SourceRow> {
        let mut values = row.0.into_iter();
        let key = stable_json(&values.by_ref().take(self.key.len()).map(exactly).collect());
        let Some(Value::Text(text)) = values.next() else { return None };
        let stamp = Stamp { scope: self.scope(values)?, text_digest: Digest::of([&text]).number() };
        (!text.trim().is_empty()).then_some(SourceRow { key, stamp, text })
    }

    async fn write(&self, rows: &[SourceRow]) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut pieces = Vec::new();
        for SourceRow { key, stamp, text } in rows {
            for range in chunks(text, self.indexing.chunk_bytes) {
                pieces.push(Chunk {
                    row_key: key,
                    stamp: *stamp,
                    text: &text[range.clone()],
                    range,
                });
            }
        }
        let vectors = self.embed(&pieces).await?;
        let row_keys: Vec<_> = rows.iter().map(|row| row.key.as_str()).collect();
        self.database.timed(self.replace(&row_keys, &pieces, &vectors)).await
    }

    async fn embed(&self, chunks: &[Chunk<'_>]) -> Result<Vec<Unit>> {
        let Some(embedder) = &self.indexing.embedder else { return Ok(Vec::new()) };
        let texts: Vec<_> = chunks.iter().map(|chunk| chunk.text).collect();
        let mut all = Vec::new();
        for texts in texts.chunks(TEXTS_PER_EMBEDDING) {
            let vectors = embedder.embed(texts).await?;
            if vectors.len() != texts.len() {
                let message = format!(
                    "the embedder gave {} vectors for {} texts",
                    vectors.len(),
                    texts.len()
                );
                return Err(Error::new(ErrorKind::Config, message));
            }
            all.extend(vectors);
        }
        all.into_iter().map(Unit::new).collect()
    }

    async fn remove(&self, rows: HashMap<String, Stamp>) -> Result<u64> {
        let row_keys: Vec<_> = rows.keys().map(String::as_str).collect();
        for row_keys in row_keys.chunks(PAGE) {
            self.database.timed(self.replace(row_keys, &[], &[])).await?;
        }
        Ok(row_keys.len() as u64)
    }
}
