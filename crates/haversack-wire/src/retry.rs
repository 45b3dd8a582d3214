//! When a failed request is tried again.

use std::time::Duration;

use crate::error::Error;

/// When a failed request is tried again.
///
/// Only a [retryable](Error::is_retryable) error is, and only while nothing of the reply has
/// reached the caller. By default there are two retries, after about 0.5 s and 1 s, or after the
/// time that the provider asks for: in `retry-after-ms`, else `Retry-After`, else Gemini's
/// `retryDelay`. A value that makes no sense is ignored.
///
/// ```
/// # use haversack_wire::Retry;
/// # use std::time::Duration;
/// let patient = Retry::new().max_retries(6).max_delay(Duration::from_secs(30));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Retry {
    max_retries: u32,
    initial_delay: Duration,
    max_delay: Duration,
    max_retry_after: Duration,
}

impl Retry {
    /// The default policy.
    pub fn new() -> Self {
        Self {
            max_retries: 2,
            initial_delay: Duration::from_millis(500),
            max_delay: Duration::from_secs(8),
            max_retry_after: Duration::from_secs(60),
        }
    }

    /// Never try again.
    pub fn none() -> Self {
        Self::new().max_retries(0)
    }

    /// How many attempts may follow the first. Default: 2.
    #[must_use]
    pub fn max_retries(self, max_retries: u32) -> Self {
        Self { max_retries, ..self }
    }

    /// The wait before the first retry. It doubles each time, and up to a quarter of it is taken
    /// off at random. Default: 0.5 s.
    #[must_use]
    pub fn initial_delay(self, initial_delay: Duration) -> Self {
        Self { initial_delay, ..self }
    }

    /// Where the doubling stops. Default: 8 s.
    #[must_use]
    pub fn max_delay(self, max_delay: Duration) -> Self {
        Self { max_delay, ..self }
    }

    /// The longest wait that a provider may ask for. If it asks for more, its error is returned at
    /// once, with [`Error::retry_after`]. Default: 60 s.
    #[must_use]
    pub fn max_retry_after(self, max_retry_after: Duration) -> Self {
        Self { max_retry_after, ..self }
    }

    pub(crate) fn allows(&self, retries: u32) -> bool {
        retries < self.max_retries
    }

    /// Waits until it is time to try again after `error`, or gives the error back.
    pub(crate) async fn pause(&self, retries: u32, error: Error) -> Result<(), Error> {
        let Some(delay) = self.delay(retries, &error) else { return Err(error) };
        tracing::debug!(kind = ?error.kind(), status = error.status(), ?delay, "retrying a request");
        // A provider in process can be driven by any executor, but waiting takes tokio's timer.
        if tokio::runtime::Handle::try_current().is_err() {
            return Err(error);
        }
        Box::pin(tokio::time::sleep(delay)).await;
        Ok(())
    }

    fn delay(&self, retries: u32, error: &Error) -> Option<Duration> {
        if !self.allows(retries) || !error.is_retryable() {
            return None;
        }
        if let Some(asked) = error.retry_after() {
            return (asked <= self.max_retry_after).then_some(asked);
        }
        let full =
            self.initial_delay.saturating_mul(2_u32.saturating_pow(retries)).min(self.max_delay);
        let jitter = getrandom::u32().unwrap_or_default() % 256;
        Some(full - full / 1024 * jitter)
    }
}

impl Default for Retry {
    fn default() -> Self {
        Self::new()
    }
}
