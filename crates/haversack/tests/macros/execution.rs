//! Where and when a tool's function runs.

use std::future::pending;
use std::sync::{Mutex, mpsc};
use std::time::Duration;

use haversack::{Context, Shared, ToolStatus, tool, toolbox, tools};
use serde_json::json;

use crate::support::{failure, run_all, texts};

const PATIENCE: Duration = Duration::from_secs(60);

// The test's runtime has one thread, so `wait` would never see `wake` if it ran there.
#[tokio::test]
async fn a_sync_tool_stalls_neither_the_executor_nor_its_siblings() {
    struct Line(mpsc::Sender<&'static str>, Mutex<mpsc::Receiver<&'static str>>);
    #[tool]
    fn wait(ctx: Context<Line>) -> anyhow::Result<Vec<&'static str>> {
        let receiver = ctx.deps.1.lock().unwrap();
        let mut woken = vec![receiver.recv_timeout(PATIENCE)?, receiver.recv_timeout(PATIENCE)?];
        woken.sort_unstable();
        Ok(woken)
    }
    #[tool]
    async fn wake(ctx: Context<Line>) {
        tokio::task::yield_now().await;
        ctx.deps.0.send("async").unwrap();
    }
    #[tool]
    fn shake(ctx: Context<Line>) {
        ctx.deps.0.send("sync").unwrap();
    }
    let (sender, receiver) = mpsc::channel();
    let ctx = Context::new(Line(sender, Mutex::new(receiver)));
    let calls = ["wait", "wake", "shake"].map(|name| (name, json!({})));
    let outputs = run_all(&ctx, tools![wait, wake, shake], &calls).await;
    assert_eq!(texts(&outputs), [r#"["async","sync"]"#, "null", "null"]);
}

#[tokio::test]
async fn a_timeout_fails_an_async_tool() {
    #[tool(timeout = "10ms")]
    async fn hang() {
        pending::<()>().await;
    }
    assert_eq!(
        failure(hang {}, json!({})).await,
        "The tool timed out after 10ms. It may have taken effect."
    );
}

#[tokio::test]
async fn a_timeout_does_not_wait_for_a_sync_tool() {
    #[tool(timeout = "10ms")]
    fn hang(ctx: Context<Mutex<mpsc::Receiver<()>>>) -> bool {
        ctx.deps.lock().unwrap().recv_timeout(PATIENCE).is_ok()
    }
    let (_keeps_it_waiting, receiver) = mpsc::channel();
    let ctx = Context::new(Mutex::new(receiver));
    let outputs = run_all(&ctx, tools![hang], &[("hang", json!({}))]).await;
    assert_eq!(outputs[0].status(), ToolStatus::Failed);
    assert!(outputs[0].text().contains("may still be running"), "{outputs:?}");
}

#[tokio::test]
async fn a_sequential_tool_runs_alone() {
    type Log = Shared<Vec<String>>;
    async fn work(log: &Log, name: &str) {
        log.update(|log| log.push(format!("{name}+")));
        tokio::task::yield_now().await;
        log.update(|log| log.push(format!("{name}-")));
    }
    #[tool]
    async fn read(ctx: Context<Log>) {
        work(&ctx.deps, "read").await;
    }
    #[tool(sequential)]
    async fn write(ctx: Context<Log>) {
        work(&ctx.deps, "write").await;
    }
    let ctx = Context::new(Log::default());
    let calls = ["read", "read", "write", "read"].map(|name| (name, json!({})));
    run_all(&ctx, tools![read, write], &calls).await;
    assert_eq!(ctx.deps.get().join(" "), "read+ read+ read- read- write+ write- read+ read-");
}

#[tokio::test]
async fn approval_is_asked_always_or_when_the_predicate_holds() {
    struct Limit(u32);
    fn is_large(ctx: &Context<Limit>, cents: u32) -> bool {
        cents > ctx.deps.0
    }
    #[tool(approval)]
    fn always(_cents: u32) {}
    #[tool(approval = is_large)]
    fn by_function(_: &Context<Limit>, _cents: u32) {}
    #[tool(approval = |ctx, cents| cents > ctx.deps.0)]
    async fn by_closure(_: Context<Limit>, _cents: u32) {}

    struct Till(u32);
    #[toolbox]
    impl Till {
        #[tool(approval = |cents| cents > self.0)]
        fn by_field(&self, _cents: u32) {}

        #[tool(approval = Self::is_large)]
        fn by_method(&self, _cents: u32) {}

        fn is_large(&self, cents: u32) -> bool {
            cents > self.0
        }
    }

    let ctx = Context::new(Limit(100));
    for (cents, waiting) in [(100, [true, false, false, false, false]), (101, [true; 5])] {
        let names = ["always", "by_function", "by_closure", "by_field", "by_method"];
        let calls = names.map(|name| (name, json!({"cents": cents})));
        let tools = tools![always, by_function, by_closure, ..Till(100)];
        let outputs = run_all(&ctx, tools, &calls).await;
        let statuses: Vec<_> = outputs.iter().map(haversack::ToolOutput::status).collect();
        let status =
            |waits| if waits { ToolStatus::AwaitingApproval } else { ToolStatus::Succeeded };
        assert_eq!(statuses, waiting.map(status));
    }
}
