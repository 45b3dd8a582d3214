//! Starting turns, and waking their workflows.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use haversack::{Agent, Error, ErrorKind, Input, Result, RunHandle, SessionId, Sessions};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use temporalio_client::envconfig::{ClientConfigProfile, LoadClientConfigProfileOptions};
use temporalio_client::{Client, ClientOptions, ConnectionOptions, WorkflowStartOptions};

use crate::workflow::{Job, SessionWorkflow};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// After this, a turn that is stored is left for the workers to find.
const WAKE_TIMEOUT: Duration = Duration::from_secs(3);
/// Temporal's own default.
const TASK_TIMEOUT: Duration = Duration::from_secs(10);

/// A task queue of Temporal's, and the store of one app's sessions that run on it. Cheap to clone.
///
/// `S` is the seed, from which a [`Worker`](crate::Worker) builds a turn's context: a tenant's id,
/// say. It is stored with the session, so leave keys out of it.
///
/// ```no_run
/// use haversack::{Agent, SessionId, Sessions};
/// use haversack_temporal::Temporal;
///
/// # async fn example(sessions: Sessions, clerk: Agent<String>) -> haversack::Result<()> {
/// let temporal = Temporal::<u32>::connect(&sessions, "shop", "support").await?;
/// let id = SessionId::new("shop", "u1", "chat-1");
/// let turn = temporal.start(&clerk, &id, &7, "Where is my order?").await?;
/// println!("{}", turn.await?.text());
/// # Ok(()) }
/// ```
pub struct Temporal<S = ()> {
    pub(crate) queue: Queue,
    seed: PhantomData<fn(S) -> S>,
}

#[derive(Clone)]
pub(crate) struct Queue {
    pub(crate) client: Client,
    pub(crate) sessions: Sessions,
    pub(crate) app: String,
    pub(crate) name: String,
}

/// Who takes a session's turns. Every later release must read it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Assignment {
    pub(crate) task_queue: String,
    pub(crate) agent: String,
    pub(crate) seed: Value,
}

impl<S> Temporal<S> {
    /// Connects as Temporal's own tools do: by `TEMPORAL_ADDRESS`, `TEMPORAL_NAMESPACE`,
    /// `TEMPORAL_API_KEY` and the like, or by `temporal.toml`, and otherwise to `localhost:7233`.
    ///
    /// The [lease](Sessions::with_lease) of `sessions` is also how soon a dead worker is replaced.
    ///
    /// # Errors
    /// [`ErrorKind::Connection`] if no server answers, and [`ErrorKind::Config`] for a bad setting.
    pub async fn connect(sessions: &Sessions, app: &str, task_queue: &str) -> Result<Self> {
        let (connection, client) =
            ClientOptions::load_from_config(LoadClientConfigProfileOptions::default())
                .map_err(bad_setting)?;
        Self::open(connection, client, sessions, app, task_queue).await
    }

    /// Connects to the namespace `default` at `address`, whatever the environment says.
    ///
    /// # Errors
    /// As for [`connect`](Self::connect).
    pub async fn connect_to(
        address: &str,
        sessions: &Sessions,
        app: &str,
        task_queue: &str,
    ) -> Result<Self> {
        let mut profile = ClientConfigProfile::default();
        profile.address = Some(address.to_owned());
        let connection = ConnectionOptions::try_from(profile).map_err(bad_setting)?;
        Self::open(connection, ClientOptions::new("default").build(), sessions, app, task_queue)
            .await
    }

    /// Uses a client of your own.
    #[cfg(feature = "temporalio-client-1")]
    pub fn with_client_1(client: Client, sessions: &Sessions, app: &str, task_queue: &str) -> Self {
        Self::new(client, sessions, app, task_queue)
    }

    fn new(client: Client, sessions: &Sessions, app: &str, task_queue: &str) -> Self {
        let queue = Queue {
            client,
            sessions: sessions.clone(),
            app: app.to_owned(),
            name: task_queue.to_owned(),
        };
        Self { queue, seed: PhantomData }
    }

    async fn open(
        connection: ConnectionOptions,
        options: ClientOptions,
        sessions: &Sessions,
        app: &str,
        task_queue: &str,
    ) -> Result<Self> {
        if !(1..=255).contains(&task_queue.len()) {
            return Err(Error::new(ErrorKind::Config, "a task queue's name has 1 to 255 bytes"));
        }
        let message = format!(
            "cannot connect to Temporal at {}; start a server with `temporal server start-dev`, or \
             set TEMPORAL_ADDRESS to yours",
            connection.target.origin().ascii_serialization()
        );
        let unreachable = Error::new(ErrorKind::Connection, message);
        match tokio::time::timeout(CONNECT_TIMEOUT, Client::connect(connection, options)).await {
            Ok(Ok(client)) => Ok(Self::new(client, sessions, app, task_queue)),
            Ok(Err(error)) => Err(unreachable.with_source(error)),
            Err(_) => Err(unreachable),
        }
    }

