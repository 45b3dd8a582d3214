//! A server, a store, and workers in this process or in others.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use haversack::testing::ScriptedModel;
use haversack::{Agent, CancelToken, Context, Input, Result, RunHandle, SessionId, Sessions};
use haversack_sql::SqlStore;
use haversack_temporal::{Temporal, Worker};
use haversack_testkit::backend::{Backend, runtime};
use tempfile::TempDir;
use temporalio_client::{Client, UntypedWorkflow, WorkflowExecutionInfo, WorkflowHandle};
use tokio::process::{Child, Command};

use crate::server::Server;
use crate::shop::{SECRET, Seed, Shop, clerk};

const WORKER: &str = "HAVERSACK_TEST_WORKER";
const LEASE: Duration = Duration::from_secs(3);
/// Far more than any test takes.
const PATIENCE: Duration = Duration::from_secs(1200);

/// Makes a test of each `async fn(&mut Rig)`.
macro_rules! on_temporal {
    ($($test:ident),* $(,)?) => {
        mod on_a_server {$(
            #[test]
            #[ignore = "needs HAVERSACK_TEST_TEMPORAL and HAVERSACK_TEST_POSTGRES"]
            fn $test() -> haversack::Result<()> {
                crate::rig::Rig::with(super::$test)
            }
        )*}
    };
}
pub(crate) use on_temporal;

pub(crate) struct Rig {
    pub(crate) server: Server,
    pub(crate) sessions: Sessions,
    pub(crate) temporal: Temporal<Seed>,
    pub(crate) clerk: Agent<Shop>,
    pub(crate) model: ScriptedModel,
    pub(crate) folder: TempDir,
    pub(crate) url: String,
    /// What makes this program run the same test.
    arguments: Vec<String>,
}

pub(crate) fn id(name: &str) -> SessionId {
    SessionId::new("shop", "ann", name)
}

pub(crate) fn seed() -> Seed {
    Seed { tenant: "acme".into() }
}

