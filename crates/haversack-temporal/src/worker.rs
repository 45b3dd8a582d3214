//! A process's agents, and the function that builds their context.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use futures::FutureExt;
use haversack::{Agent, BoxError, BoxFuture, CancelToken, Context, Error, ErrorKind};
use haversack::{Result, SessionId};
use serde::de::DeserializeOwned;
use serde_json::Value;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, WorkerOptions};
use tokio::sync::oneshot;

use crate::activities::{Activities, Prepare, Settings, Turn};
use crate::client::{Assignment, Queue, Temporal};
use crate::workflow::SessionWorkflow;

/// Those of Temporal's SDK.
const SLOTS: usize = 100;

type Build<D> =
    dyn Fn(Value, SessionId) -> Result<BoxFuture<'static, Result<Context<D>>>> + Send + Sync;
type Bind<D> = dyn Fn(Context<D>) -> Turn + Send + Sync;

/// Takes the turns of one task queue. Run as many as you like, on any machines that reach the store.
///
/// ```no_run
/// use haversack::{Agent, CancelToken, Context};
/// use haversack_temporal::{Temporal, Worker};
///
/// struct Shop { tenant: u32 }
///
/// # async fn example(temporal: Temporal<u32>, clerk: Agent<Shop>) -> haversack::Result<()> {
/// let context = async |tenant, _session| Ok(Context::new(Shop { tenant }));
/// Worker::new(&temporal, context).agent(clerk).run(&CancelToken::new()).await
/// # }
/// ```
///
/// An agent that needs other deps than the function gives does not compile:
///
/// ```compile_fail,E0308
/// # use haversack::{Agent, Context};
/// # use haversack_temporal::{Temporal, Worker};
/// # struct Shop { tenant: u32 }
/// # fn example(temporal: Temporal<u32>, clerk: Agent<Shop>) {
/// Worker::new(&temporal, async |_, _| Ok(Context::new("no shop"))).agent(clerk);
/// # }
/// ```
#[must_use = "a worker does nothing until it is run"]
pub struct Worker<D: ?Sized = ()> {
    queue: Queue,
    build: Box<Build<D>>,
    agents: Vec<(String, Arc<Bind<D>>)>,
    settings: Settings,
    max_turns: usize,
}

impl<D: ?Sized + Send + Sync + 'static> Worker<D> {
    /// A worker for the task queue of `temporal`. It also finds the turns that Temporal was not told of.
    ///
    /// `context` is called for each activity, so make pools and clients outside it. The worker binds
    /// what it gives to the session.
    pub fn new<S: DeserializeOwned, Fut>(
        temporal: &Temporal<S>,
        context: impl Fn(S, SessionId) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Result<Context<D>>> + Send + 'static,
    {
        let build = move |seed: Value, session: SessionId| {
            let seed = serde_json::from_value(seed).map_err(|error| {
                Error::new(ErrorKind::Config, format!("this worker cannot read the seed: {error}"))
            })?;
            Ok(context(seed, session).boxed())
        };
        let on_error = |_: &SessionId, error: &Error| {
            tracing::warn!(kind = ?error.kind(), "a turn met an error");
        };
        Self {
            queue: temporal.queue.clone(),
            build: Box::new(build),
            agents: Vec::new(),
            settings: Settings {
                requests_per_activity: 20,
                max_attempts: 10,
                on_error: Box::new(on_error),
            },
            max_turns: SLOTS,
        }
    }

    /// Takes the turns that are started with an agent of this name. Those that it hands to, or has as
    /// tools, need not be added.
    pub fn agent<F: Send + Sync + 'static>(mut self, agent: Agent<D, F>) -> Self {
        let name = agent.name().to_owned();
        let bind = move |ctx: Context<D>| -> Turn {
            let agent = agent.clone();
            Box::new(move |requests, leave| {
                let agent = agent.clone();
                let ctx = ctx.clone();
                Box::pin(async move { agent.advance(&ctx, requests, &leave).await })
            })
        };
        self.agents.push((name, Arc::new(bind)));
        self
    }

    /// How often a request is made before an error that [is retryable](Error::is_retryable) fails the
    /// turn. It takes the place of the model's [`Retry`](haversack::Retry), but for nested runs. The
    /// pauses double from a second to a minute, unless the provider names one up to that. Default: 10.
    pub fn max_attempts(mut self, attempts: u32) -> Self {
        self.settings.max_attempts = attempts;
        self
    }

    /// How many turns it works on at once. One that waits does not count. Default: 100.
    pub fn max_concurrent_turns(mut self, turns: usize) -> Self {
        self.max_turns = turns.max(1);
        self
    }

    /// After how many requests a turn goes back to the queue. Default: 20.
    pub fn requests_per_activity(mut self, requests: u32) -> Self {
        self.settings.requests_per_activity = requests;
        self
    }

    /// Is given each error of a turn, also one that will be retried. Temporal and the client get
    /// little more than its kind, and by default that alone is logged with `tracing`.
    pub fn on_error(mut self, report: impl Fn(&SessionId, &Error) + Send + Sync + 'static) -> Self {
        self.settings.on_error = Box::new(report);
        self
    }

    /// Works until `shutdown` is cancelled. Each turn then stores the reply or the tools at hand, and
    /// is left to the other workers. Dropping the future does the same, without waiting.
    ///
    /// # Errors
    /// [`ErrorKind::Config`] if it has no agent or two of one name, or Temporal refuses it.
    pub async fn run(self, shutdown: &CancelToken) -> Result<()> {
        let Self { queue, build, agents, settings, max_turns } = self;
        let prepare = preparing(&queue, build, agents)?;
        let leave = CancelOnDrop(CancelToken::new());
        let activities =
            Activities { queue: queue.clone(), prepare, settings, shutdown: leave.0.clone() };

        // The SDK's future is not `Send`. The activities still run on the caller's runtime.
        let runtime = tokio::runtime::Handle::current();
        let (done, mut ended) = oneshot::channel();
        let serve = move || drop(done.send(runtime.block_on(serve(activities, max_turns))));
        let thread = std::thread::Builder::new().name("haversack-temporal".into());
        thread.spawn(serve).map_err(|error| refused(error.into()))?;

        let ended = tokio::select! {
            ended = &mut ended => ended,
            _ = async { tokio::select! {
                () = shutdown.cancelled() => {}
                () = queue.sweep() => {}
            } } => {
                drop(leave);
                ended.await
            }
        };
        ended.unwrap_or_else(|_| Err("its thread panicked".into())).map_err(refused)
    }
}

