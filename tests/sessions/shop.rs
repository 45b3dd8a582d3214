//! A small application on a store, and the four ways to run it.

use std::sync::{Arc, Mutex};

use haversack::testing::ScriptedModel;
use haversack::{Agent, Call, Context, ContextResponse, Decision, Event, Input, Request, Result};
use haversack::{SessionId, Sessions, Text, ToolError, Toolkit, tool, tools};
use haversack_testkit::backend::Backend;
use serde_json::Value;
use tokio::sync::Semaphore;

use crate::obedient;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Way {
    Agent,
    StreamedAgent,
    Loop,
    StreamedLoop,
}

impl Way {
    pub(crate) const ALL: [Self; 4] =
        [Self::Agent, Self::StreamedAgent, Self::Loop, Self::StreamedLoop];

    pub(crate) fn is_agent(self) -> bool {
        matches!(self, Self::Agent | Self::StreamedAgent)
    }

    pub(crate) fn start<D: Send + Sync + 'static>(
        self,
        ctx: &Context<D>,
        input: impl Into<Input>,
    ) -> Call<'static, Text, Context<D>> {
        if self.is_agent() {
            Agent::new("clerk").run(ctx, input)
        } else {
            Call::with_context(ctx, input)
        }
    }

    /// Takes `call` to its outcome.
    pub(crate) async fn finish<D: Send + Sync + 'static>(
        self,
        ctx: &Context<D>,
        mut call: Call<'static, Text, Context<D>>,
    ) -> Result<ContextResponse<D>> {
        for _ in 0..20 {
            let response = self.send(call).await?;
            if response.tool_calls().is_empty() {
                return Ok(response);
            }
            let outputs = response.execute_tools(ctx).await;
            call = response.resume(ctx, outputs);
        }
        panic!("the loop spins");
    }

    async fn send<D: Send + Sync + 'static>(
        self,
        call: Call<'static, Text, Context<D>>,
    ) -> Result<ContextResponse<D>> {
        if matches!(self, Self::Agent | Self::Loop) {
            return call.await;
        }
        let mut stream = call.stream().await?;
        let mut announced = None;
        while let Some(event) = stream.next_event().await {
            if let Event::Outcome { outcome, .. } = event? {
                announced = Some(outcome);
            }
        }
        let response = stream.finish().await?;
        assert_eq!(response.outcome(), announced.as_ref());
        Ok(response)
    }
}

/// The deps: what the tools did, and a door that some of them wait at.
pub(crate) struct Desk {
    done: Mutex<Vec<String>>,
    arrivals: Semaphore,
    door: Semaphore,
}

impl Default for Desk {
    fn default() -> Self {
        Self { done: Mutex::default(), arrivals: Semaphore::new(0), door: Semaphore::new(0) }
    }
}

impl Desk {
    pub(crate) fn done(&self) -> Vec<String> {
        self.done.lock().unwrap().clone()
    }

    /// Waits until a tool is at the door.
    pub(crate) async fn arrival(&self) {
        self.arrivals.acquire().await.unwrap().forget();
    }

    pub(crate) fn open_door(&self) {
        self.door.close();
    }

    fn record(&self, deed: String) -> String {
        self.done.lock().unwrap().push(deed.clone());
        deed
    }

    pub(crate) async fn wait(&self, deed: &str) -> String {
        let deed = self.record(deed.into());
        self.arrivals.add_permits(1);
        let _closed = self.door.acquire().await;
        deed
    }
}

/// Write to the log.
#[tool]
fn log(ctx: Context<Desk>) -> String {
    ctx.deps.record("logged".into())
}

/// Refund the user.
#[tool(approval)]
pub(crate) async fn refund(ctx: Context<Desk>, amount: u32) -> String {
    ctx.deps.record(format!("refunded {amount} to {}", ctx.session().user()))
}

/// Pay. Only Ann pays small sums unasked.
#[tool(approval = |ctx, amount| amount > 100 || ctx.session().user() != "ann")]
async fn pay(ctx: Context<Desk>, amount: u32) -> String {
    ctx.deps.record(format!("paid {amount}"))
}

/// Ship the order, alone.
#[tool(sequential)]
async fn ship(ctx: Context<Desk>) -> String {
    ctx.deps.record("shipped".into())
}

/// Wait at the door, with a state key written.
#[tool(sequential)]
async fn wait(ctx: Context<Desk>) -> Result<String, ToolError> {
    ctx.state().set("waiting", true).await?;
    ctx.state().set("user:waiting", true).await?;
    Ok(ctx.deps.wait("waited").await)
}

