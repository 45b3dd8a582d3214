//! State keys. Each operation is one statement.

use haversack::store::StateScope;
use haversack_wire::Result;

use super::tables::{IN_SCOPE, Tables, scoped};
use super::text::{take_text, text};
use crate::database::{Row, Value};

const INSERT: &str = "INSERT INTO {prefix}state \
    (app, user_id, session_id, scope, name, value, updated_at) \
    VALUES ($1, $2, $3, $4, $5, $6, {now}) ON CONFLICT (app, user_id, session_id, scope, name)";

pub(super) fn set_statement(
    scope: StateScope<'_>,
    key: &str,
    value: Option<&str>,
) -> (String, Vec<Value>) {
    match value {
        Some(value) => (
            format!(
                "{INSERT} DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at"
            ),
            scoped(scope, [text(key), text(value)]),
        ),
        None => (
            format!("DELETE FROM {{prefix}}state WHERE {IN_SCOPE} AND name = $5"),
            scoped(scope, [text(key)]),
        ),
    }
}

impl Tables {
    pub(super) async fn get_state(
        &self,
        scope: StateScope<'_>,
        key: &str,
    ) -> Result<Option<String>> {
        let select = format!("SELECT value FROM {{prefix}}state WHERE {IN_SCOPE} AND name = $5");
        let mut rows = self.fetch(&select, &scoped(scope, [text(key)])).await?;
        rows.first_mut().map(|row| take_text(row, 0)).transpose()
    }

    pub(super) async fn list_state(&self, scope: StateScope<'_>) -> Result<Vec<(String, String)>> {
        let select = format!("SELECT name, value FROM {{prefix}}state WHERE {IN_SCOPE}");
        let rows = self.fetch(&select, &scoped(scope, [])).await?;
        let read = |mut row: Row| Ok((take_text(&mut row, 0)?, take_text(&mut row, 1)?));
        let mut state = rows.into_iter().map(read).collect::<Result<Vec<_>>>()?;
        // The database's own order depends on its locale.
        state.sort_unstable();
        Ok(state)
    }

    pub(super) async fn set_state(
        &self,
        scope: StateScope<'_>,
        key: &str,
        value: Option<&str>,
    ) -> Result<()> {
        scope.check_name(key)?;
        let (sql, values) = set_statement(scope, key, value);
        self.execute(&sql, &values).await.map(drop)
    }

    pub(super) async fn swap_state(
        &self,
        scope: StateScope<'_>,
        key: &str,
        expected: Option<&str>,
        new: &str,
    ) -> Result<bool> {
        scope.check_name(key)?;
        let mut values = scoped(scope, [text(key), text(new)]);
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
