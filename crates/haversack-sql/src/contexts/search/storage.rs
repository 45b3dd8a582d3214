//! The index's tables. They hold words, vectors and offsets, and no text to serve.

use std::ops::Range;

use haversack_wire::{Error, ErrorKind, Result};

use super::step::{Indexing, Step};
use super::vector::Unit;
use super::{keyword, vector};
use crate::database::{Database, Dialect, Migrations, Transaction, Value, params};

const MIGRATIONS: Migrations<'static> = Migrations {
    component: "context chunks",
    oldest_reader: 1,
    steps: &["
        CREATE TABLE {prefix}context_indexes (id BIGINT PRIMARY KEY, source TEXT NOT NULL, built_at BIGINT NOT NULL);
        CREATE TABLE {prefix}context_chunks (
            id BIGINT PRIMARY KEY, index_id BIGINT NOT NULL, scope BIGINT NOT NULL, row_key TEXT NOT NULL,
            text_digest BIGINT NOT NULL, start_byte BIGINT NOT NULL, end_byte BIGINT NOT NULL
        );
        CREATE INDEX {prefix}context_chunks_row ON {prefix}context_chunks (index_id, row_key);
        CREATE INDEX {prefix}context_chunks_scope ON {prefix}context_chunks (scope)"],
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

/// What the index remembers of a row, to tell whether it has changed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    pub(super) scope: i64,
    pub(super) text_digest: i64,
}

pub(super) struct Chunk<'a> {
    pub(super) row_key: &'a str,
    pub(super) stamp: Stamp,
    pub(super) range: Range<usize>,
    pub(super) text: &'a str,
}

impl Step {
    /// Replaces whatever the index has for `row_keys` with `chunks`, all at once.
    pub(super) async fn replace(
        &self,
        row_keys: &[&str],
        chunks: &[Chunk<'_>],
        vectors: &[Unit],
    ) -> Result<()> {
        let (database, dialect) = (&self.database, self.database.dialect());
        let mut open = database.write_briefly().await?;
        open.lock(&database.sql("{prefix}context_chunks")).await?;
        for row_keys in row_keys.chunks(ROWS_PER_STATEMENT) {
            self.delete(&mut open, row_keys).await?;
        }

        let last = database.sql("SELECT COALESCE(max(id), 0) FROM {prefix}context_chunks");
        let last =
            open.fetch_optional(&last, &[]).await?.map_or(Ok(0), |mut row| row.take::<i64>(0))?;
        let (mut places, mut words, mut embeddings) = (Vec::new(), Vec::new(), Vec::new());
        let mut vectors = vectors.iter();
        for (Chunk { row_key, stamp, range, text }, id) in chunks.iter().zip(last + 1..) {
            let (start, end) = (range.start as i64, range.end as i64);
            places.push(
                params![id, self.index, stamp.scope, *row_key, stamp.text_digest, start, end]
                    .to_vec(),
            );
            words.push(keyword::entry(dialect, id, stamp.scope, text));
            embeddings.extend(
                vectors
                    .next()
                    .map(|vector| vec![id.into(), stamp.scope.into(), vector.value(dialect)]),
            );
        }
        let table = "{prefix}context_chunks (id, index_id, scope, row_key, text_digest, start_byte, end_byte)";
        self.insert(&mut open, (table, "?, ?, ?, ?, ?, ?, ?"), &places).await?;
        self.insert(&mut open, keyword::insertion(dialect), &words).await?;
        self.insert(&mut open, vector::insertion(dialect), &embeddings).await?;
        open.commit().await
    }

    async fn delete(&self, open: &mut Transaction, row_keys: &[&str]) -> Result<()> {
        let keys = vec!["?"; row_keys.len()].join(", ");
        let sql = format!(
            "DELETE FROM {{prefix}}context_chunks WHERE index_id = ? AND row_key IN ({keys}) RETURNING id"
        );
        let values: Vec<Value> =
            [self.index.into()].into_iter().chain(row_keys.iter().map(|&key| key.into())).collect();
        let ids: Vec<_> = open
            .fetch_all(&self.numbered(&sql), &values)
            .await?
            .into_iter()
            .flat_map(|row| row.0)
            .collect();

        let vectors = self.indexing.embedder.as_ref().map(|_| "context_vectors WHERE id");
        for target in [Some("context_words WHERE rowid"), vectors].into_iter().flatten() {
            for ids in ids.chunks(ROWS_PER_STATEMENT) {
                let sql = format!(
                    "DELETE FROM {{prefix}}{target} IN ({})",
                    vec!["?"; ids.len()].join(", ")
                );
                open.execute(&self.numbered(&sql), ids).await?;
            }
        }
        Ok(())
    }

    async fn insert(
        &self,
        open: &mut Transaction,
        (table, form): (&str, &str),
        rows: &[Vec<Value>],
    ) -> Result<()> {
        for rows in rows.chunks(ROWS_PER_STATEMENT) {
            let sql =
                format!("INSERT INTO {table} VALUES ({})", vec![form; rows.len()].join("), ("));
            open.execute(&self.numbered(&sql), &rows.concat()).await?;
        }
        Ok(())
    }

    /// Fills in the prefix, and turns each `?` into `$1`, `$2`, …
    pub(super) fn numbered(&self, template: &str) -> String {
        let mut pieces = template.split('?');
        let first = pieces.next().unwrap_or_default().to_owned();
        self.database.sql(
            &pieces.zip(1..).fold(first, |sql, (piece, number)| sql + &format!("${number}{piece}")),
        )
    }
}
