//! One request's hold on its session.

use std::sync::Arc;
use std::time::Duration;

use haversack::{BoxFuture, Context, Error, Event, Input, Result, SessionId, Sessions};
use http::Response;
use serde_json::json;

use crate::record::Record;
use crate::refusal::Refusal;
use crate::response::{self, ChatBody};
use crate::settings::Settings;

/// How long a stop is waited for. A worker that has died takes until its lease runs out.
const STOP_PATIENCE: Duration = Duration::from_secs(5);

const RECENT_TURNS: usize = 32;

/// A run whose input is stored, as the future of its end.
pub(crate) type Spawned = Result<BoxFuture<'static, Result<()>>>;

/// How much of the conversation a request needs.
#[derive(Clone)]
pub(crate) enum Reach {
    Whole,
    Recent,
    /// The turn with this id, and those after it.
    Turn(String),
}

#[derive(Clone)]
pub(crate) struct Visit {
    pub(crate) sessions: Sessions,
    pub(crate) ctx: Context,
    pub(crate) settings: Arc<Settings>,
    pub(crate) reach: Reach,
    pub(crate) spawn: Arc<dyn Fn(Input) -> BoxFuture<'static, Spawned> + Send + Sync>,
}

impl Visit {
    pub(crate) fn id(&self) -> &SessionId {
        self.ctx.session()
    }

    pub(crate) async fn record(&self) -> Result<Record> {
        if !matches!(self.reach, Reach::Whole) {
            let recent = self.sessions.recent_transcript(self.id(), RECENT_TURNS).await?;
            let is_whole = recent.earlier.is_none();
            let record = Record::from(recent);
            if is_whole || !matches!(&self.reach, Reach::Turn(id) if record.position(id).is_none())
            {
                return Ok(record);
            }
        }
        self.sessions.transcript(self.id()).await.map(Record::from)
    }

    pub(crate) async fn start(&self, input: Input) -> Result<()> {
        let run = (self.spawn)(input).await?;
        let report = self.settings.on_error.clone();
        let id = self.id().clone();
        tokio::spawn(async move {
            if let Err(error) = run.await {
                report(&id, &error);
            }
        });
        Ok(())
    }

    /// Tells the application of `error`, and the user nothing of it.
    pub(crate) fn hide(&self, error: Error) -> Refusal {
        (self.settings.on_error)(self.id(), &error);
        Refusal::internal()
    }

    pub(crate) async fn stop(self) -> Result<Response<ChatBody>, Refusal> {
        let was_at_work = self.stop_and_wait().await.map_err(|error| self.hide(error))?;
        Ok(response::json(json!({"stopped": was_at_work})))
    }

    /// Waits, so that the client's next request finds the turn over.
    pub(crate) async fn stop_and_wait(&self) -> Result<bool> {
        let cursor = self.sessions.recent_transcript(self.id(), 1).await?.cursor;
        if !self.sessions.stop(self.id()).await? {
            return Ok(false);
        }
        let mut follower = self.sessions.follow(self.id(), Some(cursor)).until_idle();
        let ended = async {
            while let Some(Ok(followed)) = follower.next_event().await {
                if matches!(followed.event, Event::Outcome { .. }) {
                    break;
                }
            }
        };
        let _ = tokio::time::timeout(STOP_PATIENCE, ended).await;
        Ok(true)
    }
}
