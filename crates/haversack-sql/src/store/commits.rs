//! Committing to any number of sessions with the same few statements.

use std::collections::{BTreeMap, HashMap};

use haversack::store::{Commit, SessionId};
use haversack_wire::Result;

use super::journal::{HEAD_COLUMNS, Head};
use super::places::places;
use super::rows::Rows;
use super::signals::Signals;
use super::tables::Tables;
use super::text::{escaped, plain, take_text, whole_millis};
use super::write::Outcome;
use crate::database::{Dialect, Transaction};

const KEY: &str = "app TEXT, user_id TEXT, session_id TEXT, name TEXT";

/// A commit, and the id of its session's row.
#[derive(Clone, Copy)]
pub(super) struct Entering<'a> {
    pub(super) row: i64,
    pub(super) session: &'a SessionId,
    pub(super) commit: &'a Commit,
}

/// What the admitted commits add up to.
struct Changes {
    heads: Rows,
    entries: Rows,
    written: Rows,
    removed: Rows,
    signals: Signals,
}

impl Tables {
    /// Makes those of `commits` whose sessions can be locked without waiting, one for each session.
    pub(super) async fn commit_unlocked(
        &self,
        open: &mut Transaction,
        commits: &[Option<Entering<'_>>],
    ) -> Result<Vec<Outcome>> {
        let mut wanted = Rows::new("session BIGINT");
        commits.iter().flatten().for_each(|entering| wanted.push(&[entering.row.into()]));
        let mut heads = HashMap::new();
        if !wanted.is_empty() {
            let dialect = self.database.dialect();
            let select = format!(
                "SELECT {HEAD_COLUMNS} FROM {{prefix}}sessions WHERE {} {}",
                is_among(dialect, &wanted.source(dialect, 1)),
                dialect.pick("", "FOR NO KEY UPDATE SKIP LOCKED"),
            );
            for row in open.fetch_all(&self.sql(&select), &[wanted.into_value()]).await? {
                let head = Head::read(row)?;
                heads.insert(head.row, head);
            }
        }
        let mut places = Vec::new();
        let mut locked = Vec::new();
        for (place, entering) in commits.iter().enumerate() {
            if let Some(entering) = entering
                && let Some(head) = heads.remove(&entering.row)
            {
                places.push(place);
                locked.push((*entering, head));
            }
        }
        let mut outcomes: Vec<_> = commits.iter().map(|_| Outcome::Alone).collect();
        for (place, done) in places.into_iter().zip(self.commit_locked(open, &locked).await?) {
            outcomes[place] = Outcome::Done(done);
        }
        Ok(outcomes)
    }

    /// Makes one commit, once its session can be locked.
    pub(super) async fn commit_waiting(
        &self,
        open: &mut Transaction,
        session: &SessionId,
        commit: &Commit,
    ) -> Result<Result<u64>> {
        // A writer from before a deletion must not leave a row with the user's name.
        if self.head(open, session).await?.is_none()
            && let Err(refused) = commit.admit(session, 0, None)
        {
            return Ok(Err(refused));
        }
        let head = self.lock_head(open, session).await?;
        let locked = [(Entering { row: head.row, session, commit }, head)];
        Ok(self.commit_locked(open, &locked).await?.remove(0))
    }

    /// Gives each commit's revision, or why it was refused.
    async fn commit_locked(
        &self,
        open: &mut Transaction,
        locked: &[(Entering<'_>, Head)],
    ) -> Result<Vec<Result<u64>>> {
        let stored = self.expected_keys(open, locked).await?;
        let mut changes = Changes::new();
        let admit = |(entering, head): &(Entering<'_>, Head)| {
            let Entering { row, session, commit } = *entering;
            let revision = commit.admit(session, head.revision, head.writer.as_deref())?;
            commit.admit_state(|key| stored.get(&row)?.get(key)?.as_deref())?;
            changes.add(*entering, revision);
            Ok(revision)
        };
        let revisions = locked.iter().map(admit).collect();
        self.store_changes(open, changes).await?;
        Ok(revisions)
    }

    /// The stored values of the keys that the commits expect, by row and key.
    async fn expected_keys(
        &self,
        open: &mut Transaction,
        locked: &[(Entering<'_>, Head)],
    ) -> Result<HashMap<i64, HashMap<String, Option<String>>>> {
        let mut keys = Rows::new(format!("{KEY}, session BIGINT"));
        for (Entering { row, session, commit }, _) in locked {
            for (key, _) in &commit.expected {
                keys.push(&[&key_of(session, key)[..], &[(*row).into()]].concat());
            }
        }
        let mut stored: HashMap<_, HashMap<_, _>> = HashMap::new();
        if keys.is_empty() {
            return Ok(stored);
        }
        let select = format!(
            "SELECT session, name, (SELECT value FROM {{prefix}}state AS kept \
                 WHERE kept.app = given.app AND kept.user_id = given.user_id \
                 AND kept.session_id = given.session_id AND scope = 'session' \
                 AND kept.name = given.name) \
             FROM {}",
            keys.source(self.database.dialect(), 1)
        );
        for mut row in open.fetch_all(&self.sql(&select), &[keys.into_value()]).await? {
            let value = row.take::<Option<String>>(2)?.map(plain);
            stored.entry(row.take(0)?).or_default().insert(take_text(&mut row, 1)?, value);
        }
        Ok(stored)
    }

    async fn store_changes(&self, open: &mut Transaction, changes: Changes) -> Result<()> {
        let dialect = self.database.dialect();
        let mut parts = Vec::new();
        let mut values = Vec::new();
        for (rows, template) in changes.statements(dialect) {
            if rows.is_empty() {
                continue;
            }
            let sql = self.sql(&template.replace("{rows}", &rows.source(dialect, parts.len() + 1)));
            match dialect {
                Dialect::Sqlite => _ = open.execute(&sql, &[rows.into_value()]).await?,
                Dialect::Postgres => {
                    parts.push(format!("part_{} AS ({sql})", parts.len()));
                    values.push(rows.into_value());
                }
            }
        }
        if !parts.is_empty() {
            open.execute(&format!("WITH {} SELECT 1", parts.join(", ")), &values).await?;
        }
        Ok(())
    }
}

impl Changes {
    fn new() -> Self {
        Self {
            heads: Rows::new("session BIGINT, reached BIGINT, holder TEXT, lease BIGINT"),
            entries: Rows::new("session BIGINT, revision BIGINT, place BIGINT, entry TEXT"),
            written: Rows::new(format!("{KEY}, content TEXT")),
            removed: Rows::new(KEY),
            signals: Signals::new(),
        }
    }

    fn add(&mut self, Entering { row, session, commit }: Entering<'_>, revision: u64) {
        let holder = commit.lease.map(|_| escaped(&commit.writer));
        let lease = whole_millis(commit.lease.unwrap_or_default());
        self.heads.push(&[row.into(), revision.into(), holder.into(), lease.into()]);
        for (place, entry) in places(&commit.entries).zip(&commit.entries) {
            self.entries.push(&[row.into(), revision.into(), place.into(), escaped(entry).into()]);
        }
        if commit.is_followed {
            self.signals.add(session);
        }
        // The last write to a key counts.
        let state: BTreeMap<_, _> = commit.state.iter().map(|(key, value)| (key, value)).collect();
        for (key, value) in state {
            let key = key_of(session, key);
            match value {
                Some(value) => self.written.push(&[&key[..], &[escaped(value).into()]].concat()),
                None => self.removed.push(&key),
            }
        }
    }

    /// Each statement reads its rows from `{rows}`.
    fn statements(self, dialect: Dialect) -> [(Rows, String); 5] {
        let update = format!(
            "UPDATE {{prefix}}sessions \
             SET updated_at = CASE WHEN revision = reached THEN updated_at ELSE {{now}} END, \
                 revision = reached, writer = holder, lease_until = {{now}} + lease \
             FROM {{rows}} WHERE id = session AND {}",
            dialect.pick("TRUE".into(), is_among(dialect, "{rows}"))
        );
        let append = "INSERT INTO {prefix}entries (session, revision, place, entry) \
                      SELECT session, revision, place, entry FROM {rows}";
        // Without a WHERE, SQLite would take the ON for a join's.
        let write = "INSERT INTO {prefix}state \
            (app, user_id, session_id, scope, name, value, updated_at) \
            SELECT app, user_id, session_id, 'session', name, content, {now} FROM {rows} WHERE TRUE \
            ON CONFLICT (app, user_id, session_id, scope, name) \
            DO UPDATE SET value = excluded.value, updated_at = excluded.updated_at";
        let remove = "DELETE FROM {prefix}state WHERE (app, user_id, session_id, scope, name) IN \
            (SELECT app, user_id, session_id, CAST('session' AS TEXT), name FROM {rows})";
        [
            (self.heads, update),
            (self.entries, append.into()),
            (self.written, write.into()),
            (self.removed, remove.into()),
            (self.signals.0, Signals::statement(dialect)),
        ]
    }
}

/// The columns of [`KEY`].
fn key_of(session: &SessionId, key: &str) -> [serde_json::Value; 4] {
    [session.app(), session.user(), session.id(), key].map(|part| escaped(part).into())
}

/// Matches the sessions that `rows` name. Postgres would rather scan the table than look up the
/// hundred rows that it expects of a function, but looks up those of an array.
fn is_among(dialect: Dialect, rows: &str) -> String {
    dialect.pick(
        format!("id IN (SELECT session FROM {rows})"),
        format!("id = ANY (ARRAY(SELECT session FROM {rows}))"),
    )
}
