//! Sessions: their own rows, and loading and listing them.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use haversack::store::{Journal, Owner, SessionId, SessionInfo};
use haversack_wire::{Error, ErrorKind, Result};

use super::erasure::Fence;
use super::places::{last_checkpoint, line_of_checkpoint, place_of_checkpoint};
use super::tables::Tables;
use super::text::{integer, millis, plain, take_text, take_time, text};
use super::write::Write;
use crate::database::{Row, Transaction, Value};

/// Matches the rows of one session, given its [`names`].
pub(super) const IS_SESSION: &str = "app = $1 AND user_id = $2 AND session_id = $3";
pub(super) const HEAD_COLUMNS: &str = "id, revision, CASE WHEN lease_until > {now} THEN writer END";

/// A session's own row. Its revision is 0 until something is committed.
pub(super) struct Head {
    pub(super) row: i64,
    pub(super) revision: u64,
    pub(super) writer: Option<String>,
}

impl Head {
    /// Reads [`HEAD_COLUMNS`].
    pub(super) fn read(mut row: Row) -> Result<Self> {
        let writer = row.take::<Option<String>>(2)?.map(plain);
        Ok(Self { row: row.take(0)?, revision: row.take(1)?, writer })
    }
}

pub(super) fn names(session: &SessionId) -> [Value; 3] {
    [session.app(), session.user(), session.id()].map(text)
}

impl Tables {
    /// A part of the journal, and the id of the session's row if it has one.
    pub(super) async fn load(
        &self,
        session: &SessionId,
        from: usize,
        to: usize,
    ) -> Result<(Journal, Option<i64>)> {
        let load = |mut open: Transaction| async move {
            let mut journal = Journal::default();
            let select = format!(
                "SELECT {HEAD_COLUMNS}, coalesce(({}), 0), coalesce(({}), 0) \
                 FROM {{prefix}}sessions AS head WHERE {IS_SESSION}",
                last_checkpoint("revision"),
                last_checkpoint("place"),
            );
            let values = [&names(session)[..], &[integer(place_of_checkpoint(from))]].concat();
            let Some(mut row) = open.fetch_optional(&self.sql(&select), &values).await? else {
                return Ok((journal, None));
            };
            let revision: u64 = row.take(3)?;
            let place: u64 = row.take(4)?;
            let head = Head::read(row)?;
            journal.first_line = line_of_checkpoint(place);

            let select = "SELECT entry FROM {prefix}entries \
                          WHERE session = $1 AND (revision, place) >= ($2, $3) \
                          ORDER BY revision, place LIMIT $4";
            let most = integer(to.saturating_sub(journal.first_line));
            let values = [head.row.into(), integer(revision), integer(place), most];
            for mut row in open.fetch_all(&self.sql(select), &values).await? {
                journal.entries.push(take_text(&mut row, 0)?);
            }
            journal.revision = head.revision;
            journal.writer = head.writer;
            Ok((journal, Some(head.row)))
        };
        self.read_along_keys(load).await
    }

    /// The journal with only the entries after `revision`, unless it does not go on from there.
    pub(super) async fn load_after(
        &self,
        session: &SessionId,
        revision: u64,
        entries: usize,
    ) -> Result<Option<Journal>> {
        let load = |mut open| async move {
            let Some(head) = self.head(&mut open, session).await? else { return Ok(None) };
            let mut journal = Journal::default();
            journal.first_line = entries;
            if head.revision != revision {
                let select = "SELECT entry, revision FROM {prefix}entries \
                              WHERE session = $1 AND revision > $2 ORDER BY revision, place";
                let values = [head.row.into(), integer(revision)];
                let mut rows = open.fetch_all(&self.sql(select), &values).await?;
                // A session that was made anew has started at another random revision.
                let next = rows.first_mut().map(|row| row.take(1)).transpose()?;
                if next != Some(revision.saturating_add(1)) {
                    return Ok(None);
                }
                journal.entries =
                    rows.iter_mut().map(|row| take_text(row, 0)).collect::<Result<_>>()?;
            }
            journal.revision = head.revision;
            journal.writer = head.writer;
            Ok(Some(journal))
        };
        self.read_along_keys(load).await
    }

