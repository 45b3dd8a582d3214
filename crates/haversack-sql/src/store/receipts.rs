//! Finding out whether a transaction was committed, when Postgres's answer was lost.
//!
//! A transaction first inserts a receipt with a random name. A second try inserts the same one, and
//! so waits for the first to end, and finds the receipt if that was committed. Unlike the status of
//! a transaction's id, this holds across a crash or a failover. A later transaction removes it.
//!
//! Receipts are rows of the state table in a scope of their own, so they need neither a migration
//! nor a grant. SQLite needs none: its answers are never lost.

use std::sync::Mutex;
use std::time::Duration;

use haversack_wire::{Result, unique_id};

use super::queue::lock;
use crate::database::{Database, Dialect, Transaction, Value};

const IS_RECEIPT: &str = "app = '' AND user_id = '' AND session_id = '' AND scope = 'receipt'";
const MOST_SPENT: usize = 1024;

/// The receipts that nobody will ask for again.
#[derive(Default)]
pub(super) struct Receipts {
    spent: Mutex<Vec<String>>,
}

impl Receipts {
    /// Starts with those that processes left behind more than a day ago.
    pub(super) async fn left_behind(database: &Database) -> Result<Self> {
        if database.dialect() == Dialect::Sqlite {
            return Ok(Self::default());
        }
        let select = database.sql(&format!(
            "SELECT name FROM {{prefix}}state WHERE {IS_RECEIPT} AND name ~ '^[0-9a-f]+$' \
             AND updated_at < {{now}} - 86400000 LIMIT {MOST_SPENT}"
        ));
        let rows = database.pool().fetch_all(&select, &[]).await?;
        let spent: Result<_> = rows.into_iter().map(|mut row| row.take(0)).collect();
        Ok(Self { spent: Mutex::new(spent?) })
    }

    pub(super) fn issue(&self, is_needed: bool) -> Receipt<'_> {
        Receipt {
            receipts: self,
            name: is_needed.then(|| unique_id("")),
            to_remove: std::mem::take(&mut lock(&self.spent)),
            may_be_stored: false,
        }
    }
}

pub(super) struct Receipt<'a> {
    receipts: &'a Receipts,
    /// None if the transaction can be repeated.
    name: Option<String>,
    to_remove: Vec<String>,
    may_be_stored: bool,
}

impl Receipt<'_> {
    /// Begins a try, unless an earlier one was committed. Postgres ends it after `silence`.
    pub(super) async fn begin(
        &mut self,
        database: &Database,
        limit: Duration,
        silence: Duration,
    ) -> Result<Option<Transaction>> {
        if database.dialect() == Dialect::Sqlite {
            self.name = None;
            return database.write().await.map(Some);
        }
        // The names are our own hex digits. As literals they travel with the `BEGIN`.
        let millis = silence.as_millis().min(i32::MAX as u128);
        let mut script = format!("SET LOCAL idle_in_transaction_session_timeout = {millis}");
        if !self.to_remove.is_empty() {
            let names = self.to_remove.join("', '");
            script += &format!(
                "; DELETE FROM {{prefix}}state WHERE {IS_RECEIPT} AND name IN ('{names}')"
            );
        }
        if let Some(name) = &self.name {
            script += &format!(
                "; INSERT INTO {{prefix}}state \
                 (app, user_id, session_id, scope, name, value, updated_at) \
                 VALUES ('', '', '', 'receipt', '{name}', '', {{now}}) \
                 ON CONFLICT DO NOTHING RETURNING TRUE"
            );
        }
        let (open, last) = database.write_within(limit, &database.sql(&script)).await?;
        let is_new = last.is_some_and(|row| row.0 == [Value::Bool(true)]);
        Ok((is_new || self.name.is_none() || !self.may_be_stored).then_some(open))
    }

    pub(super) async fn commit(&mut self, open: Transaction) -> Result<()> {
        self.may_be_stored = true;
        open.commit().await?;
        self.to_remove.clear();
        Ok(())
    }
}

impl Drop for Receipt<'_> {
    fn drop(&mut self) {
        let mut spent = lock(&self.receipts.spent);
        spent.extend(self.name.take().filter(|_| self.may_be_stored));
        spent.append(&mut self.to_remove);
        spent.truncate(MOST_SPENT);
    }
}
