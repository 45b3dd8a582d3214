//! Ranks one scope's chunks by cosine similarity. The scan is exact: an approximate index would
//! rank before it filters, and lose a small tenant's rows among a large one's.

use haversack_wire::{Error, ErrorKind, Result};

use super::rank::{Scored, keep_best};
use crate::database::{Database, Dialect, Migrations, Transaction, Value, params};

/// How many vectors are held at a time when SQLite's are scanned.
const PAGE: u32 = 4096;

pub(super) fn migrations(dialect: Dialect) -> Migrations<'static> {
    let sqlite = &["
        CREATE TABLE {prefix}context_vectors (id INTEGER PRIMARY KEY, scope BIGINT NOT NULL, embedding BLOB NOT NULL);
        CREATE INDEX {prefix}context_vectors_scope ON {prefix}context_vectors (scope)"];
    let postgres = &["
        CREATE TABLE {prefix}context_vectors (id BIGINT PRIMARY KEY, scope BIGINT NOT NULL, embedding vector NOT NULL);
        CREATE INDEX {prefix}context_vectors_scope ON {prefix}context_vectors (scope)"];
    Migrations {
        component: "context vectors",
        oldest_reader: 1,
        steps: dialect.pick(sqlite, postgres),
    }
}

/// A vector of length 1, or all zeros.
#[derive(Clone)]
pub(in crate::contexts) struct Unit(Vec<f32>);

impl Unit {
    pub(in crate::contexts) fn new(mut vector: Vec<f32>) -> Result<Self> {
        let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt();
        if vector.is_empty() || !length.is_finite() {
            let message = "the embedder gave a vector that is empty or not finite; check its model";
            return Err(Error::new(ErrorKind::Config, message));
        }
        vector.iter_mut().for_each(|x| *x /= length.max(f32::MIN_POSITIVE));
        Ok(Self(vector))
    }

    pub(super) fn value(&self, dialect: Dialect) -> Value {
        match dialect {
            Dialect::Sqlite => Value::Bytes(self.0.iter().flat_map(|x| x.to_le_bytes()).collect()),
            Dialect::Postgres => Value::Text(format!("{:?}", self.0)),
        }
    }

    fn similarity(&self, stored: &[u8]) -> Result<f64> {
        if stored.len() != self.0.len() * 4 {
            let message = format!(
                "the index has vectors of {} dimensions and the embedder gave {}; give another model another id",
                stored.len() / 4,
                self.0.len(),
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        let products = stored
            .as_chunks()
            .0
            .iter()
            .zip(&self.0)
            .map(|(bytes, x)| f32::from_le_bytes(*bytes) * x);
        Ok(products.sum::<f32>().into())
    }
}

/// Where `(id, scope, vector)` goes, and the form of one row.
pub(super) fn insertion(dialect: Dialect) -> (&'static str, &'static str) {
    (
        "{prefix}context_vectors (id, scope, embedding)",
        dialect.pick("?, ?, ?", "?, ?, CAST(? AS vector)"),
    )
}

pub(super) async fn rank(
    database: &Database,
    open: &mut Transaction,
    scope: i64,
    query: &Unit,
    depth: usize,
) -> Result<Vec<Scored>> {
    if query.0.iter().all(|&x| x == 0.0) {
        return Ok(Vec::new());
    }
    if database.dialect() == Dialect::Postgres {
        // As a subquery, the text is parsed once and not for every row.
        let sql = "SELECT id, -(embedding <#> (SELECT CAST($2 AS vector))) AS score FROM {prefix}context_vectors
                   WHERE scope = $1 ORDER BY score DESC, id LIMIT $3";
        let values = params![scope, query.value(Dialect::Postgres), depth as i64];
        let rows = open.fetch_all(&database.sql(sql), values).await?;
        return rows
            .into_iter()
            .map(|mut row| Ok(Scored { chunk: row.take(0)?, score: row.take(1)? }))
            .collect();
    }

    let sql = "SELECT id, embedding FROM {prefix}context_vectors WHERE scope = $1 AND id > $2 ORDER BY id LIMIT $3";
    let sql = database.sql(sql);
    let mut ranked = Vec::new();
    let mut last = 0_i64;
    loop {
        let rows = open.fetch_all(&sql, params![scope, last, PAGE]).await?;
        let is_last_page = rows.len() < PAGE as usize;
        for mut row in rows {
            last = row.take(0)?;
            ranked.push(Scored { chunk: last, score: query.similarity(&row.take::<Vec<u8>>(1)?)? });
        }
        keep_best(&mut ranked, depth);
        if is_last_page {
            return Ok(ranked);
        }
    }
}