fn preparing<D: ?Sized + Send + Sync + 'static>(
    queue: &Queue,
    build: Box<Build<D>>,
    agents: Vec<(String, Arc<Bind<D>>)>,
) -> Result<Box<Prepare>> {
    let count = agents.len();
    let agents: HashMap<_, _> = agents.into_iter().collect();
    if agents.len() != count.max(1) {
        let message = "a worker needs at least one agent, and each a name of its own";
        return Err(Error::new(ErrorKind::Config, message));
    }
    let sessions = queue.sessions.clone();
    Ok(Box::new(move |session, Assignment { agent, seed, .. }| {
        let bind = agents.get(&agent).cloned().ok_or_else(|| {
            let message =
                format!("this worker has no agent `{agent}`; add it with `Worker::agent`");
            Error::new(ErrorKind::Config, message)
        })?;
        let ctx = build(seed, session.clone())?;
        let sessions = sessions.clone();
        Ok(Box::pin(async move { Ok(bind(ctx.await?.with_session_id(sessions, &session))) }))
    }))
}

async fn serve(activities: Activities, max_turns: usize) -> Result<(), BoxError> {
    let queue = activities.queue.clone();
    let shutdown = activities.shutdown.clone();
    let slots = TunerHolder::builder()
        .activity_task_slot_supplier(FixedSizeSlotSupplier::new(max_turns))
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(SLOTS))
        .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1))
        .build();
    let options = WorkerOptions::new(queue.name.clone())
        .register_activities(activities)
        .register_workflow::<SessionWorkflow>()?
        .tuner(slots)
        .max_heartbeat_throttle_interval(queue.patience() / 4)
        // A workflow is quick to replay, so it need not wait long for the worker that had it last.
        .sticky_queue_schedule_to_start_timeout(std::time::Duration::from_secs(2))
        .build();
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let mut worker = temporalio_sdk::Worker::new(&runtime, queue.client, options)?;
    let stop_polling = worker.shutdown_handle();
    let watch = async {
        shutdown.cancelled().await;
        stop_polling();
        std::future::pending().await
    };
    tokio::select! {
        ended = worker.run() => Ok(ended?),
        never = watch => never,
    }
}

fn refused(error: BoxError) -> Error {
    Error::new(ErrorKind::Config, format!("the worker cannot run: {error}")).with_source(error)
}

struct CancelOnDrop(CancelToken);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl<D: ?Sized> fmt::Debug for Worker<D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("task_queue", &self.queue.name).finish_non_exhaustive()
    }
}
