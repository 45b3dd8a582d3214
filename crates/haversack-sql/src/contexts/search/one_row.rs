//! Brings one row's part of an index up to date.

use haversack_wire::{Error, ErrorKind, Result};
use serde_json::Value as Json;

use super::entry::row_key;
use super::step::Step;
use crate::contexts::source::comma_separated;
use crate::contexts::table::names;
use crate::contexts::unfiltered;
use crate::contexts::values::uuid_bytes;
use crate::database::{Dialect, Value, params};

/// A row that changes faster than this has writers who are indexing it too.
const MOST_ROUNDS: usize = 4;

impl Step {
    pub(in crate::contexts) async fn catch_up_row(&self, key: &Json) -> Result<()> {
        for key in self.stored_keys(key).await? {
            // Looks again after writing, in case it overwrote a call that had read a newer text.
            for _ in 0..MOST_ROUNDS {
                if !self.refresh(&key).await? {
                    break;
                }
            }
        }
        Ok(())
    }

    /// Whether the index had to change.
    async fn refresh(&self, key: &[Value]) -> Result<bool> {
        let entries = self.entries(self.rows_with_key(key).await?);
        let row_key = entries.first().map_or_else(|| row_key(key), |entry| entry.key.clone());
        let sql =
            "SELECT stamp FROM {prefix}context_chunks WHERE index_id = $1 AND row_key = $2 LIMIT 1";
        let sql = self.database.sql(sql);
        let known = unfiltered::fetch(&self.database, &sql, params![self.index, &row_key]).await?;
        let known = known.into_iter().next().map(|mut row| row.take::<i64>(0)).transpose()?;
        match entries.first() {
            entry if entry.map(|entry| entry.stamp) == known => return Ok(false),
            Some(_) => self.write(&entries).await?,
            None => self.remove(&[&row_key]).await?,
        }
        Ok(true)
    }

    /// The key as the table would hold it, since its row may be gone. SQLite may hold a UUID as
    /// text or as bytes, whatever the column's type.
    async fn stored_keys(&self, key: &Json) -> Result<Vec<Vec<Value>>> {
        let parts = key.as_array().map_or(std::slice::from_ref(key), Vec::as_slice);
        let is_plain = |part: &Json| part.is_string() || part.is_number() || part.is_boolean();
        if parts.len() != self.key.len() || !parts.iter().all(is_plain) {
            let message = format!(
                "the key of `{}` is ({}); give a string, a number or a boolean for each, as a tuple \
                 if there are several",
                self.search.source.table,
                names(&self.key)
            );
            return Err(Error::new(ErrorKind::Config, message));
        }
        let values = self.key.iter().zip(parts).map(|(column, part)| column.bind(part));
        let values = values.collect::<Result<Vec<_>>>()?;
        let stored = self.key.iter().zip(1..).map(|(column, n)| column.exact_of(&column.stored(n)));
        let sql = format!("SELECT {}", comma_separated(stored));
        let rows = self.database.timed(self.database.pool().fetch_all(&sql, &values)).await?;
        let mut keys: Vec<_> = rows.into_iter().map(|row| row.0).collect();

        for (at, part) in parts.iter().enumerate() {
            if self.database.dialect() == Dialect::Sqlite
                && let Some(text) = part.as_str()
                && let Some(bytes) = uuid_bytes(text)
            {
                for mut other in keys.clone() {
                    let is_bytes = matches!(other[at], Value::Bytes(_));
                    other[at] = if is_bytes { text.into() } else { bytes.clone().into() };
                    keys.push(other);
                }
            }
        }
        Ok(keys)
    }
}
