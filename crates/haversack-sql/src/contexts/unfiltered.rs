//! Work across all tenants: indexing and erasing.
//!
//! A role under row-level security would see no rows, and so empty an index or erase nothing.
//! These transactions make it fail instead.

use haversack_wire::{Error, Result};

use crate::database::{Database, Dialect, Row, Transaction, Value, is_not_permitted};

/// How many rows one transaction deletes, so that none holds its locks for long.
pub(super) const BATCH: usize = 1000;

pub(super) async fn fetch(database: &Database, sql: &str, values: &[Value]) -> Result<Vec<Row>> {
    let read = async {
        let mut open = without_policies(database, database.read().await?).await?;
        open.fetch_all(sql, values).await.map_err(explain)
    };
    database.timed(read).await
}

pub(super) async fn write(database: &Database) -> Result<Transaction> {
    without_policies(database, database.write_briefly().await?).await
}

async fn without_policies(database: &Database, mut open: Transaction) -> Result<Transaction> {
    if database.dialect() == Dialect::Postgres {
        open.script("SET LOCAL row_security = off").await?;
    }
    Ok(open)
}

pub(super) fn explain(error: Error) -> Error {
    if !is_not_permitted(&error) {
        return error;
    }
    let message = format!(
        "indexing and erasing need a role that can read every row, and write haversack's tables: \
         {error}"
    );
    Error::new(error.kind(), message).with_source(error)
}