/// Wait at the door, harmlessly.
#[tool(sequential, idempotent)]
async fn poll(ctx: Context<Desk>) -> String {
    ctx.deps.wait("polled").await
}

/// Add one to a state key.
#[tool]
pub(crate) async fn count(ctx: Context, key: String) -> Result<u32, ToolError> {
    Ok(ctx.state().update(key, |n: Option<u32>| n.unwrap_or(0) + 1).await?)
}

/// Read a state key.
#[tool]
async fn get(ctx: Context, key: String) -> Result<Option<Value>, ToolError> {
    Ok(ctx.state().get(key).await?)
}

/// Remove a state key.
#[tool]
async fn unset(ctx: Context, key: String) -> Result<(), ToolError> {
    Ok(ctx.state().remove(key).await?)
}

pub(crate) fn toolkit() -> Toolkit<Desk> {
    tools![log, refund, pay, ship, wait, poll, count, get, unset]
}

pub(crate) type ShopCall = Call<'static, Text, Context<Desk>>;

pub(crate) struct Shop<'a> {
    pub(crate) backend: &'a Backend,
    pub(crate) way: Way,
    pub(crate) desk: Arc<Desk>,
    pub(crate) model: ScriptedModel,
}

pub(crate) async fn each_way(
    backend: &Backend,
    test: impl AsyncFn(&Shop<'_>) -> Result<()>,
) -> Result<()> {
    for way in Way::ALL {
        println!("{way:?}");
        test(&Shop::new(backend, way)).await?;
    }
    Ok(())
}

impl<'a> Shop<'a> {
    pub(crate) fn new(backend: &'a Backend, way: Way) -> Self {
        Self { backend, way, desk: Arc::default(), model: obedient::model() }
    }

    pub(crate) fn id(&self, user: &str, id: &str) -> SessionId {
        SessionId::new(format!("{:?}", self.way), user, id)
    }

    pub(crate) fn bind(&self, sessions: &Sessions, id: &SessionId) -> Context<Desk> {
        let ctx = Context::from_arc(self.desk.clone()).with_model(&self.model);
        ctx.with_session(sessions, id.app(), id.user(), id.id())
    }

    /// A context on the store opened anew, as after a restart.
    pub(crate) async fn context_of(&self, user: &str, id: &str) -> Context<Desk> {
        self.bind(&self.backend.open().await, &self.id(user, id))
    }

    /// The same, for the session that most tests use.
    pub(crate) async fn context(&self) -> Context<Desk> {
        self.context_of("ann", "s").await
    }

    pub(crate) fn call(&self, ctx: &Context<Desk>, input: impl Into<Input>) -> ShopCall {
        self.way.start(ctx, input).tools(toolkit())
    }

    pub(crate) async fn run_in(
        &self,
        ctx: &Context<Desk>,
        input: impl Into<Input>,
    ) -> Result<ContextResponse<Desk>> {
        self.way.finish(ctx, self.call(ctx, input)).await
    }

    /// Restarts, and runs one turn of the usual session.
    pub(crate) async fn run(&self, input: impl Into<Input>) -> Result<ContextResponse<Desk>> {
        self.run_with(input, |call| call).await
    }

    pub(crate) async fn run_with(
        &self,
        input: impl Into<Input>,
        edit: impl FnOnce(ShopCall) -> ShopCall,
    ) -> Result<ContextResponse<Desk>> {
        let ctx = self.context().await;
        self.way.finish(&ctx, edit(self.call(&ctx, input))).await
    }

    /// Drops a run when a tool has reached the door.
    pub(crate) async fn interrupt(&self, orders: &str) {
        tokio::select! {
            ended = self.run(orders) => panic!("the run ended: {ended:?}"),
            () = self.desk.arrival() => {}
        }
    }

    pub(crate) fn last_request(&self) -> Request {
        self.model.requests().pop().unwrap()
    }

    pub(crate) async fn export(&self) -> Result<Value> {
        self.backend.open().await.export(&self.id("ann", "s")).await
    }
}

/// Approves the one call that `paused` waits for.
pub(crate) fn approval(paused: &ContextResponse<Desk>) -> Decision {
    let [call] = paused.pending_approvals() else { panic!("one call should wait: {paused:?}") };
    Decision::approve(call.id())
}
