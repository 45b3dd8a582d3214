//! Deleting a session or a user, and keeping out those who began before.
//!
//! A fence is the id of a session's row, which is never used again. A deletion removes the rows of
//! its sessions first, and a fenced write first locks its own. So either the write finds none, or
//! the deletion waits for it and removes what it wrote. Nothing is kept about who was deleted.

use haversack::store::SessionId;
use haversack_wire::Result;

use super::journal::{IS_SESSION, names};
use super::tables::{OF_USER, Tables, User};
use super::text::{take_text, text};
use crate::database::{Transaction, Value};

#[derive(Clone)]
pub(super) struct Fence {
    pub(super) session: SessionId,
    pub(super) row: i64,
}

impl Tables {
    /// Whether this handle may still write. If so, a deletion waits for the transaction.
    pub(super) async fn passes_fence(&self, open: &mut Transaction) -> Result<bool> {
        let Some(fence) = &self.fence else { return Ok(true) };
        let select = self.database.dialect().pick(
            "SELECT 1 FROM {prefix}sessions WHERE id = $1",
            "SELECT 1 FROM {prefix}sessions WHERE id = $1 FOR KEY SHARE",
        );
        Ok(open.fetch_optional(&self.sql(select), &[fence.row.into()]).await?.is_some())
    }

    pub(super) async fn delete_session(
        &self,
        open: &mut Transaction,
        session: &SessionId,
    ) -> Result<()> {
        self.delete_owned(open, IS_SESSION, "scope IN ('session', 'signal')", &names(session)).await
    }

    pub(super) async fn delete_user(&self, open: &mut Transaction, user: &User) -> Result<()> {
        self.delete_owned(open, OF_USER, "scope IN ('user', 'session', 'signal')", &user.names())
            .await?;
        self.delete_memories(open, user, None).await.map(drop)
    }

    pub(super) async fn list_users(&self, app: &str) -> Result<Vec<String>> {
        let select = "SELECT user_id FROM {prefix}sessions WHERE app = $1 \
            UNION SELECT user_id FROM {prefix}memories WHERE app = $1 \
            UNION SELECT user_id FROM {prefix}artifacts WHERE app = $1 AND scope <> 'app' \
            UNION SELECT user_id FROM {prefix}state \
                WHERE app = $1 AND scope IN ('user', 'session', 'signal')";
        let rows = self.fetch(select, &[text(app)]).await?;
        rows.into_iter().map(|mut row| take_text(&mut row, 0)).collect()
    }

    async fn delete_owned(
        &self,
        open: &mut Transaction,
        owner: &str,
        scopes: &str,
        names: &[Value],
    ) -> Result<()> {
        let delete = format!(
            "DELETE FROM {{prefix}}sessions WHERE {owner} RETURNING id, app, user_id, session_id"
        );
        for mut row in open.fetch_all(&self.sql(&delete), names).await? {
            let id: [Value; 1] = [row.take(0)?];
            let [app, user, name] = [1, 2, 3].map(|column| take_text(&mut row, column));
            self.signal_deletion(open, &SessionId::new(app?, user?, name?)).await?;
            open.execute(&self.sql("DELETE FROM {prefix}entries WHERE session = $1"), &id).await?;
        }
        let owned = format!("{owner} AND {scopes}");
        let delete = format!("DELETE FROM {{prefix}}state WHERE {owned}");
        open.execute(&self.sql(&delete), names).await?;
        self.delete_artifact_rows(open, &owned, names).await.map(drop)
    }
}
