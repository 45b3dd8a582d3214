//! Telling other processes that a session has changed, in the transaction that changes it.
//!
//! A signal is a notification on Postgres, and a new random value in a row of the state table, for
//! those who cannot listen. The writer does not know which kind of watcher there is.

use std::collections::HashMap;

use haversack::store::SessionId;
use haversack_wire::{Result, unique_id};
use sha2::{Digest as _, Sha256};

use super::rows::Rows;
use super::tables::Tables;
use super::text::escaped;
use crate::database::{Dialect, Transaction};

pub(super) const CHANNEL: &str = "{prefix}changes";

/// What stands for a session in a notification, which any role of the database can listen to.
pub(super) fn topic(session: &SessionId) -> String {
    let mut digest = Sha256::new();
    for part in [session.app(), session.user(), session.id()] {
        digest.update((part.len() as u64).to_le_bytes());
        digest.update(part);
    }
    hex::encode(&digest.finalize()[..12])
}

/// Sessions, as the rows of a statement.
pub(super) struct Signals(pub(super) Rows);

impl Signals {
    pub(super) fn new() -> Self {
        Self(Rows::new("app TEXT, user_id TEXT, session_id TEXT, topic TEXT, mark TEXT"))
    }

    pub(super) fn add(&mut self, session: &SessionId) {
        self.push(session, unique_id(""));
    }

    fn push(&mut self, session: &SessionId, mark: String) {
        let [app, user, id] = [session.app(), session.user(), session.id()].map(escaped);
        self.0.push(&[app, user, id, topic(session), mark].map(Into::into));
    }

    /// Sends those in `{rows}`.
    pub(super) fn statement(dialect: Dialect) -> String {
        let notify = format!(", pg_notify('{CHANNEL}', topic) AS notified");
        format!(
            "INSERT INTO {{prefix}}state (app, user_id, session_id, scope, name, value, updated_at) \
             SELECT app, user_id, session_id, 'signal', '', mark, {{now}} FROM {{rows}}{} WHERE TRUE \
             ON CONFLICT (app, user_id, session_id, scope, name) DO UPDATE SET value = excluded.value",
            dialect.pick("", &notify)
        )
    }
}

impl Tables {
    pub(super) async fn signal(&self, open: &mut Transaction, session: &SessionId) -> Result<()> {
        let dialect = self.database.dialect();
        let mut signals = Signals::new();
        signals.add(session);
        let sql = Signals::statement(dialect).replace("{rows}", &signals.0.source(dialect, 1));
        open.execute(&self.sql(&sql), &[signals.0.into_value()]).await.map(drop)
    }

    /// Signals that a session is gone. Those who poll see its row go.
    pub(super) async fn signal_deletion(
        &self,
        open: &mut Transaction,
        session: &SessionId,
    ) -> Result<()> {
        if self.database.dialect() == Dialect::Postgres {
            let notify = self.sql(&format!("SELECT pg_notify('{CHANNEL}', $1)"));
            open.execute(&notify, &[topic(session).into()]).await?;
        }
        Ok(())
    }

    /// The last signal of each of `sessions`, which are not none, by topic.
    pub(super) async fn last_signals(
        &self,
        sessions: &[SessionId],
    ) -> Result<HashMap<String, Option<String>>> {
        let mut wanted = Signals::new();
        sessions.iter().for_each(|session| wanted.push(session, String::new()));
        let select = format!(
            "SELECT topic, (SELECT value FROM {{prefix}}state AS kept \
                 WHERE kept.app = given.app AND kept.user_id = given.user_id \
                 AND kept.session_id = given.session_id AND scope = 'signal' AND name = '') \
             FROM {}",
            wanted.0.source(self.database.dialect(), 1)
        );
        let rows = self.fetch(&select, &[wanted.0.into_value()]).await?;
        rows.into_iter().map(|mut row| Ok((row.take(0)?, row.take(1)?))).collect()
    }
}
