//! Erasing and expiring what haversack's own tables hold.

use std::time::{Duration, SystemTime};

use haversack_wire::{Error, ErrorKind, Result};

use super::record::session_includes;
use super::trusted::Trusted;
use super::unfiltered::{self, BATCH};
use super::{evidence, keys, proposal, search, time};
use crate::database::{Database, Value, params};

/// Deletes evidence, proposals and index entries, of every context in a database.
///
/// Your own tables are not touched. As with your own rows, the database's files may hold deleted
/// bytes until they are vacuumed.
///
/// Work is committed as it goes, so a call that fails is continued
/// by the next. Under row-level security it needs a role that no policy holds for, and fails
/// otherwise.
///
/// ```
/// use haversack_sql::contexts::{Retention, Trusted};
/// use std::time::Duration;
///
/// # #[tokio::main] async fn main() -> haversack::Result<()> {
/// # let database = haversack_sql::Database::connect("sqlite::memory:").await?;
/// let retention = Retention::open(&database).await?;
/// retention.erase(&Trusted::new().with("tenant_id", "north")).await?;
/// retention.erase(&Trusted::new().with("tenant_id", "south").with("user_id", 7)).await?;
/// retention.expire(Duration::from_secs(90 * 24 * 60 * 60)).await?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Retention {
    database: Database,
}

/// How much a call of [`Retention`] deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Erased {
    /// Bundles of evidence.
    pub evidence: u64,
    /// Proposals, whatever their status.
    pub proposals: u64,
    /// Chunks of indexes, each with its words and its vector.
    pub chunks: u64,
}

impl Retention {
    /// Opens the tables of evidence and proposals, and creates them if they are missing.
    pub async fn open(database: impl Into<Database>) -> Result<Self> {
        let database = database.into();
        for migrations in [&evidence::MIGRATIONS, &proposal::MIGRATIONS] {
            database.timed(database.migrate(migrations)).await?;
        }
        Ok(Self { database })
    }

    /// Deletes all that was made with each of these `SESSION` values: a tenant's, or a user's.
    ///
    /// That is each bundle and proposal of a statement that has these keys, and the index entries of
    /// the rows that these values constrain. Delete those rows first, or the next `index()` brings
    /// their entries back. If your statements use several keys for one thing, call it for each.
    ///
    /// Values are compared as text, so `7` is `"7"`, and only a UUID in any case: where a column
    /// ignores case, call it for each spelling in use.
    ///
    /// Version 0.1 kept only a seal of a record's
    /// bindings: such a record is erased given exactly those, or by [`Self::expire`]. An index of
    /// that version cannot be divided, and is deleted whole.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] if a key is of no statement that has been prepared on this database.
    pub async fn erase(&self, owner: &Trusted) -> Result<Erased> {
        if owner.keys().next().is_none() {
            let message = "`erase` needs a SESSION value that says whose records to delete";
            return Err(Error::new(ErrorKind::Config, message));
        }
        let mut values = Vec::new();
        let condition = session_includes(owner, &mut values)?;
        let proposals = self.delete("proposals", &condition, &values).await?
            + self.delete_sealed("proposals", owner).await?;
        let evidence = self.delete("evidence", &condition, &values).await?
            + self.delete_sealed("evidence", owner).await?;
        let confirm = |chunks| async move {
            let has_found = proposals + evidence + chunks > 0;
            if has_found { Ok(()) } else { keys::check(&self.database, owner).await }
        };
        let chunks = search::erase(&self.database, &condition, &values, confirm).await?;
        Ok(Erased { proposals, evidence, chunks })
    }

    /// Deletes the bundles and the proposals, pending ones too, that were made over `age` ago.
    ///
    /// An index has no age: it follows its table.
    pub async fn expire(&self, age: Duration) -> Result<Erased> {
        let before = [SystemTime::now().checked_sub(age).map_or(0, time::millis).into()];
        Ok(Erased {
            proposals: self.delete("proposals", "created_at <= $1", &before).await?,
            evidence: self.delete("evidence", "created_at <= $1", &before).await?,
            chunks: 0,
        })
    }

    /// The records that have only a seal, if it is of exactly these values.
    async fn delete_sealed(&self, table: &str, owner: &Trusted) -> Result<u64> {
        let keys: Vec<_> = owner.keys().map(str::to_owned).collect();
        let sql =
            format!("SELECT DISTINCT context FROM {{prefix}}context_{table} WHERE session IS NULL");
        let mut deleted = 0;
        for mut row in unfiltered::fetch(&self.database, &self.database.sql(&sql), &[]).await? {
            let seal = owner.seal(&row.take::<String>(0)?, &keys)?;
            deleted += self.delete(table, "session IS NULL AND seal = $1", params![seal]).await?;
        }
        Ok(deleted)
    }

    async fn delete(&self, table: &str, condition: &str, values: &[Value]) -> Result<u64> {
        let database = &self.database;
        let table = database.sql(&format!("{{prefix}}context_{table}"));
        let batch = format!("SELECT id FROM {table} WHERE {condition} LIMIT {BATCH}");
        let sql = format!("DELETE FROM {table} WHERE id IN ({batch})");
        let mut deleted = 0;
        loop {
            let delete = async {
                let mut open = unfiltered::write(database).await?;
                let count = open.execute(&sql, values).await.map_err(unfiltered::explain)?;
                open.commit().await.map(|()| count)
            };
            match database.timed(delete).await? {
                0 => return Ok(deleted),
                count => deleted += count,
            }
        }
    }
}
