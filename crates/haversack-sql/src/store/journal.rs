//! Sessions: their journals and leases, and listing and deleting them.

use haversack::store::{Commit, Journal, Owner, SessionId, SessionInfo};
use haversack_wire::{Error, ErrorKind, Result};

use super::state::set_statement;
use super::tables::Tables;
use super::text::{integer, millis, plain, take_text, take_time, text};
use crate::database::{Row, Transaction, Value};

const IS_SESSION: &str = "app = $1 AND user_id = $2 AND session_id = $3";
const HEAD_COLUMNS: &str = "id, revision, CASE WHEN lease_until > {now} THEN writer END";

/// A session's own row.
struct Head {
    id: i64,
    revision: u64,
    writer: Option<String>,
}

impl Head {
    fn read(mut row: Row) -> Result<Self> {
        let writer = row.take::<Option<String>>(2)?.map(plain);
        Ok(Self { id: row.take(0)?, revision: row.take(1)?, writer })
    }
}

fn names(session: &SessionId) -> [Value; 3] {
    [session.app(), session.user(), session.id()].map(text)
}

impl Tables {
    pub(super) async fn load(&self, session: &SessionId) -> Result<Journal> {
        let mut journal = Journal::default();
        let mut transaction = self.database.read().await?;
        let select = format!("SELECT {HEAD_COLUMNS} FROM {{prefix}}sessions WHERE {IS_SESSION}");
        let Some(row) = transaction.fetch_optional(&self.sql(&select), &names(session)).await?
        else {
            return Ok(journal);
        };
        let head = Head::read(row)?;
        let select =
            "SELECT entry FROM {prefix}entries WHERE session = $1 ORDER BY revision, place";
        for mut row in transaction.fetch_all(&self.sql(select), &[head.id.into()]).await? {
            journal.entries.push(take_text(&mut row, 0)?);
        }
        journal.revision = head.revision;
        journal.writer = head.writer;
        Ok(journal)
    }

    pub(super) async fn commit(&self, session: &SessionId, commit: Commit) -> Result<u64> {
        let owner = Owner::Session(session);
        owner.check_name("")?;
        let mut transaction = self.database.write_briefly().await?;
        let head = self.lock_head(&mut transaction, session).await?;
        let revision = commit.admit(session, head.revision, head.writer.as_deref())?;

        let entries = commit.entries.into_iter().enumerate();
        let rows = entries
            .map(|(place, entry)| [head.id.into(), integer(revision), integer(place), text(entry)]);
        let target = "{prefix}entries (session, revision, place, entry)";
        self.insert(&mut transaction, target, rows.collect()).await?;
        for (key, value) in &commit.state {
            let (sql, values) = set_statement(owner, key, value.as_deref());
            transaction.execute(&self.sql(&sql), &values).await?;
        }

        if revision == 0 {
            let delete = self.sql("DELETE FROM {prefix}sessions WHERE id = $1");
            transaction.execute(&delete, &[head.id.into()]).await?;
        } else {
            let update = "UPDATE {prefix}sessions \
                SET updated_at = CASE WHEN revision = $2 THEN updated_at ELSE {now} END, \
                    revision = $2, writer = $3, lease_until = {now} + $4 \
                WHERE id = $1";
            let lease = millis(commit.lease.unwrap_or_default());
            let writer = commit.lease.map(|_| text(commit.writer)).into();
            let values = [head.id.into(), integer(revision), writer, lease];
            transaction.execute(&self.sql(update), &values).await?;
        }
        transaction.commit().await?;
        Ok(revision)
    }

    /// Locks the session's row until the transaction ends, making the row if there is none.
    async fn lock_head(&self, transaction: &mut Transaction, session: &SessionId) -> Result<Head> {
        let names = names(session);
        let select = format!(
            "SELECT {HEAD_COLUMNS} FROM {{prefix}}sessions WHERE {IS_SESSION} {{for_update}}"
        );
        if let Some(row) = transaction.fetch_optional(&self.sql(&select), &names).await? {
            return Head::read(row);
        }
        // The update changes nothing; it locks and returns a row that another writer just made.
        let insert = format!(
            "INSERT INTO {{prefix}}sessions (app, user_id, session_id, revision, updated_at) \
             VALUES ($1, $2, $3, 0, {{now}}) \
             ON CONFLICT (app, user_id, session_id) DO UPDATE SET app = excluded.app \
             RETURNING {HEAD_COLUMNS}"
        );
        let row = transaction.fetch_optional(&self.sql(&insert), &names).await?;
        let refused = "the database dropped a new session's row; check the table's triggers";
        Head::read(row.ok_or_else(|| Error::new(ErrorKind::Store, refused))?)
    }

    pub(super) async fn list_sessions(
        &self,
        app: &str,
        user: Option<&str>,
    ) -> Result<Vec<SessionInfo>> {
        let owned = if user.is_some() { "app = $1 AND user_id = $2" } else { "app = $1" };
        let select = format!(
            "SELECT user_id, session_id, max(revision), max(updated_at) FROM (
                SELECT user_id, session_id, revision, updated_at FROM {{prefix}}sessions AS head
                    WHERE {owned}
                    AND EXISTS (SELECT 1 FROM {{prefix}}entries WHERE session = head.id)
                UNION ALL SELECT user_id, session_id, 0, updated_at FROM {{prefix}}state
                    WHERE {owned} AND scope = 'session'
                UNION ALL SELECT user_id, session_id, 0, created_at FROM {{prefix}}artifacts
                    WHERE {owned} AND scope = 'session'
            ) AS content GROUP BY user_id, session_id"
        );
        let values: Vec<_> = [app].into_iter().chain(user).map(text).collect();
        let read = |mut row: Row| {
            let id = SessionId::new(app, take_text(&mut row, 0)?, take_text(&mut row, 1)?);
            Ok(SessionInfo::new(id, row.take(2)?, take_time(&mut row, 3)?))
        };
        self.fetch(&select, &values).await?.into_iter().map(read).collect()
    }

    pub(super) async fn delete_session(&self, session: &SessionId) -> Result<()> {
        let mut transaction = self.database.write_briefly().await?;
        self.delete_owned(&mut transaction, IS_SESSION, "scope = 'session'", &names(session))
            .await?;
        transaction.commit().await?;
        self.sweep_objects().await
    }

    pub(super) async fn delete_user(&self, app: &str, user: &str) -> Result<()> {
        let mut transaction = self.write_memories(app, user).await?;
        let (is_user, names) = ("app = $1 AND user_id = $2", [app, user].map(text));
        self.delete_owned(&mut transaction, is_user, "scope <> 'app'", &names).await?;
        self.delete_memory_rows(&mut transaction, is_user, &names).await?;
        transaction.commit().await?;
        self.sweep_objects().await
    }

    async fn delete_owned(
        &self,
        transaction: &mut Transaction,
        owner: &str,
        scopes: &str,
        names: &[Value],
    ) -> Result<()> {
        // The sessions' rows go first: that waits for a commit under way, whose rows then go too.
        let delete = format!("DELETE FROM {{prefix}}sessions WHERE {owner} RETURNING id");
        for Row(id) in transaction.fetch_all(&self.sql(&delete), names).await? {
            let delete = self.sql("DELETE FROM {prefix}entries WHERE session = $1");
            transaction.execute(&delete, &id).await?;
        }
        let owned = format!("{owner} AND {scopes}");
        let delete = format!("DELETE FROM {{prefix}}state WHERE {owned}");
        transaction.execute(&self.sql(&delete), names).await?;
        self.delete_artifact_rows(transaction, &owned, names).await.map(drop)
    }
}
