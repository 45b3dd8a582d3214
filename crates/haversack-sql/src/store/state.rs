//! State keys. Each operation is one statement.

use haversack::store::Owner;
use haversack_wire::Result;

use super::tables::{IN_SCOPE, Tables, scoped};
use super::text::{take_text, text};
use crate::database::{Row, Value};

const INSERT: &str = "INSERT INTO {prefix}state \
    (app, user_id, session_id, scope, name, value, updated_at) \
    VALUES ($1, $2, $3, $4, $5, $6, {now}) ON CONFLICT (app, user_id, session_id, scope, name)";

pub(super) fn set_statement(
    owner: Owner<'_>,
    key: &str,
    value: Option<&str>,
) -> (String, Vec<Value>) {
    match value {
        Some(value) => (
            format!(
                "{INSERT} DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at"
            ),
            scoped(owner, [text(key), text(value)]),
        ),
        None => (
            format!("DELETE FROM {{prefix}}state WHERE {IN_SCOPE} AND name = $5"),
            scoped(owner, [text(key)]),
        ),
    }
}

impl Tables {
    pub(super) async fn get_state(&self, owner: Owner<'_>, key: &str) -> Result<Option<String>> {
        let select = format!("SELECT value FROM {{prefix}}state WHERE {IN_SCOPE} AND name = $5");
        let mut rows = self.fetch(&select, &scoped(owner, [text(key)])).await?;
        rows.first_mut().map(|row| take_text(row, 0)).transpose()
    }

    pub(super) async fn list_state(&self, owner: Owner<'_>) -> Result<Vec<(String, String)>> {
        let select = format!("SELECT name, value FROM {{prefix}}state WHERE {IN_SCOPE}");
        let rows = self.fetch(&select, &scoped(owner, [])).await?;
        let read = |mut row: Row| Ok((take_text(&mut row, 0)?, take_text(&mut row, 1)?));
        let mut state = rows.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        // The database's own order depends on its locale.
        state.sort_unstable();
        Ok(state)
    }

    pub(super) async fn set_state(
        &self,
        owner: Owner<'_>,
        key: &str,
        value: Option<&str>,
    ) -> Result<()> {
        owner.check_name(key)?;
        let (sql, values) = set_statement(owner, key, value);
        self.execute(&sql, &values).await.map(drop)
    }

    pub(super) async fn swap_state(
        &self,
        owner: Owner<'_>,
        key: &str,
        expected: Option<&str>,
        new: &str,
    ) -> Result<bool> {
        owner.check_name(key)?;
        let mut values = scoped(owner, [text(key), text(new)]);
        values.extend(expected.map(text));
        let sql = match expected {
            None => format!("{INSERT} DO NOTHING"),
            Some(_) => format!(
                "UPDATE {{prefix}}state SET value = $6, updated_at = {{now}} \
                 WHERE {IN_SCOPE} AND name = $5 AND value = $7"
            ),
        };
        Ok(self.execute(&sql, &values).await? == 1)
    }
}
