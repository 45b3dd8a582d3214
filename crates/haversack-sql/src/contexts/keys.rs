//! The `SESSION` keys of all statements that have been prepared, so that erasing by a misspelled one
//! is an error. The records cannot tell: a key may be right, and have none.

use haversack_grammar::Definition;
use haversack_wire::{Error, ErrorKind, Result};

use super::trusted::Trusted;
use crate::database::{Database, Migrations, params};

const MIGRATIONS: Migrations<'static> = Migrations {
    component: "context keys",
    oldest_reader: 1,
    steps: &["CREATE TABLE {prefix}context_keys (name TEXT PRIMARY KEY)"],
};

/// A role that only serves requests may not, and need not: the owner has prepared the statement too.
pub(super) async fn note(database: &Database, definition: &Definition) {
    let add = async {
        let known = known(database).await?;
        let sql = "INSERT INTO {prefix}context_keys (name) VALUES ($1) ON CONFLICT DO NOTHING";
        for key in definition.session_keys() {
            if !known.iter().any(|known| known == key) {
                database.pool().execute(&database.sql(sql), params![key]).await?;
            }
        }
        Ok::<(), Error>(())
    };
    if let Err(error) = add.await {
        tracing::debug!(kind = ?error.kind(), "a context's SESSION keys were not noted");
    }
}

/// Passes anything while no statement has been prepared.
pub(super) async fn check(database: &Database, owner: &Trusted) -> Result<()> {
    let known = database.timed(known(database)).await?;
    let is_unknown = |key: &&str| !known.is_empty() && known.iter().all(|known| known != key);
    let Some(key) = owner.keys().find(is_unknown) else { return Ok(()) };
    let message = format!(
        "nothing was erased: no context of this database has the SESSION key `{key}`; they have `{}`",
        known.join("`, `")
    );
    Err(Error::new(ErrorKind::Config, message))
}

async fn known(database: &Database) -> Result<Vec<String>> {
    database.migrate(&MIGRATIONS).await?;
    let sql = database.sql("SELECT name FROM {prefix}context_keys ORDER BY name");
    database.pool().fetch_all(&sql, &[]).await?.into_iter().map(|mut row| row.take(0)).collect()
}
