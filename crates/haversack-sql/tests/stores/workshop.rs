//! Runs whose one tool does what a test says, and stops at a gate.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use haversack::store::{Commit, Fenced};
use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, ContextResponse, Result, SessionId, Sessions, ToolError};
use haversack::{tool, tools};
use serde_json::json;
use tokio::sync::Semaphore;

/// The deps: the body of the tool.
pub(crate) struct Job(Box<dyn Fn(Context) -> BoxFuture<'static, Result<()>> + Send + Sync>);

/// Do the job.
#[tool]
async fn work(ctx: Context<Job>) -> Result<&'static str, ToolError> {
    (ctx.deps.0)(ctx.without_deps()).await?;
    Ok("worked")
}

pub(crate) fn context(sessions: &Sessions, user: &str, id: &str) -> Context {
    Context::new(()).with_session(sessions, "app", user, id)
}

/// A turn in which the model calls the tool once.
pub(crate) fn run<F>(
    ctx: &Context,
    job: impl Fn(Context) -> F + Send + Sync + 'static,
) -> BoxFuture<'static, Result<ContextResponse<Job>>>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let model = ScriptedModel::new().call("work", json!({})).text("Done.");
    let ctx = ctx.with_deps(Job(Box::new(move |ctx| Box::pin(job(ctx))))).with_model(model);
    Box::pin(async move { Agent::new("worker").tools(tools![work]).run(&ctx, "Work.").await })
}

pub(crate) fn add(amount: u32) -> impl Fn(Option<u32>) -> u32 {
    move |n| n.unwrap_or(0) + amount
}

/// Whether the session's journal holds the result of a tool that succeeded.
pub(crate) async fn has_result(sessions: &Sessions, id: &SessionId) -> Result<bool> {
    Ok(sessions.export(id).await?["journal"].to_string().contains("worked"))
}

/// The store as a run has it, for the session `id` of Ann.
pub(crate) async fn writer(sessions: &Sessions, id: &str) -> Result<(SessionId, Fenced)> {
    let id = SessionId::new("app", "ann", id);
    let (_, fenced) = sessions.store().begin_run(&id).await?;
    Ok((id, fenced.expect("our stores have fences")))
}

pub(crate) fn append(revision: u64, entry: &str) -> Commit {
    let mut commit = Commit::new(revision, "writer");
    commit.entries.push(entry.into());
    commit
}

#[derive(Clone)]
pub(crate) struct Gate {
    arrivals: Arc<Semaphore>,
    door: Arc<Semaphore>,
}

impl Gate {
    pub(crate) fn new() -> Self {
        Self { arrivals: Semaphore::new(0).into(), door: Semaphore::new(0).into() }
    }

    /// Arrives, without waiting for the gate to open.
    pub(crate) fn note(&self) {
        self.arrivals.add_permits(1);
    }

    pub(crate) async fn pass(&self) {
        self.note();
        let _closed = self.door.acquire().await;
    }

    pub(crate) async fn arrivals(&self, count: u32) {
        self.arrivals.acquire_many(count).await.unwrap().forget();
    }

    pub(crate) async fn next_arrivals(&self, count: u32) {
        self.arrivals.forget_permits(usize::MAX);
        self.arrivals(count).await;
    }

    pub(crate) fn open(&self) {
        self.door.close();
    }
}