    /// The id of the session's row, if it has one.
    pub(super) async fn find_row(&self, session: &SessionId) -> Result<Option<i64>> {
        let select = format!("SELECT id FROM {{prefix}}sessions WHERE {IS_SESSION}");
        let mut rows = self.fetch(&select, &names(session)).await?;
        rows.first_mut().map(|row| row.take(0)).transpose()
    }

    /// This handle behind a fence on the session's `row`, which is made if there is none.
    pub(super) async fn fenced(
        self: &Arc<Self>,
        session: SessionId,
        row: Option<i64>,
    ) -> Result<Self> {
        Owner::Session(&session).check_name("")?;
        let row = match row {
            Some(row) => row,
            None => self.write(Write::Open(session.clone())).await? as i64,
        };
        Ok(Self { fence: Some(Fence { session, row }), ..Self::clone(self) })
    }

    pub(super) async fn head(
        &self,
        open: &mut Transaction,
        session: &SessionId,
    ) -> Result<Option<Head>> {
        let select = format!("SELECT {HEAD_COLUMNS} FROM {{prefix}}sessions WHERE {IS_SESSION}");
        open.fetch_optional(&self.sql(&select), &names(session)).await?.map(Head::read).transpose()
    }

    /// Locks the session's row until the transaction ends, making the row if there is none.
    pub(super) async fn lock_head(
        &self,
        open: &mut Transaction,
        session: &SessionId,
    ) -> Result<Head> {
        // The update changes nothing; it locks and returns a row that is there.
        let insert = format!(
            "INSERT INTO {{prefix}}sessions AS head (app, user_id, session_id, revision, updated_at) \
             VALUES ($1, $2, $3, 0, {{now}}) \
             ON CONFLICT (app, user_id, session_id) DO UPDATE SET revision = head.revision \
             RETURNING {HEAD_COLUMNS}"
        );
        let row = open.fetch_optional(&self.sql(&insert), &names(session)).await?;
        let refused = "the database dropped a new session's row; check the table's triggers";
        Head::read(row.ok_or_else(|| Error::new(ErrorKind::Store, refused))?)
    }

    pub(super) async fn list_sessions(
        &self,
        app: &str,
        user: Option<&str>,
        after: Option<&SessionInfo>,
        limit: usize,
    ) -> Result<Vec<SessionInfo>> {
        let owned = if user.is_some() { "app = $1 AND user_id = $2" } else { "app = $1" };
        let mut values: Vec<_> = [app].into_iter().chain(user).map(text).collect();
        let bytes = self.database.dialect().pick("", r#" COLLATE "C""#);
        let order = format!("-max(updated_at), user_id{bytes}, session_id{bytes}");
        let mut having = String::new();
        if let Some(SessionInfo { id, updated, .. }) = after {
            let [time, user, name] = [1, 2, 3].map(|later| values.len() + later);
            having = format!("HAVING ({order}) > (0 - ${time}, ${user}, ${name})");
            let since = updated.duration_since(UNIX_EPOCH).unwrap_or_default();
            values.extend([millis(since), text(id.user()), text(id.id())]);
        }
        values.push(integer(limit));
        let limit = values.len();
        let select = format!(
            "SELECT user_id, session_id, max(revision), max(updated_at) FROM (
                SELECT user_id, session_id, revision, updated_at FROM {{prefix}}sessions AS head
                    WHERE {owned}
                    AND EXISTS (SELECT 1 FROM {{prefix}}entries WHERE session = head.id)
                UNION ALL SELECT user_id, session_id, 0, updated_at FROM {{prefix}}state
                    WHERE {owned} AND scope = 'session' AND substr(name, 1, 5) <> 'temp:'
                UNION ALL SELECT user_id, session_id, 0, created_at FROM {{prefix}}artifacts
                    WHERE {owned} AND scope = 'session'
            ) AS content GROUP BY user_id, session_id {having} ORDER BY {order} LIMIT ${limit}"
        );
        let read = |mut row: Row| {
            let id = SessionId::new(app, take_text(&mut row, 0)?, take_text(&mut row, 1)?);
            Ok(SessionInfo::new(id, row.take(2)?, take_time(&mut row, 3)?))
        };
        self.fetch(&select, &values).await?.into_iter().map(read).collect()
    }
}
