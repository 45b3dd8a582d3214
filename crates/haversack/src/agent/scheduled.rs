//! The two ends of a run that a scheduler takes from one process to another.

use haversack_wire::Result;

use super::Agent;
use crate::call::RunHandle;
use crate::context::Context;
use crate::input::{Input, InputKind};
use crate::remote::Advanced;
use crate::store::{SessionId, Sessions};
use crate::sync::CancelToken;

/// For a scheduler, such as haversack-temporal or a job queue of your own.
impl<D: ?Sized + Send + Sync + 'static, F: 'static> Agent<D, F> {
    /// Stores a user's message, decisions or [`Input::none`] for a scheduler's workers, and needs no
    /// deps. Tell the scheduler next. A worker finds which agent and context it is to
    /// [`advance`](Self::advance) with in the [`assignment`](Sessions::assignment), any text of yours.
    ///
    /// Until the turn has ended or waits, the session counts as running, also between workers. A
    /// message for a turn that is running joins it, as one that is [sent](Sessions::send) does.
    /// A turn keeps the assignment that it began with, through decisions and second tries of its
    /// message, unless it fails. The handle's response can be read and not resumed, and its error has only the kind and the
    /// provider's words.
    ///
    /// ```
    /// use haversack::{Advanced, Agent, CancelToken, Context, SessionId, Sessions};
    /// # use haversack::testing::ScriptedModel;
    ///
    /// # #[tokio::main] async fn main() -> haversack::Result<()> {
    /// let sessions = Sessions::in_memory();
    /// let id = SessionId::new("port", "u1", "chat-1");
    /// let pilot = Agent::new("pilot").model(ScriptedModel::new().text("At six."));
    /// let turn = pilot.submit(&sessions, &id, "When is high water?", "pilot").await?;
    ///
    /// // On a worker:
    /// let ctx = Context::new(()).with_session_id(&sessions, &id);
    /// while pilot.advance(&ctx, 20, &CancelToken::new()).await? == Advanced::More {}
    ///
    /// assert_eq!(turn.await?.text(), "At six.");
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    /// Those with which [`run`](Self::run) refuses the same input,
    /// [`Conflict`](crate::ErrorKind::Conflict) for a message to a turn of another assignment, and
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) for any other kind of input.
    pub async fn submit(
        &self,
        sessions: &Sessions,
        session: &SessionId,
        input: impl Into<Input>,
        assignment: &str,
    ) -> Result<RunHandle<F>> {
        sessions.submit_as(session, input.into(), Some(assignment), self.format.clone()).await
    }

    /// Takes the [submitted](Self::submit) turn of the context's session further, as a spawned run
    /// would. It leaves off after so many `requests`, or at the end of the reply or tool at hand once
    /// `leave` is cancelled. With nothing to do it does nothing, so it may be called twice.
    ///
    /// `temp:` keys are not stored. A turn that holds any goes past `requests` and keeps its model's
    /// retries, and so loses them only if it fails, or its worker leaves or dies.
    ///
    /// # Errors
    /// The model's [`Retry`](crate::Retry) is not used, since trying again is the scheduler's job. An
    /// error that [is retryable](crate::Error::is_retryable), a conflict or the store's leaves the
    /// turn open for that. After any other, or the last try, call [`Sessions::give_up`].
    pub async fn advance(
        &self,
        ctx: &Context<D>,
        requests: u32,
        leave: &CancelToken,
    ) -> Result<Advanced> {
        let plan = self.run(ctx, Input(InputKind::Again)).plan;
        plan.advance(requests, leave).await
    }
}
