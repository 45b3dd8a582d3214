//! State keys. Each operation is one statement.

use std::collections::BTreeSet;
use std::sync::Arc;

use haversack::store::{Owner, SessionId};
use haversack_wire::Result;

use super::schema::{is_runs_key, name_as_bytes};
use super::tables::{IN_SCOPE, OwnedOwner, Tables, scoped};
use super::text::{take_text, text};
use super::write::Write;
use crate::database::{Row, Value};

const INSERT: &str = "INSERT INTO {prefix}state \
    (app, user_id, session_id, scope, name, value, updated_at) \
    VALUES ($1, $2, $3, $4, $5, $6, {now}) ON CONFLICT (app, user_id, session_id, scope, name)";

impl Tables {
    pub(super) async fn get_state(&self, owner: Owner<'_>, key: &str) -> Result<Option<String>> {
        let select = format!("SELECT value FROM {{prefix}}state WHERE {IN_SCOPE} AND name = $5");
        let mut rows = self.fetch(&select, &scoped(owner, [text(key)])).await?;
        rows.first_mut().map(|row| take_text(row, 0)).transpose()
    }

    pub(super) async fn list_state(&self, owner: Owner<'_>) -> Result<Vec<(String, String)>> {
        let select = format!("SELECT name, value FROM {{prefix}}state WHERE {IN_SCOPE}");
        self.keys_and_values(&select, &scoped(owner, [])).await
    }

    pub(super) async fn list_state_between(
        &self,
        owner: Owner<'_>,
        [from, to]: [String; 2],
    ) -> Result<Vec<(String, String)>> {
        let name = name_as_bytes(self.database.dialect());
        let select = format!(
            "SELECT name, value FROM {{prefix}}state \
             WHERE {IN_SCOPE} AND {name} >= $5 AND {name} < $6"
        );
        self.keys_and_values(&select, &scoped(owner, [text(from), text(to)])).await
    }

    pub(super) async fn list_sessions_with_keys(
        &self,
        app: &str,
        [from, to]: [String; 2],
    ) -> Result<Vec<SessionId>> {
        let dialect = self.database.dialect();
        let name = name_as_bytes(dialect);
        // With DISTINCT, SQLite would rather read all of the app's state in the order of its key.
        let select = format!(
            "SELECT user_id, session_id FROM {{prefix}}state \
             WHERE app = $1 AND {name} >= $2 AND {name} < $3 AND {}",
            is_runs_key(dialect)
        );
        let rows = self.fetch(&select, &[text(app), text(from), text(to)]).await?;
        let read = |mut row: Row| {
            Ok(SessionId::new(app, take_text(&mut row, 0)?, take_text(&mut row, 1)?))
        };
        rows.into_iter().map(read).collect::<Result<BTreeSet<_>>>().map(Vec::from_iter)
    }

    async fn keys_and_values(
        &self,
        select: &str,
        values: &[Value],
    ) -> Result<Vec<(String, String)>> {
        let rows = self.fetch(select, values).await?;
        let read = |mut row: Row| Ok((take_text(&mut row, 0)?, take_text(&mut row, 1)?));
        let mut state = rows.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        // The database's own order depends on its locale.
        state.sort_unstable();
        Ok(state)
    }

    pub(super) async fn set_state(
        self: &Arc<Self>,
        owner: OwnedOwner,
        key: &str,
        value: Option<String>,
    ) -> Result<()> {
        owner.get().check_name(key)?;
        let sql = match value {
            Some(_) => format!(
                "{INSERT} DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at"
            ),
            None => format!("DELETE FROM {{prefix}}state WHERE {IN_SCOPE} AND name = $5"),
        };
        let mut values = scoped(owner.get(), [text(key)]);
        values.extend(value.map(text));
        self.write(Write::State { owner, sql, values, is_followed: key.starts_with("temp:") })
            .await
            .map(drop)
    }

    pub(super) async fn swap_state(
        self: &Arc<Self>,
        owner: OwnedOwner,
        key: &str,
        expected: Option<String>,
        new: String,
    ) -> Result<bool> {
        owner.get().check_name(key)?;
        let sql = match expected {
            None => format!("{INSERT} DO NOTHING"),
            Some(_) => format!(
                "UPDATE {{prefix}}state SET value = $6, updated_at = {{now}} \
                 WHERE {IN_SCOPE} AND name = $5 AND value = $7"
            ),
        };
        let mut values = scoped(owner.get(), [text(key), text(new)]);
        values.extend(expected.map(text));
        Ok(self
            .write(Write::State { owner, sql, values, is_followed: key.starts_with("temp:") })
            .await?
            == 1)
    }
}
