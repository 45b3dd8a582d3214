//! What every part of the store shares: the database, and how rows name their owner.

use std::fmt::Write as _;

use haversack::store::Owner;
use haversack_wire::Result;

use super::objects::Objects;
use super::text::text;
use crate::database::{Database, Row, Transaction, Value};

/// Matches the rows of one owner, given [`scoped`] parameters.
pub(super) const IN_SCOPE: &str = "app = $1 AND user_id = $2 AND session_id = $3 AND scope = $4";

/// The owner as `$1` to `$4`, and then `rest`.
pub(super) fn scoped<const N: usize>(owner: Owner<'_>, rest: [Value; N]) -> Vec<Value> {
    columns(owner).into_iter().map(text).chain(rest).collect()
}

/// `app, user_id, session_id, scope`.
pub(super) fn columns(owner: Owner<'_>) -> [&str; 4] {
    [
        owner.app(),
        owner.user().unwrap_or_default(),
        owner.session().unwrap_or_default(),
        owner.kind(),
    ]
}

/// `($1, $2), ($3, $4), …` for `rows` rows of `columns` parameters, numbered after `taken`.
pub(super) fn placeholders(taken: usize, rows: usize, columns: usize) -> String {
    let mut sql = String::new();
    for index in 0..rows * columns {
        let before = match (index, index % columns) {
            (0, _) => "(",
            (_, 0) => "), (",
            _ => ", ",
        };
        let _ = write!(sql, "{before}${}", taken + index + 1);
    }
    sql + ")"
}

#[derive(Clone, Debug)]
pub(super) struct Tables {
    pub(super) database: Database,
    pub(super) has_pgvector: bool,
    pub(super) objects: Option<Objects>,
}

impl Tables {
    pub(super) fn sql(&self, template: &str) -> String {
        self.database.sql(template)
    }

    pub(super) async fn execute(&self, template: &str, values: &[Value]) -> Result<u64> {
        self.database.pool().execute(&self.sql(template), values).await
    }

    pub(super) async fn fetch(&self, template: &str, values: &[Value]) -> Result<Vec<Row>> {
        self.database.pool().fetch_all(&self.sql(template), values).await
    }

    /// Begins a write that waits for any other with the same `lock`.
    pub(super) async fn write_alone(&self, lock: &[&str]) -> Result<Transaction> {
        let mut transaction = self.database.write_briefly().await?;
        transaction.lock(&format!("{}{lock:?}", self.database.prefix())).await?;
        Ok(transaction)
    }

    /// Inserts many rows in few statements. `target` is a table and its columns.
    pub(super) async fn insert<const N: usize>(
        &self,
        transaction: &mut Transaction,
        target: &str,
        rows: Vec<[Value; N]>,
    ) -> Result<()> {
        const MOST_ROWS: usize = 256;
        let mut rest = &rows[..];
        while !rest.is_empty() {
            // Powers of two keep the number of distinct prepared statements small.
            let (batch, after) = rest.split_at(1 << rest.len().min(MOST_ROWS).ilog2());
            let sql = format!("INSERT INTO {target} VALUES {}", placeholders(0, batch.len(), N));
            transaction.execute(&self.sql(&sql), batch.as_flattened()).await?;
            rest = after;
        }
        Ok(())
    }
}
