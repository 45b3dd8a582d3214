//! The index's tables. They hold digests of words, vectors and offsets, and no text to serve.

use std::ops::Range;

use haversack_wire::{Error, ErrorKind, Result};

use super::entry::{Entry, Passage};
use super::step::{Indexing, Step};
use super::vector::Unit;
use super::{keyword, vector};
use crate::contexts::unfiltered;
use crate::database::{Database, Dialect, Migrations, Transaction, Value, params};

pub(super) const MIGRATIONS: Migrations<'static> = Migrations {
    component: "context chunks",
    oldest_reader: 1,
    steps: &["
        CREATE TABLE {prefix}context_indexes (id BIGINT PRIMARY KEY, source TEXT NOT NULL, built_at BIGINT NOT NULL);
        CREATE TABLE {prefix}context_chunks (
            id BIGINT PRIMARY KEY, index_id BIGINT NOT NULL, scope BIGINT NOT NULL, row_key TEXT NOT NULL,
            text_digest BIGINT NOT NULL, start_byte BIGINT NOT NULL, end_byte BIGINT NOT NULL
        );
        CREATE INDEX {prefix}context_chunks_row ON {prefix}context_chunks (index_id, row_key);
        CREATE INDEX {prefix}context_chunks_scope ON {prefix}context_chunks (scope)", "
        ALTER TABLE {prefix}context_chunks ADD COLUMN session {json};
        ALTER TABLE {prefix}context_chunks ADD COLUMN stamp BIGINT"],
};

/// Keeps a statement well under both databases' limits on parameters.
const ROWS_PER_STATEMENT: usize = 128;

pub(in crate::contexts) async fn create_tables(
    database: &Database,
    indexing: &Indexing,
) -> Result<()> {
    let dialect = database.dialect();
    if indexing.embedder.is_some() {
        if dialect == Dialect::Postgres && !database.has_pgvector().await? {
            let message = "an embedder needs pgvector on the search path; run `CREATE EXTENSION vector` in this \
                           database, or leave the embedder out to search by keyword";
            return Err(Error::new(ErrorKind::Config, message));
        }
        database.migrate(&vector::migrations(dialect)).await?;
    }
    database.migrate(&MIGRATIONS).await?;
    database.migrate(&keyword::migrations(dialect)).await
}

pub(super) struct Chunk<'a> {
    pub(super) entry: &'a Entry,
    pub(super) passage: &'a Passage,
    pub(super) range: Range<usize>,
}

impl Chunk<'_> {
    pub(super) fn text(&self) -> &str {
        &self.passage.text[self.range.clone()]
    }
}

impl Step {
    /// Replaces whatever the index has for `row_keys` with `chunks`, all at once.
    pub(super) async fn replace(
        &self,
        row_keys: &[&str],
        chunks: &[Chunk<'_>],
        vectors: &[Unit],
    ) -> Result<()> {
        let database = &self.database;
        let dialect = database.dialect();
        // Worked out before the lock is taken.
        let terms = |chunk: &Chunk<'_>| keyword::document(chunk.passage.scope, chunk.text());
        let documents: Vec<_> = chunks.iter().map(terms).collect();

        let mut open = lock_chunks(database).await?;
        for row_keys in row_keys.chunks(ROWS_PER_STATEMENT) {
            let condition = format!("index_id = ? AND row_key IN ({})", places(row_keys.len()));
            let keys = row_keys.iter().map(|&key| key.into());
            let values: Vec<Value> = [self.index.into()].into_iter().chain(keys).collect();
            let condition = numbered(database, &condition);
            let has_vectors = self.indexing.embedder.is_some();
            delete_chunks(database, &mut open, &condition, &values, has_vectors).await?;
        }

        let last = database.sql("SELECT COALESCE(max(id), 0) FROM {prefix}context_chunks");
        let last =
            open.fetch_optional(&last, &[]).await?.map_or(Ok(0), |mut row| row.take::<i64>(0))?;
        let with_ids = || chunks.iter().zip(last + 1..);
        let rows = with_ids().map(|(Chunk { entry, passage, range }, id)| {
            let [start, end] = [range.start, range.end].map(|offset| offset as i64);
            let Passage { scope, session, digest, .. } = passage;
            params![id, self.index, *scope, &entry.key, *digest, start, end, session, entry.stamp]
                .to_vec()
        });
        let table = "{prefix}context_chunks \
                     (id, index_id, scope, row_key, text_digest, start_byte, end_byte, session, stamp)";
        let form = "?, ?, ?, ?, ?, ?, ?, CAST(? AS {json}), ?";
        self.insert(&mut open, (table, form), rows.collect()).await?;

        let rows = with_ids().zip(documents);
        let rows =
            rows.map(|((chunk, id), terms)| keyword::row(dialect, id, chunk.passage.scope, terms));
        self.insert(&mut open, keyword::insertion(dialect), rows.collect()).await?;

        let rows = with_ids().zip(vectors).map(|((chunk, id), vector)| {
            vec![id.into(), chunk.passage.scope.into(), vector.value(dialect)]
        });
        self.insert(&mut open, vector::insertion(dialect), rows.collect()).await?;
        open.commit().await
    }

    async fn insert(
        &self,
        open: &mut Transaction,
        (table, form): (&str, &str),
        rows: Vec<Vec<Value>>,
    ) -> Result<()> {
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            let sql =
                format!("INSERT INTO {table} VALUES ({})", vec![form; rows.len()].join("), ("));
            open.execute(&numbered(&self.database, &sql), &rows.concat()).await?;
        }
        Ok(())
    }
}

/// Begins the one transaction that may change the index's tables.
pub(super) async fn lock_chunks(database: &Database) -> Result<Transaction> {
    let mut open = unfiltered::write(database).await?;
    open.lock(&database.sql("{prefix}context_chunks")).await?;
    Ok(open)
}

/// Deletes the chunks that meet `condition`, with their words and vectors, and counts them.
pub(super) async fn delete_chunks(
    database: &Database,
    open: &mut Transaction,
    condition: &str,
    values: &[Value],
    has_vectors: bool,
) -> Result<u64> {
    let sql = format!("DELETE FROM {{prefix}}context_chunks WHERE {condition} RETURNING id");
    let rows = open.fetch_all(&database.sql(&sql), values).await.map_err(unfiltered::explain)?;
    let ids: Vec<_> = rows.into_iter().flat_map(|row| row.0).collect();
    let vectors = has_vectors.then_some("context_vectors WHERE id");
    for target in ["context_words WHERE rowid"].into_iter().chain(vectors) {
        for ids in ids.chunks(ROWS_PER_STATEMENT) {
            let sql = format!("DELETE FROM {{prefix}}{target} IN ({})", places(ids.len()));
            open.execute(&numbered(database, &sql), ids).await?;
        }
    }
    Ok(ids.len() as u64)
}

pub(super) fn places(count: usize) -> String {
    vec!["?"; count].join(", ")
}

/// Fills in the prefix, and turns each `?` into `$1`, `$2`, …
pub(super) fn numbered(database: &Database, template: &str) -> String {
    let mut pieces = template.split('?');
    let first = pieces.next().unwrap_or_default().to_owned();
    let numbered = pieces.zip(1..).fold(first, |sql, (piece, n)| sql + &format!("${n}{piece}"));
    database.sql(&numbered)
}
