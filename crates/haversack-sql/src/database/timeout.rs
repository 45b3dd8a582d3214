//! The limit on how long an operation waits for the database.

use std::time::Duration;

use haversack_wire::{Error, ErrorKind};

#[derive(Clone, Copy)]
pub(super) struct Timeout {
    pub(super) limit: Duration,
    /// The method that raises it, for the error to name.
    pub(super) option: Option<&'static str>,
}

pub(crate) const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// How much of `limit` to wait before a connection is taken for silent.
pub(super) fn patience(limit: Duration) -> Duration {
    (limit / 8).clamp(Duration::from_millis(50), Duration::from_secs(5))
}

impl Timeout {
    pub(super) fn error(self) -> Error {
        let raise = self.option.map(|option| format!(", or raise `{option}`"));
        let message = format!(
            "the database did not answer within {:?}; check that it is up and that nothing holds \
             a lock{}",
            self.limit,
            raise.unwrap_or_default(),
        );
        Error::new(ErrorKind::Store, message)
    }
}
