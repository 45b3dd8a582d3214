//! What every part of the store shares: the database, and how rows name their owner.

use std::fmt::Write as _;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use haversack::store::{Owner, SessionId};
use haversack_wire::Result;

use super::erasure::Fence;
use super::objects::Objects;
use super::queue::Queue;
use super::receipts::Receipts;
use super::text::text;
use super::watchers::Watchers;
use crate::database::{Attempts, Database, Dialect, Row, Transaction, Value};

/// Matches the rows of one user, given [`User::names`].
pub(super) const OF_USER: &str = "app = $1 AND user_id = $2";

/// Matches the rows of one owner, given [`scoped`] parameters.
pub(super) const IN_SCOPE: &str = "app = $1 AND user_id = $2 AND session_id = $3 AND scope = $4";

/// The owner as `$1` to `$4`, and then `rest`.
pub(super) fn scoped<const N: usize>(owner: Owner<'_>, rest: [Value; N]) -> Vec<Value> {
    columns(owner).into_iter().map(text).chain(rest).collect()
}

/// `app, user_id, session_id, scope`.
pub(super) fn columns(owner: Owner<'_>) -> [&str; 4] {
    [
        owner.app(),
        owner.user().unwrap_or_default(),
        owner.session().unwrap_or_default(),
        owner.kind(),
    ]
}

/// `($1, $2), ($3, $4), …` for `rows` rows of `columns` parameters, numbered after `taken`.
pub(super) fn placeholders(taken: usize, rows: usize, columns: usize) -> String {
    let mut sql = String::new();
    for index in 0..rows * columns {
        let before = match (index, index % columns) {
            (0, _) => "(",
            (_, 0) => "), (",
            _ => ", ",
        };
        let _ = write!(sql, "{before}${}", taken + index + 1);
    }
    sql + ")"
}

#[derive(Clone)]
pub(super) struct User {
    pub(super) app: String,
    pub(super) id: String,
}

impl User {
    pub(super) fn new(app: &str, id: &str) -> Self {
        Self { app: app.into(), id: id.into() }
    }

    pub(super) fn names(&self) -> [Value; 2] {
        [text(&self.app), text(&self.id)]
    }

    pub(super) fn owner(&self) -> Owner<'_> {
        Owner::User { app: &self.app, user: &self.id }
    }
}

/// An [`Owner`] that a task can keep.
#[derive(Clone)]
pub(super) enum OwnedOwner {
    App(String),
    User(User),
    Session(SessionId),
}

impl OwnedOwner {
    pub(super) fn new(owner: Owner<'_>) -> Self {
        match (owner, owner.user()) {
            (Owner::Session(session), _) => Self::Session(session.clone()),
            (_, Some(user)) => Self::User(User::new(owner.app(), user)),
            (_, None) => Self::App(owner.app().into()),
        }
    }

    pub(super) fn get(&self) -> Owner<'_> {
        match self {
            Self::App(app) => Owner::App(app),
            Self::User(user) => user.owner(),
            Self::Session(session) => Owner::Session(session),
        }
    }
}

/// One handle on the store's tables.
#[derive(Clone)]
pub(super) struct Tables {
    pub(super) database: Database,
    pub(super) has_pgvector: bool,
    pub(super) objects: Option<Objects>,
    pub(super) fence: Option<Fence>,
    pub(super) shared: Arc<Shared>,
}

/// What the handles on one store have in common.
pub(super) struct Shared {
    pub(super) queue: Queue,
    pub(super) receipts: Receipts,
    pub(super) watchers: Watchers,
    pub(super) shortest_lease_millis: AtomicU64,
}

impl Tables {
    pub(super) fn sql(&self, template: &str) -> String {
        self.database.sql(template)
    }

    /// Does `work` on one snapshot, and again if the database was away.
    pub(super) async fn read<T, F>(&self, work: impl Fn(Transaction) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.read_after("", work).await
    }

    /// The same for work that reads a few rows in the order of their key. Postgres takes every
    /// session for as short as most are, and would sort the whole journal of an old one.
    pub(super) async fn read_along_keys<T, F>(&self, work: impl Fn(Transaction) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        self.read_after("SET LOCAL enable_sort = off", work).await
    }

    async fn read_after<T, F>(&self, script: &str, work: impl Fn(Transaction) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let work = &work;
        let begin = |limit| self.database.read_within(limit, script);
        self.retried(|limit| async move { work(begin(limit).await?).await }).await
    }

    /// Reads with one statement.
    pub(super) async fn fetch(&self, template: &str, values: &[Value]) -> Result<Vec<Row>> {
        let sql = &self.sql(template);
        match self.database.dialect() {
            Dialect::Sqlite => self.retried(|_| self.database.pool().fetch_all(sql, values)).await,
            // Only in a transaction can the server be told when to give up.
            Dialect::Postgres => {
                self.read(|mut open| async move { open.fetch_all(sql, values).await }).await
            }
        }
    }

    async fn retried<T, F>(&self, attempt: impl Fn(Duration) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let _turn = self.shared.queue.turn_to_read().await;
        let mut attempts = Attempts::new(&self.database);
        loop {
            if let Some(ended) = attempts.make(attempt(attempts.limit())).await {
                return ended;
            }
        }
    }

    /// Waits for any other write with the same `lock`, and keeps them waiting.
    pub(super) async fn take_turns(&self, open: &mut Transaction, lock: &[&str]) -> Result<()> {
        open.lock(&format!("{}{lock:?}", self.database.prefix())).await
    }

    /// Inserts many rows in few statements. `target` is a table and its columns.
    pub(super) async fn insert<const N: usize>(
        &self,
        transaction: &mut Transaction,
        target: &str,
        rows: Vec<[Value; N]>,
    ) -> Result<()> {
        const MOST_ROWS: usize = 256;
        let mut rest = &rows[..];
        while !rest.is_empty() {
            // Powers of two keep the number of distinct prepared statements small.
            let (batch, after) = rest.split_at(1 << rest.len().min(MOST_ROWS).ilog2());
            let sql = format!("INSERT INTO {target} VALUES {}", placeholders(0, batch.len(), N));
            transaction.execute(&self.sql(&sql), batch.as_flattened()).await?;
            rest = after;
        }
        Ok(())
    }
}
