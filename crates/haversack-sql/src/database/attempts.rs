//! Trying again when the database is away, or a connection has gone silent.

use std::time::Duration;

use haversack_wire::Result;
use tokio::time::{sleep, timeout};

use super::error::{is_passing, is_pool_timeout};
use super::handle::Database;
use super::timeout::patience;

const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(250);

/// The tries at one operation. They have no end of their own: run them in [`Database::timed`].
pub(crate) struct Attempts<'a> {
    database: &'a Database,
    limit: Duration,
    pause: Duration,
}

impl<'a> Attempts<'a> {
    pub(crate) fn new(database: &'a Database) -> Self {
        let limit = database.dialect().pick(Duration::MAX, patience(database.time_limit()));
        Self { database, limit, pause: FIRST_PAUSE }
    }

    /// How long the next try may take. A silent connection looks like a slow statement, so the
    /// first try is short and each that runs out gives the next three times as long.
    pub(crate) fn limit(&self) -> Duration {
        self.limit
    }

    /// Makes one try. `None` means that the next is due.
    pub(crate) async fn make<T>(
        &mut self,
        attempt: impl Future<Output = Result<T>>,
    ) -> Option<Result<T>> {
        let dialect = self.database.dialect();
        match timeout(self.limit, attempt).await {
            Ok(Err(error)) if is_passing(&error, dialect) => {
                if self.pause == FIRST_PAUSE {
                    tracing::warn!(%error, "the database is away or busy; trying again");
                }
                if is_pool_timeout(&error) {
                    self.database.pool().discard_idle();
                }
                sleep(self.pause).await;
                self.pause = LONGEST_PAUSE.min(self.pause * 2);
                None
            }
            Ok(ended) => Some(ended),
            Err(_) => {
                tracing::warn!(waited = ?self.limit, "the database is silent; trying again");
                self.database.pool().discard_idle();
                self.limit = self.limit.saturating_mul(3);
                None
            }
        }
    }
}