pub(crate) async fn until(mut is_so: impl AsyncFnMut() -> bool) {
    while !is_so().await {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
}

async fn open(url: &str, address: &str) -> Result<(Sessions, Temporal<Seed>)> {
    let sessions = Sessions::new(SqlStore::connect(url).await?).with_lease(LEASE);
    let temporal = Temporal::connect_to(address, &sessions, "shop", "desk").await?;
    Ok((sessions, temporal))
}

fn worker(temporal: &Temporal<Seed>, folder: &Path) -> Worker<Shop> {
    let folder = folder.to_owned();
    Worker::new(temporal, move |Seed { tenant }, _| {
        let folder = folder.clone();
        async move { Ok(Context::new(Shop { tenant, key: SECRET, folder })) }
    })
}

/// It ends when it is killed, or its parent has gone.
async fn be_worker(settings: &str) -> Result<()> {
    let (url, address, folder, turns): (String, String, PathBuf, usize) =
        serde_json::from_str(settings).unwrap();
    std::thread::spawn(|| {
        std::io::stdin().lines().for_each(drop);
        std::process::exit(0);
    });
    let (_, temporal) = open(&url, &address).await?;
    let worker = worker(&temporal, &folder).agent(clerk(&folder).0);
    worker.max_concurrent_turns(turns).run(&CancelToken::new()).await
}

impl Rig {
    /// In a copy of the program that [`Self::worker_process`] has started, it runs a worker instead.
    pub(crate) fn with(test: impl AsyncFnOnce(&mut Self) -> Result<()>) -> Result<()> {
        if let Ok(settings) = std::env::var(WORKER) {
            return runtime().block_on(be_worker(&settings));
        }
        let name = std::thread::current().name().unwrap_or_default().to_owned();
        runtime().block_on(async {
            let backend = Backend::postgres().await;
            let folder = tempfile::tempdir().unwrap();
            let server = Server::start(None).await;
            let (sessions, temporal) = open(&backend.url, &server.address()).await?;
            let (clerk, model) = clerk(folder.path());
            let arguments = vec![name, "--exact".into(), "--ignored".into()];
            let url = backend.url.clone();
            let mut rig = Self { server, sessions, temporal, clerk, model, folder, url, arguments };
            let ended = tokio::time::timeout(PATIENCE, test(&mut rig)).await;
            drop(rig);
            backend.remove().await;
            ended.expect("the test ends")
        })
    }

    /// Goes on with a server that keeps its workflows when it is killed.
    pub(crate) async fn use_lasting_server(&mut self) -> Result<()> {
        self.server = Server::start(Some(self.folder.path().join("temporal.db"))).await;
        (self.sessions, self.temporal) = open(&self.url, &self.server.address()).await?;
        Ok(())
    }

    /// One that has no agent yet.
    pub(crate) fn bare_worker(&self) -> Worker<Shop> {
        worker(&self.temporal, self.folder.path())
    }

    pub(crate) fn worker(&self) -> Worker<Shop> {
        self.bare_worker().agent(self.clerk.clone())
    }

    pub(crate) fn worker_process(&self, turns: usize) -> Child {
        let settings = (&self.url, self.server.address(), self.folder.path(), turns);
        Command::new(std::env::current_exe().unwrap())
            .args(&self.arguments)
            .env(WORKER, serde_json::to_string(&settings).unwrap())
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .kill_on_drop(true)
            .spawn()
            .unwrap()
    }

    pub(crate) async fn start(&self, name: &str, input: impl Into<Input>) -> Result<RunHandle> {
        self.temporal.start(&self.clerk, &id(name), &seed(), input).await
    }

    /// What the tools have done, each with the process that did it.
    pub(crate) fn effects(&self) -> Vec<(u32, String)> {
        let lines = std::fs::read_to_string(self.folder.path().join("effects")).unwrap_or_default();
        let whole = lines.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        let effects = whole.map(|line| line.split_once(' ').unwrap());
        effects.map(|(process, what)| (process.parse().unwrap(), what.to_owned())).collect()
    }

    pub(crate) async fn workflow(
        &self,
        name: &str,
        run_id: Option<String>,
    ) -> WorkflowHandle<Client, UntypedWorkflow> {
        let client = self.server.client().await.unwrap();
        let info = WorkflowExecutionInfo::builder()
            .namespace("default".to_owned())
            .workflow_id(self.temporal.workflow_id(&id(name)))
            .maybe_run_id(run_id);
        WorkflowHandle::new(client, info.build())
    }

    /// The history of one of the session's workflows, or of its newest, once that has ended. With
    /// `HAVERSACK_HISTORIES_OUT`, it is also written to that folder.
    pub(crate) async fn history(&self, name: &str, run_id: Option<String>) -> History {
        let workflow = self.workflow(name, run_id).await;
        let describe = async || workflow.describe(Default::default()).await.unwrap();
        until(async || describe().await.close_time().is_some()).await;
        let json = workflow.fetch_history(Default::default()).to_json().await.unwrap();
        if let Some(folder) = std::env::var_os("HAVERSACK_HISTORIES_OUT") {
            std::fs::write(Path::new(&folder).join(format!("{name}.json")), &json).unwrap();
        }
        let events = workflow.fetch_history(Default::default()).into_events().await.unwrap();
        let info = describe().await.raw().workflow_execution_info.clone().unwrap();
        History {
            bytes: info.history_size_bytes,
            first_run_id: info.first_run_id,
            kinds: events.iter().map(|event| format!("{:?}", event.event_type())).collect(),
            wire: events.iter().flat_map(prost::Message::encode_to_vec).collect(),
        }
    }
}

pub(crate) struct History {
    pub(crate) bytes: i64,
    pub(crate) first_run_id: String,
    kinds: Vec<String>,
    /// The events as the server keeps them, where a payload is its plain JSON.
    wire: Vec<u8>,
}

impl History {
    pub(crate) fn count(&self, kind: &str) -> usize {
        self.kinds.iter().filter(|it| *it == kind).count()
    }

    pub(crate) fn holds(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.wire).contains(text)
    }
}

/// Runs `worker` until `work` is done.
pub(crate) async fn beside<T>(
    worker: Worker<Shop>,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let shutdown = CancelToken::new();
    let token = shutdown.clone();
    let running = tokio::spawn(async move { worker.run(&token).await });
    let done = work.await;
    shutdown.cancel();
    running.await.unwrap().and(done)
}
