//! Tools and shorthands that several files use.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{CancelToken, Context, Event, History, Request, Shared, StreamResponse, tool};
use serde_json::json;

pub(crate) const CUT_SHORT: &str =
    "The call was cancelled after it had started. It may have taken effect.";

/// Deps that let a test see and pace its tools.
#[derive(Default)]
pub(crate) struct Probe {
    pub(crate) log: Shared<Vec<String>>,
    pub(crate) guards_dropped: Arc<AtomicUsize>,
    pub(crate) opened: CancelToken,
    latch: (Mutex<bool>, Condvar),
}

impl Probe {
    pub(crate) fn note(&self, line: impl Into<String>) {
        self.log.update(|log| log.push(line.into()));
    }

    pub(crate) fn count(&self, line: &str) -> usize {
        self.log.read(|log| log.iter().filter(|seen| *seen == line).count())
    }

    pub(crate) async fn wait_for(&self, line: &str) {
        let mut changes = self.log.subscribe();
        let seen = async {
            while self.count(line) == 0 {
                changes.next().await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), seen).await.expect(line);
    }

    /// Lets `gated` and `gated_sync` finish.
    pub(crate) fn open(&self) {
        self.opened.cancel();
        *self.latch.0.lock().unwrap() = true;
        self.latch.1.notify_all();
    }
}

struct Guard(Arc<AtomicUsize>);

impl Drop for Guard {
    fn drop(&mut self) {
        self.0.fetch_add(1, Ordering::SeqCst);
    }
}

/// Returns at once.
#[tool]
pub(crate) async fn quick(ctx: Context<Probe>) -> &'static str {
    ctx.deps.note("quick");
    "done"
}

/// Never returns.
#[tool]
pub(crate) async fn endless(ctx: Context<Probe>) {
    let _guard = Guard(ctx.deps.guards_dropped.clone());
    ctx.deps.note("endless");
    std::future::pending::<()>().await;
}

/// Returns once the probe is opened.
#[tool]
pub(crate) async fn gated(ctx: Context<Probe>) -> &'static str {
    ctx.deps.note("gated");
    ctx.deps.opened.cancelled().await;
    "through"
}

/// Blocks its thread until the probe is opened.
#[tool]
pub(crate) fn gated_sync(ctx: Context<Probe>) -> &'static str {
    ctx.deps.note("gated_sync");
    let (open, changed) = &ctx.deps.latch;
    let patience = Duration::from_secs(60);
    drop(changed.wait_timeout_while(open.lock().unwrap(), patience, |open| !*open).unwrap());
    "through"
}

/// Repeats its argument.
#[tool]
pub(crate) async fn echo(text: String) -> String {
    text
}

/// A reply that calls these tools without arguments.
pub(crate) fn calls(tools: &[&str]) -> ScriptedReply {
    tools.iter().fold(ScriptedReply::new(), |reply, tool| reply.call(*tool, json!({})))
}

/// A model that calls these tools, a list to a reply, and then says "end".
pub(crate) fn script(replies: &[&[&str]]) -> ScriptedModel {
    replies.iter().fold(ScriptedModel::new(), |model, tools| model.reply(calls(tools))).text("end")
}

pub(crate) fn probe(model: &ScriptedModel) -> Context<Probe> {
    Context::new(Probe::default()).with_model(model)
}

pub(crate) fn results(history: &History) -> Vec<String> {
    history.iter().flat_map(|message| message.results()).map(|r| r.text().to_string()).collect()
}

pub(crate) fn texts(history: &History) -> Vec<String> {
    history.iter().map(|message| message.text().to_string()).collect()
}

/// The program's own tools.
pub(crate) fn offered(request: &Request) -> Vec<&str> {
    request.tools.iter().map(|tool| tool.name()).filter(|&it| it != "read_stored_result").collect()
}

pub(crate) fn system_prompts(model: &ScriptedModel) -> Vec<String> {
    let prompt = |request: &Request| request.system_prompt().unwrap_or_default().to_string();
    model.requests().iter().map(prompt).collect()
}

pub(crate) async fn events<F, C>(stream: &mut StreamResponse<F, C>) -> Vec<Event> {
    let mut events = Vec::new();
    while let Some(event) = stream.next_event().await {
        events.push(event.unwrap());
    }
    events
}

/// The `type` of each event, with repeats merged.
pub(crate) fn kinds(events: &[Event]) -> Vec<String> {
    let kind = |event| serde_json::to_value(event).unwrap()["type"].as_str().unwrap().to_owned();
    let mut kinds: Vec<_> = events.iter().map(kind).collect();
    kinds.dedup();
    kinds
}
