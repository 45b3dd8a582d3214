//! The limit on how long an operation waits for the database.

use std::time::Duration;

use haversack_wire::{Error, ErrorKind, Result};

#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub(super) limit: Duration,
    /// The method that raises it, for the error to name.
    pub(super) option: Option<&'static str>,
}

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

impl Timeout {
    pub(super) async fn run<T>(self, operation: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::time::timeout(self.limit, operation).await.unwrap_or_else(|_| {
            let raise = self.option.map(|option| format!(", or raise `{option}`"));
            let message = format!(
                "the database did not answer within {:?}; check that it is up and that nothing \
                 holds a lock{}",
                self.limit,
                raise.unwrap_or_default(),
            );
            Err(Error::new(ErrorKind::Store, message))
        })
    }
}
