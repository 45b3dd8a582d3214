//! Receiving Postgres's notifications.

use std::time::Duration;

use haversack_wire::Result;
use sqlx::postgres::{PgListener, PgPoolOptions};
use tokio::time::timeout;

use super::error::failed;
use super::handle::Database;
use super::transaction::Pool;

/// A connection that listens. It is not one of the pool's, which may have no other.
pub(crate) struct Listener {
    listener: PgListener,
    patience: Duration,
}

impl Database {
    /// `None` on SQLite, and behind a pooler, whose server connections do not stay with a client.
    pub(crate) async fn listen(&self, channel: &str) -> Result<Option<Listener>> {
        let connections = match self.pool() {
            #[cfg(feature = "sqlite")]
            Pool::Sqlite(_) => return Ok(None),
            Pool::Postgres(connections) if connections.is_pooled() => return Ok(None),
            Pool::Postgres(connections) => connections,
        };
        let patience = connections.patience;
        let options = connections.pool.connect_options().as_ref().clone();
        let own = PgPoolOptions::new().max_connections(1).connect_lazy_with(options);
        let listen = async {
            let mut listener = PgListener::connect_with(&own).await?;
            listener.eager_reconnect(false);
            listener.listen(channel).await.map(|()| listener)
        };
        let listener = within(patience, listen).await?;
        Ok(Some(Listener { listener, patience }))
    }
}

impl Listener {
    /// The next payload, or `None` after a quiet while. An error means that some may have been lost.
    pub(crate) async fn next(&mut self) -> Result<Option<String>> {
        let Ok(received) = timeout(self.patience, self.listener.try_recv()).await else {
            // Only a question tells a quiet connection from one that has gone silent.
            let ask = sqlx::raw_sql("SELECT 1").execute(&mut self.listener);
            return within(self.patience, ask).await.map(|_| None);
        };
        let closed = || failed(sqlx::Error::Io(std::io::ErrorKind::ConnectionAborted.into()));
        Ok(Some(received.map_err(failed)?.ok_or_else(closed)?.payload().to_owned()))
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    timeout(limit, work).await.unwrap_or(Err(sqlx::Error::PoolTimedOut)).map_err(failed)
}
