//! Brings a step's index up to date with its table.

use std::collections::{HashMap, HashSet};

use haversack_wire::{Error, ErrorKind, Result};

use super::chunks::chunks;
use super::entry::{Entry, row_key};
use super::erasure::{drop_index, drop_ownerless};
use super::step::Step;
use super::storage::Chunk;
use super::vector::Unit;
use crate::contexts::column::Column;
use crate::contexts::source::{Audience, comma_separated};
use crate::contexts::table::names;
use crate::contexts::unfiltered;
use crate::database::{Row, Value, params};

/// Rows that are read, embedded and committed together.
const PAGE: usize = 256;
const TEXTS_PER_EMBEDDING: usize = 128;

/// How far the indexing of one `SEARCH` step has come.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct IndexProgress {
    /// The name of the `SEARCH`.
    pub search: String,
    /// The rows to search when indexing began.
    pub total: u64,
    /// The rows looked at so far.
    pub seen: u64,
    /// The rows that were new or changed, and have been indexed.
    pub indexed: u64,
    /// The rows that have been taken out of the index.
    pub removed: u64,
}

impl Step {
    pub(in crate::contexts) async fn catch_up(
        &self,
        report: &mut (dyn FnMut(&IndexProgress) + Send),
    ) -> Result<IndexProgress> {
        let mut progress = IndexProgress {
            search: self.search.source.alias.clone(),
            total: self.count().await?,
            ..IndexProgress::default()
        };
        let mut unseen = self.stamps().await?;
        let mut after = Vec::new();
        let mut page_ends = HashSet::new();
        loop {
            let page = self.page(&after).await?;
            let Some(last) = page.last() else { break };
            after = last.0[..self.key.len()].to_vec();
            // A key that is not UTF-8 is read as another, which may sort before it.
            if !page_ends.insert(row_key(&after)) {
                let message = format!(
                    "indexing cannot get past a row of `{}`; its key must be valid UTF-8",
                    self.search.source.table
                );
                return Err(Error::new(ErrorKind::Config, message));
            }
            progress.seen += page.len() as u64;

            let mut entries = self.entries(page);
            entries.retain(|entry| unseen.remove(&entry.key) != Some(entry.stamp));
            self.write(&entries).await?;
            progress.indexed +=
                entries.iter().map(|entry| entry.passages.len() as u64).sum::<u64>();
            report(&progress);
        }
        self.remove(&unseen.keys().map(String::as_str).collect::<Vec<_>>()).await?;
        progress.removed = unseen.len() as u64;

        let database = &self.database;
        let built = database.sql(
            "INSERT INTO {prefix}context_indexes (id, source, built_at) VALUES ($1, $2, {now})
             ON CONFLICT (id) DO UPDATE SET built_at = excluded.built_at",
        );
        let source = format!("{}.{}", self.search.source.table, self.text.name);
        database.timed(database.pool().execute(&built, params![self.index, source])).await?;
        drop_ownerless(database).await?;
        report(&progress);
        Ok(progress)
    }

    pub(in crate::contexts) async fn drop_index(&self) -> Result<()> {
        drop_index(&self.database, self.index).await.map(drop)
    }

    /// Counts the rows, and fails if one that a search should find has no key.
    async fn count(&self) -> Result<u64> {
        let lacks_key = self.key.iter().map(|column| format!("{} IS NULL", column.sql()));
        let needed = self.source.owners().map(|(column, _)| column).chain([&self.text]);
        let needed = needed.map(|column| format!(" AND {} IS NOT NULL", column.sql()));
        let is_lost = format!(
            "({}){}",
            lacks_key.collect::<Vec<_>>().join(" OR "),
            needed.collect::<String>()
        );
        let clauses = self.source.clauses(Audience::Everyone)?;
        let sql = clauses.select([format!("count(*), count(CASE WHEN {is_lost} THEN 1 END)")]);
        let counts = unfiltered::fetch(&self.database, &sql, &clauses.values).await?.pop();
        let Some(mut counts) = counts else { return Ok(0) };
        if let lost @ 1.. = counts.take::<u64>(1)? {
            let message = format!(
                "{lost} rows of `{}` have NULL in their key ({}), and could never be found; give \
                 them one, or leave them out with a FILTER that says IS NOT NULL",
                self.search.source.table,
                names(&self.key)
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        counts.take(0)
    }

    async fn stamps(&self) -> Result<HashMap<String, i64>> {
        let sql = "SELECT DISTINCT row_key, stamp FROM {prefix}context_chunks WHERE index_id = $1";
        let sql = self.database.sql(sql);
        let rows = unfiltered::fetch(&self.database, &sql, params![self.index]).await?;
        rows.into_iter().map(|mut row| Ok((row.take(0)?, row.take(1)?))).collect()
    }

    /// The next rows in the order of the key, up to the last that has the last one's key.
    async fn page(&self, after: &[Value]) -> Result<Vec<Row>> {
        let narrow = |first: usize| {
            let key = comma_separated(self.key.iter().map(Column::sql));
            let mut conditions: Vec<_> =
                self.key.iter().map(|column| format!("{} IS NOT NULL", column.sql())).collect();
            if !after.is_empty() {
                let last = self.key.iter().zip(first..).map(|(column, n)| column.parameter(n));
                conditions.push(format!("({key}) > ({})", comma_separated(last)));
            }
            format!("{} ORDER BY {key} LIMIT {PAGE}", conditions.join(" AND "))
        };
        let mut page = self.read_rows(narrow, after).await?;
        if page.len() == PAGE && !self.source.table().is_unique_by(&Vec::from_iter(&self.key)) {
            let last = page[PAGE - 1].0[..self.key.len()].to_vec();
            let sharing = self.rows_with_key(&last).await?;
            page.retain(|row| {
                !sharing.iter().any(|other| other.0[..last.len()] == row.0[..last.len()])
            });
            page.extend(sharing);
        }
        Ok(page)
    }

    pub(super) async fn write(&self, entries: &[Entry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut pieces = Vec::new();
        for entry in entries {
            for passage in &entry.passages {
                let ranges = chunks(&passage.text, self.indexing.chunk_bytes);
                pieces.extend(ranges.into_iter().map(|range| Chunk { entry, passage, range }));
            }
        }
        let vectors = self.embed(&pieces).await?;
        let row_keys: Vec<_> = entries.iter().map(|entry| entry.key.as_str()).collect();
        self.database.timed(self.replace(&row_keys, &pieces, &vectors)).await
    }

    async fn embed(&self, chunks: &[Chunk<'_>]) -> Result<Vec<Unit>> {
        let Some(embedder) = &self.indexing.embedder else { return Ok(Vec::new()) };
        let texts: Vec<_> = chunks.iter().map(Chunk::text).collect();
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

    pub(super) async fn remove(&self, row_keys: &[&str]) -> Result<()> {
        for row_keys in row_keys.chunks(PAGE) {
            self.database.timed(self.replace(row_keys, &[], &[])).await?;
        }
        Ok(())
    }
}
