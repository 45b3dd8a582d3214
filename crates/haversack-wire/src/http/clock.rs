//! The timeouts of one attempt.

use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::task::Poll;
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

use crate::connection::Settings;
use crate::error::{Error, ErrorKind, Result};

const CONNECT: Duration = Duration::from_secs(10);
/// A plain reply is silent until it is whole, so it has no idle timeout beside this.
const PLAIN_TOTAL: Duration = Duration::from_secs(10 * 60);
const STREAM_TOTAL: Duration = Duration::from_secs(60 * 60);
const STREAM_IDLE: Duration = Duration::from_secs(5 * 60);
/// Stands for any longer wait, which might overflow an `Instant`.
const FOR_EVER: Duration = Duration::from_secs(365 * 24 * 60 * 60);

pub(super) fn connect_timeout(settings: &Settings) -> Duration {
    settings.connect_timeout.unwrap_or(CONNECT).min(FOR_EVER)
}

pub(super) struct Clock {
    total: Duration,
    idle: Duration,
    deadline: Instant,
    /// One timer for the whole attempt: moving it later is far cheaper than making another.
    timer: Pin<Box<Sleep>>,
}

impl Clock {
    pub(super) fn start(settings: &Settings, stream: bool) -> Self {
        let (total, idle) =
            if stream { (STREAM_TOTAL, STREAM_IDLE) } else { (PLAIN_TOTAL, FOR_EVER) };
        let total = settings.total_timeout.unwrap_or(total).min(FOR_EVER);
        let idle = settings.idle_timeout.unwrap_or(idle).min(FOR_EVER);
        let deadline = Instant::now() + total;
        Self { total, idle, deadline, timer: Box::pin(sleep_until(deadline)) }
    }

    /// Waits for the server's next sign of life.
    pub(super) async fn wait<T>(&mut self, next: impl Future<Output = T>) -> Result<T> {
        let now = Instant::now();
        // Checked first, since a server may always have more ready.
        if now >= self.deadline {
            return Err(timed_out(NOT_COMPLETE, self.total));
        }
        let mut next = pin!(next);
        let mut armed = false;
        poll_fn(|cx| {
            if let Poll::Ready(value) = next.as_mut().poll(cx) {
                return Poll::Ready(Ok(value));
            }
            if !std::mem::replace(&mut armed, true) {
                self.timer.as_mut().reset(self.deadline.min(now + self.idle));
            }
            self.timer.as_mut().poll(cx).map(|()| match self.timer.deadline() < self.deadline {
                true => Err(timed_out(SILENT, self.idle)),
                false => Err(timed_out(NOT_COMPLETE, self.total)),
            })
        })
        .await
    }
}

const SILENT: [&str; 2] = ["the server was silent for", "idle_timeout"];
const NOT_COMPLETE: [&str; 2] = ["the reply was not complete after", "total_timeout"];

fn timed_out([what, setting]: [&str; 2], time: Duration) -> Error {
    let message = format!("{what} {time:?}; raise the model's `{setting}` to wait longer");
    Error::new(ErrorKind::Timeout, message)
}
