//! Memories' vectors: little-endian floats on SQLite, `REAL[]` on Postgres.
//!
//! The search is exact and reads one user's rows. An approximate index over all users would lose
//! the matches of a user who has few.

use haversack::store::Embedding;
use haversack_wire::{Error, ErrorKind, Result};

use super::tables::Tables;
use super::text::{integer, text};
use crate::database::{Dialect, Row, Transaction, Value};

const MOST_PGVECTOR_DIMENSIONS: usize = 16_000;
const COMPARABLE: &str =
    "FROM {prefix}memories WHERE app = $1 AND user_id = $2 AND embedder = $3 AND dimensions = $4";

pub(super) fn parameter(dialect: Dialect, number: usize) -> String {
    dialect.pick(format!("${number}"), format!("CAST(CAST(${number} AS TEXT) AS REAL[])"))
}

pub(super) fn column(dialect: Dialect) -> &'static str {
    dialect.pick("embedding", "CAST(embedding AS TEXT)")
}

pub(super) fn encode(dialect: Dialect, vector: &[f32]) -> Value {
    match dialect {
        Dialect::Sqlite => Value::Bytes(vector.iter().flat_map(|x| x.to_le_bytes()).collect()),
        Dialect::Postgres => {
            let numbers: Vec<_> = vector.iter().map(|x| format!("{x:e}")).collect();
            Value::Text(format!("{{{}}}", numbers.join(",")))
        }
    }
}

pub(super) fn decode(value: Value) -> Result<Vec<f32>> {
    let vector = match value {
        Value::Bytes(bytes) => Some(floats(&bytes).collect()),
        Value::Text(list) => {
            list.trim_matches(['{', '}']).split_terminator(',').map(|x| x.parse().ok()).collect()
        }
        _ => None,
    };
    let unreadable = "a memory's stored vector is unreadable; did another program change it?";
    vector.ok_or_else(|| Error::new(ErrorKind::Store, unreadable))
}

fn floats(bytes: &[u8]) -> impl Iterator<Item = f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes)
}

pub(super) struct Nearest {
    /// Best first.
    pub(super) ids: Vec<i64>,
    pub(super) compared: u64,
}

impl Tables {
    pub(super) async fn nearest(
        &self,
        transaction: &mut Transaction,
        owner: &[Value],
        wanted: &Embedding,
        limit: usize,
    ) -> Result<Nearest> {
        let dialect = self.database.dialect();
        let dimensions = wanted.vector.len();
        let mut values = [owner, &[text(&wanted.embedder), integer(dimensions)]].concat();
        let mut scored: Vec<(i64, f64)> = Vec::new();
        let mut compared = 0;

        if dialect == Dialect::Sqlite {
            let select = self.sql(&format!("SELECT id, embedding {COMPARABLE}"));
            for mut row in transaction.fetch_all(&select, &values).await? {
                let bytes: Vec<u8> = row.take(1)?;
                let score: f32 = floats(&bytes).zip(&*wanted.vector).map(|(a, b)| a * b).sum();
                scored.push((row.take(0)?, score.into()));
                compared += 1;
            }
        } else {
            // The query's vector is in a subquery so that it is parsed once, not for every row.
            let vector = parameter(dialect, 5);
            let score = if self.has_pgvector && (1..=MOST_PGVECTOR_DIMENSIONS).contains(&dimensions)
            {
                format!(
                    "inner_product(CAST(embedding AS vector), (SELECT CAST({vector} AS vector)))"
                )
            } else {
                format!(
                    "(SELECT coalesce(sum(CAST(a AS FLOAT8) * b), 0) \
                     FROM (SELECT unnest(embedding) AS a, unnest((SELECT {vector})) AS b) AS pairs)"
                )
            };
            let select = format!(
                "SELECT id, {score} AS score, count(*) OVER () {COMPARABLE} \
                 ORDER BY score DESC, id DESC LIMIT $6"
            );
            values.extend([encode(dialect, &wanted.vector), integer(limit.max(1))]);
            let rows: Vec<Row> = transaction.fetch_all(&self.sql(&select), &values).await?;
            for mut row in rows {
                scored.push((row.take(0)?, row.take(1)?));
                compared = row.take(2)?;
            }
        }

        scored.retain(|(_, score)| *score > 0.0);
        scored.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(b.0.cmp(&a.0)));
        Ok(Nearest { ids: scored.into_iter().take(limit).map(|(id, _)| id).collect(), compared })
    }
}
