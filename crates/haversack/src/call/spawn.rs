//! A run that goes on in a task of its own.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use haversack_wire::{BoxFuture, Error, ErrorKind, Result};
use tokio::sync::oneshot;
use tracing::instrument::WithSubscriber;
use tracing::{Instrument, Span};

use super::Call;
use super::later_turns::LaterTurns;
use super::opening::Purpose;
use super::plan::Plan;
use crate::context::{AnyContext, Events};
use crate::driver::Step;
use crate::format::{Format, Text};
use crate::journal::Counted;
use crate::remote::{EventCursor, Follower};
use crate::response::Response;

type Ending = Result<Arc<Step>>;

/// A run that was [spawned](Call::spawn) or [submitted](crate::Agent::submit). Await it for the
/// response, or drop it: the run goes on.
pub struct RunHandle<F = Text, C = ()> {
    ending: BoxFuture<'static, Ending>,
    cursor: EventCursor,
    ctx: AnyContext,
    format: Format<F>,
    carrier: PhantomData<fn() -> C>,
}

impl<F, C> Call<'_, F, C> {
    /// Stores the input, and lets the run go on with its tools in a task of its own. Any process can
    /// then [`follow`](crate::Sessions::follow) it, [`send`](crate::Sessions::send) to it or
    /// [`stop`](crate::Sessions::stop) it. Messages that are sent as it ends get a turn after it.
    ///
    /// ```
    /// use haversack::{Agent, Context, Event, Sessions, testing::ScriptedModel};
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let ctx = Context::new(()).with_session(Sessions::in_memory(), "app", "u1", "chat-1");
    /// let agent = Agent::new("guide").model(ScriptedModel::new().text("High water is at six."));
    ///
    /// let mut follower = agent.run(&ctx, "When is high water?").spawn().await?.follow();
    /// while let Some(followed) = follower.next_event().await {
    ///     if let Event::Text { text, .. } = followed?.event {
    ///         print!("{text}");
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// If the input cannot be stored: [`ErrorKind::Conflict`] if another run has the session or the
    /// process is shutting down, and [`ErrorKind::InvalidInput`] if the context has no stored session
    /// or is that of a tool. A later failure is the handle's, and the session's status.
    pub async fn spawn(self) -> Result<RunHandle<F, C>> {
        let Self { mut plan, format, .. } = self;
        let ctx = plan.ctx.clone();
        plan.runs_tools = true;
        let (ending, cursor) = plan.spawn().await?;
        Ok(RunHandle::new(ending, cursor, ctx, format))
    }
}

impl Plan<'_> {
    async fn spawn(self: Box<Self>) -> Result<(BoxFuture<'static, Ending>, EventCursor)> {
        let ctx = self.ctx.clone();
        let is_nested = ctx.scope.is_some() || ctx.env.is_in_stage;
        let Some((sessions, id)) = ctx.env.stored_session().filter(|_| !is_nested) else {
            let message =
                "only a run on a stored session can be spawned; use `Context::with_session`";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        };
        let counted = Counted::new(sessions.hub());
        if sessions.hub().shutdown.is_cancelled() {
            let message = "this process is shutting down, and takes no new run; try another";
            return Err(Error::new(ErrorKind::Conflict, message));
        }
        let is_resumed = self.from.is_some();
        let mut opened = Box::pin(self.open(Events::default(), Purpose::Run)).await?;
        let lines = match opened.driver.conversation.outlet.cursor() {
            Some(cursor) if !is_resumed => cursor.lines_read(),
            _ => sessions.store().load_part(id, usize::MAX, usize::MAX).await?.end(),
        };
        let (started, has_started) = oneshot::channel();
        opened.driver.started = Some(started);
        let later = LaterTurns::after(&mut opened.driver);
        let work = Box::pin(opened.work(Events::default(), None)).instrument(Span::current());

        let (ended, ending) = oneshot::channel();
        let task = async move {
            let step = work.await;
            let _ = ended.send(step.clone());
            if let Err(error) = later.take(step).await {
                tracing::warn!(kind = ?error.kind(), "a spawned run failed");
            }
            drop(counted);
        };
        tokio::spawn(task.with_current_subscriber());
        let ending = async {
            let gone = "the spawned run panicked, or its runtime has shut down";
            ending.await.unwrap_or_else(|_| Err(Error::new(ErrorKind::NoAnswer, gone)))
        };
        let cursor = EventCursor::at_line(lines);
        if has_started.await.is_ok() {
            return Ok((Box::pin(ending), cursor));
        }
        let step = ending.await?;
        Ok((Box::pin(std::future::ready(Ok(step))), cursor))
    }
}

impl<F, C> RunHandle<F, C> {
    pub(super) fn new(
        ending: BoxFuture<'static, Ending>,
        cursor: EventCursor,
        ctx: AnyContext,
        format: Format<F>,
    ) -> Self {
        Self { ending, cursor, ctx, format, carrier: PhantomData }
    }

    /// The place in the session before this run's first event.
    pub fn cursor(&self) -> &EventCursor {
        &self.cursor
    }

    /// The session's events from there on, until no run is at work on it.
    pub fn follow(&self) -> Follower {
        let (sessions, id) = self.ctx.env.session();
        sessions.follow(id, Some(self.cursor.clone())).until_idle()
    }
}

impl<F: 'static, C: 'static> IntoFuture for RunHandle<F, C> {
    type Output = Result<Response<F, C>>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    /// The response has no outcome if the run was left for another process.
    fn into_future(self) -> Self::IntoFuture {
        let Self { ending, ctx, format, .. } = self;
        Box::pin(async move { Ok(Response::new(ending.await?, ctx, format)) })
    }
}

impl<F, C> fmt::Debug for RunHandle<F, C> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunHandle").field("cursor", &self.cursor).finish_non_exhaustive()
    }
}