    /// Has a worker run its agent of that name on the session, with a user's message, decisions or
    /// [`Input::none`]. Await the handle for the response, or drop it.
    ///
    /// Once this returns, the turn is stored and will be taken, even if Temporal is away. To get the
    /// response in another process, start the same [message id](haversack::Message::with_id) again.
    /// [`Agent::submit`] has the details.
    ///
    /// # Errors
    /// If the input is refused or cannot be stored, the session is another app's, or the seed cannot be
    /// JSON.
    pub async fn start<D: ?Sized + Send + Sync + 'static, F: 'static>(
        &self,
        agent: &Agent<D, F>,
        session: &SessionId,
        seed: &S,
        input: impl Into<Input>,
    ) -> Result<RunHandle<F>>
    where
        S: Serialize,
    {
        self.check_app(session)?;
        let seed = serde_json::to_value(seed).map_err(|error| {
            Error::new(ErrorKind::InvalidInput, format!("the seed cannot be JSON: {error}"))
        })?;
        let task_queue = self.queue.name.clone();
        let assignment = Assignment { task_queue, agent: agent.name().to_owned(), seed };
        let json = serde_json::to_string(&assignment).expect("an assignment is JSON");
        let turn = agent.submit(&self.queue.sessions, session, input, &json).await?;
        self.queue.wake(session).await;
        Ok(turn)
    }

    /// Like [`start`](Self::start), with the agent, seed and task queue that the session had last. It
    /// is for a reviewer's [`Decision`](haversack::Decision), or a webhook's result.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if the session was never started here, or no such call waits.
    pub async fn resume(&self, session: &SessionId, input: impl Into<Input>) -> Result<RunHandle> {
        self.check_app(session)?;
        let Some(assignment) = Assignment::of(&self.queue.sessions, session).await? else {
            let message = format!("no turn of {session} has been started on Temporal");
            return Err(Error::new(ErrorKind::NotFound, message));
        };
        let turn = self.queue.sessions.submit(session, input).await?;
        Queue { name: assignment.task_queue, ..self.queue.clone() }.wake(session).await;
        Ok(turn)
    }

    /// No worker would look for the turn of another app, if Temporal were not told of it.
    fn check_app(&self, session: &SessionId) -> Result<()> {
        if session.app() == self.queue.app {
            return Ok(());
        }
        let message =
            format!("{session} is not of `{}`; connect once for each app", self.queue.app);
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    /// The id of the session's workflow, for Temporal's UI and tools.
    pub fn workflow_id(&self, session: &SessionId) -> String {
        self.queue.workflow_id(session)
    }
}

impl Queue {
    /// Readable as far as Temporal allows, and unique by its digest.
    pub(crate) fn workflow_id(&self, session: &SessionId) -> String {
        let parts = [&self.name, session.app(), session.user(), session.id()];
        let digest = Sha256::digest(serde_json::json!(parts).to_string());
        let digest = u128::from_be_bytes(digest[..16].try_into().expect("it has 32 bytes"));
        let readable = parts[1..].join("/");
        let readable: String = readable.chars().filter(|it| !it.is_control()).take(50).collect();
        format!("haversack/{readable}/{digest:032x}")
    }

    /// How long a worker may be silent. Temporal's timers are no finer than a second.
    pub(crate) fn patience(&self) -> Duration {
        self.sessions.lease().clamp(Duration::from_secs(1), Duration::from_secs(3600))
    }

    /// Has the session's workflow look for work, and starts one if there is none.
    pub(crate) async fn wake(&self, session: &SessionId) {
        let job =
            Job { session: session.clone(), heartbeat_ms: self.patience().as_millis() as u64 };
        let options = WorkflowStartOptions::new(self.name.clone(), self.workflow_id(session))
            .task_timeout(TASK_TIMEOUT.min(self.patience()))
            .build();
        let signal = self.client.signal_with_start_workflow(
            SessionWorkflow::run,
            job,
            SessionWorkflow::wake,
            (),
            options,
        );
        let error = match tokio::time::timeout(WAKE_TIMEOUT, signal).await {
            Ok(Ok(_)) => return,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(error, "could not tell Temporal of a turn; a worker will find it");
    }
}

impl Assignment {
    /// `None` if the session is gone, or is some other scheduler's.
    pub(crate) async fn of(sessions: &Sessions, session: &SessionId) -> Result<Option<Self>> {
        let json = sessions.assignment(session).await?;
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()))
    }
}

fn bad_setting(error: impl fmt::Display) -> Error {
    Error::new(ErrorKind::Config, format!("Temporal's settings cannot be used: {error}"))
}

impl<S> Clone for Temporal<S> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), seed: PhantomData }
    }
}

impl<S> fmt::Debug for Temporal<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Temporal").field("task_queue", &self.queue.name).finish_non_exhaustive()
    }
}
