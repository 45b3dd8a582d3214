//! What a worker does for a workflow.

#![allow(unreachable_pub, reason = "Temporal's macros make public items")]

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::FutureExt;
use haversack::{Advanced, BoxFuture, CancelToken, Error, ErrorKind, Result, SessionId};
use temporalio_macros::activities;
use temporalio_sdk::ApplicationFailure;
use temporalio_sdk::activities::{ActivityContext, ActivityError};

use crate::client::{Assignment, Queue};
use crate::workflow::{LONGEST_BACKOFF, Report};

/// How often to look whether another run has let go of a session.
const HELD_POLL: Duration = Duration::from_millis(500);

/// An agent with its context. It is given how many requests to make, and when to leave off.
pub(crate) type Turn =
    Box<dyn Fn(u32, CancelToken) -> BoxFuture<'static, Result<Advanced>> + Send + Sync>;
/// `Err` at once if this worker has not got the agent, or cannot read the seed.
pub(crate) type Prepare =
    dyn Fn(SessionId, Assignment) -> Result<BoxFuture<'static, Result<Turn>>> + Send + Sync;

pub(crate) type OnError = dyn Fn(&SessionId, &Error) + Send + Sync;

pub(crate) struct Settings {
    pub(crate) requests_per_activity: u32,
    pub(crate) max_attempts: u32,
    pub(crate) on_error: Box<OnError>,
}

pub struct Activities {
    pub(crate) queue: Queue,
    pub(crate) prepare: Box<Prepare>,
    pub(crate) settings: Settings,
    pub(crate) shutdown: CancelToken,
}

struct Setback {
    error: Error,
    may_pass: bool,
}

#[activities]
impl Activities {
    #[activity(name = "haversack.advance")]
    pub async fn advance(
        self: Arc<Self>,
        ctx: ActivityContext,
        session: SessionId,
    ) -> Result<Report, ActivityError> {
        let leave = CancelToken::new();
        // Left off rather than dropped, so that a tool which is running gets to store its result.
        let watch = async {
            tokio::select! {
                () = ctx.cancelled() => {}
                () = self.shutdown.cancelled() => {}
            }
            leave.cancel();
            std::future::pending().await
        };
        let report = tokio::select! {
            report = self.attempt(&session, ctx.info().attempt, &leave) => report,
            report = watch => report,
            report = self.heartbeat(&ctx) => report,
        };
        if ctx.is_cancelled() { Err(ActivityError::cancelled()) } else { report }
    }

    #[activity(name = "haversack.stop")]
    pub async fn stop(
        self: Arc<Self>,
        _ctx: ActivityContext,
        session: SessionId,
    ) -> Result<(), ActivityError> {
        self.queue.sessions.stop(&session).await.map(drop).map_err(|error| failure(&error, true))
    }
}

impl Activities {
    async fn heartbeat<T>(&self, ctx: &ActivityContext) -> T {
        let timeout = ctx.info().heartbeat_timeout.unwrap_or(self.queue.patience());
        loop {
            tokio::time::sleep(timeout / 4).await;
            let _ = ctx.record_heartbeat(()).await;
        }
    }

    async fn attempt(
        &self,
        session: &SessionId,
        attempt: u32,
        leave: &CancelToken,
    ) -> Result<Report, ActivityError> {
        // One that makes a single request counts the tries of that request, and of no later one.
        let requests = if attempt == 1 { self.settings.requests_per_activity } else { 1 };
        // A panic's message would go into Temporal's history.
        let work = AssertUnwindSafe(self.work(session, requests, leave)).catch_unwind().await;
        let panicked = |_| Err(Error::new(ErrorKind::Config, "the worker's code panicked").into());
        let Setback { error, may_pass } = match work.unwrap_or_else(panicked) {
            Ok(advanced) => return Ok(report(advanced)),
            Err(setback) => setback,
        };
        let _ = catch_unwind(AssertUnwindSafe(|| (self.settings.on_error)(session, &error)));
        if may_pass && attempt < self.settings.max_attempts {
            return Err(failure(&error, true));
        }
        match self.queue.sessions.give_up(session, &error).await {
            Ok(Advanced::Done) => Err(failure(&error, false)),
            // Until the failure is stored, the turn is open.
            Ok(Advanced::Held) => Err(failure(&error, true)),
            Ok(advanced) => Ok(report(advanced)),
            Err(error) => Err(failure(&error, true)),
        }
    }

    async fn work(
        &self,
        session: &SessionId,
        requests: u32,
        leave: &CancelToken,
    ) -> Result<Advanced, Setback> {
        let assignment = Assignment::of(&self.queue.sessions, session).await?;
        let Some(assignment) = assignment.filter(|it| it.task_queue == self.queue.name) else {
            return Ok(Advanced::Done);
        };
        // In the middle of a deploy, the next try may reach a worker that knows better.
        let turn = (self.prepare)(session.clone(), assignment)
            .map_err(|error| Setback { error, may_pass: true })?
            .await?;
        loop {
            match turn(requests, leave.clone()).await? {
                Advanced::Held if !leave.is_cancelled() => tokio::time::sleep(HELD_POLL).await,
                advanced => return Ok(advanced),
            }
        }
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        let is_stores = matches!(error.kind(), ErrorKind::Conflict | ErrorKind::Store);
        Self { may_pass: error.is_retryable() || is_stores, error }
    }
}

fn report(advanced: Advanced) -> Report {
    let left = |deadline: SystemTime| {
        let left = deadline.duration_since(SystemTime::now()).unwrap_or_default();
        u64::try_from(left.as_millis() + 1).unwrap_or(u64::MAX)
    };
    match advanced {
        Advanced::Done => Report::Done,
        Advanced::Waiting(deadline) => Report::Waiting { ms_to_deadline: deadline.map(left) },
        _ => Report::More,
    }
}

/// Only the kind, since an error's text may hold anything.
fn failure(error: &Error, is_retried: bool) -> ActivityError {
    let kind = format!("{:?}", error.kind());
    // Nothing cuts the pause short, not even a stop and a new turn.
    let pause = error.retry_after().filter(|_| is_retried).map(|asked| asked.min(LONGEST_BACKOFF));
    let failure = ApplicationFailure::builder(format!("the turn met an error of kind {kind}"))
        .type_name(kind)
        .non_retryable(!is_retried)
        .maybe_next_retry_delay(pause)
        .build();
    ActivityError::application(failure)
}
