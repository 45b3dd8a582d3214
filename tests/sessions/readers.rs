//! A reader that pauses holds up the next request, and nothing else.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Event, Result, ready, tool, tools};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::obedient::{self, results};

haversack_testkit::test_on!([sqlite, postgres]: [a_tool_finishes_while_nobody_reads]);

async fn a_tool_finishes_while_nobody_reads(backend: &Backend) -> Result<()> {
    let model = ScriptedModel::new().call("remember", json!({"fact": "Likes tea."})).text("Noted.");
    let ctx = Context::new(()).with_session(backend.open().await, "app", "ann", "s");
    let agent = Agent::new("a").model(&model).tools(tools![ready::remember]);
    let mut stream = agent.run(&ctx, "Go").stream().await?;
    while !matches!(stream.next_event().await, Some(Ok(Event::ToolStart { .. }))) {}

    ctx.state().set("user:seen", true).await?;
    let stored = async {
        while ctx.memory().search("tea", 1).await.unwrap().is_empty() {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(30), stored).await.unwrap();
    assert_eq!(stream.finish().await?.text(), "Noted.");
    Ok(())
}

/// Takes a moment, in two parts.
#[tool(timeout = "1s")]
async fn brief() -> &'static str {
    tokio::time::sleep(Duration::from_millis(75)).await;
    tokio::time::sleep(Duration::from_millis(75)).await;
    "in time"
}

#[tokio::test(start_paused = true)]
async fn a_pause_neither_times_a_tool_out_nor_lets_the_run_go_on() -> Result<()> {
    let model = obedient::model();
    let run = Agent::new("a").model(&model).tools(tools![brief]).run(&Context::new(()), "brief");
    let mut stream = run.stream().await?;
    while !matches!(stream.next_event().await, Some(Ok(Event::ToolStart { .. }))) {}
    tokio::time::sleep(Duration::from_secs(2)).await;
    assert_eq!(model.requests().len(), 1);
    assert_eq!(stream.finish().await?.text(), "in time");
    Ok(())
}

/// Notes that it has run.
#[tool(timeout = "20ms")]
fn queued(ctx: Context<AtomicBool>) {
    ctx.deps.store(true, SeqCst);
}

#[test]
fn a_sync_tool_that_times_out_in_the_queue_never_starts() -> Result<()> {
    let runtime =
        tokio::runtime::Builder::new_current_thread().max_blocking_threads(1).enable_all().build();
    let has_run = Arc::new(AtomicBool::new(false));
    runtime.unwrap().block_on(async {
        let (free, is_freed) = std::sync::mpsc::channel::<()>();
        tokio::task::spawn_blocking(move || is_freed.recv());
        let ctx = Context::from_arc(has_run.clone()).with_model(obedient::model());
        let run = Agent::new("a").tools(tools![queued]).run(&ctx, "queued").await?;
        assert!(results(run.messages().iter())[0].contains("timed out"));
        drop(free);
        tokio::task::spawn_blocking(|| ()).await.unwrap();
        assert!(!has_run.load(SeqCst));
        Ok(())
    })
}
