//! The timeouts of one attempt.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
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

/// How a reply is expected to come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pace {
    Plain,
    Stream,
    /// A plain call that is streamed underneath.
    Long,
}

pub(super) struct Clock {
    total: Duration,
    idle: Duration,
    /// Whether a silence is more likely a long thought than a dead connection.
    may_be_thinking: bool,
    deadline: Instant,
    /// One timer for the whole attempt, which is moved on only when it rings too early.
    timer: Pin<Box<Sleep>>,
}

impl Clock {
    pub(super) fn start(settings: &Settings, pace: Pace) -> Self {
        let (total, idle) = match pace {
            Pace::Plain => (PLAIN_TOTAL, FOR_EVER),
            Pace::Stream => (STREAM_TOTAL, STREAM_IDLE),
            Pace::Long => (STREAM_TOTAL, PLAIN_TOTAL),
        };
        let may_be_thinking = pace == Pace::Long && settings.idle_timeout.is_none();
        let total = settings.total_timeout.unwrap_or(total).min(FOR_EVER);
        let idle = settings.idle_timeout.unwrap_or(idle).min(FOR_EVER);
        let now = Instant::now();
        let timer = Box::pin(sleep_until(now + total.min(idle)));
        Self { total, idle, may_be_thinking, deadline: now + total, timer }
    }

    /// Waits for the server's next sign of life, which `poll` gives.
    pub(super) fn wait<T>(
        &mut self,
        mut poll: impl FnMut(&mut Context<'_>) -> Poll<T>,
    ) -> impl Future<Output = Result<T>> {
        let since = Instant::now();
        poll_fn(move |cx| {
            // Checked first, since a server may always have more ready.
            if since >= self.deadline {
                return Poll::Ready(Err(self.overdue()));
            }
            match poll(cx) {
                Poll::Ready(value) => Poll::Ready(Ok(value)),
                Poll::Pending => self.poll_timeout(cx, since).map(Err),
            }
        })
    }

    fn poll_timeout(&mut self, cx: &mut Context<'_>, since: Instant) -> Poll<Error> {
        loop {
            ready!(self.timer.as_mut().poll(cx));
            let due = self.deadline.min(since + self.idle);
            if self.timer.deadline() >= due {
                return Poll::Ready(if due < self.deadline {
                    self.silent()
                } else {
                    self.overdue()
                });
            }
            self.timer.as_mut().reset(due);
        }
    }

    #[cold]
    fn silent(&self) -> Error {
        timed_out("the server was silent for", self.idle, "idle_timeout")
            .with_retryable(!self.may_be_thinking)
    }

    /// Another attempt would take as long, and each may be billed.
    #[cold]
    fn overdue(&self) -> Error {
        timed_out("the reply was not complete after", self.total, "total_timeout")
            .with_retryable(false)
    }
}

fn timed_out(what: &str, time: Duration, setting: &str) -> Error {
    let message = format!("{what} {time:?}; raise the model's `{setting}` to wait longer");
    Error::new(ErrorKind::Timeout, message)
}
