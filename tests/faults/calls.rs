//! Tool calls in odd numbers and shapes, and tools that go wrong.

use std::collections::HashSet;
use std::sync::{Mutex, mpsc};

use haversack::{Context, ErrorKind, ToolStatus, tool, tools};
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;

use crate::trial::{Trial, in_time, limits};

#[tokio::test]
async fn thousands_of_calls_are_refused_unless_the_limit_is_raised() {
    let ids: Vec<String> = (0..2000).map(|n| format!("call_{n}")).collect();
    let calls: Vec<_> = ids.iter().map(|id| (id.as_str(), "count", "{}")).collect();
    for wire in Wire::all() {
        let trial = Trial::begin(wire, |model| model).await;
        let flood = wire.reply("", &calls);
        trial.fails(flood.clone(), ErrorKind::LimitExceeded, "Limits::tool_calls").await;
        trial.recover().await;

        let server = Server::new([flood, wire.text("Done.")]);
        let ctx = Counter::context();
        let model = wire.model(&server).limits(limits(|limits| limits.tool_calls = 2000));
        let response = in_time(wire.send(counting(&model, &ctx).run_tools())).await.unwrap();
        assert_eq!((response.text(), ctx.deps.runs()), ("Done.", 2000), "{wire:?}");
        assert_eq!(server.requests()[1].body.matches("\"run ").count(), 2000, "{wire:?}");
    }
}

#[tokio::test]
async fn calls_whose_ids_came_before_each_get_their_own_result() {
    for wire in Wire::all() {
        let twice = wire.reply("", &[COUNT, ("call_2", "count", "{}")]);
        let server = Server::new([twice.clone(), twice, wire.text("Four.")]);
        let ctx = Counter::context();
        let response = wire.send(counting(&wire.model(&server), &ctx).run_tools()).await.unwrap();
        assert_eq!((response.text(), ctx.deps.runs()), ("Four.", 4), "{wire:?}");
        response.messages().validate().unwrap();

        let ids: HashSet<&str> =
            response.messages().tool_calls().map(|call| call.provider_id()).collect();
        let body = &server.requests()[2].body;
        let mentions: Vec<usize> =
            ids.iter().map(|id| body.matches(&format!("\"{id}\"")).count()).collect();
        assert_eq!(mentions, [2; 4], "each id is on one call and one result: {body}");
    }
}

/// A sync tool waits on this until the test is over.
struct Gate(Mutex<mpsc::Receiver<()>>);

/// Panic.
#[tool]
fn panics() -> String {
    panic!("a secret of the program's")
}

/// Never end.
#[tool(timeout = "50ms")]
async fn hangs() -> String {
    std::future::pending().await
}

/// Hold a thread.
#[tool(timeout = "50ms")]
fn blocks(ctx: Context<Gate>) {
    ctx.deps.0.lock().unwrap().recv().ok();
}

/// Say a lot.
#[tool]
pub(crate) fn floods(bytes: usize) -> String {
    "x".repeat(bytes)
}

/// Take anything.
#[tool]
pub(crate) fn takes(anything: serde_json::Value) -> String {
    format!("took {anything}")
}

#[tokio::test]
async fn each_tool_that_goes_wrong_gives_a_failed_result_and_the_run_goes_on() {
    let deep = format!(r#"{{"anything":{}{}}}"#, "[".repeat(20_000), "]".repeat(20_000));
    let cases = [
        ("panics", "{}", "failed unexpectedly"),
        ("hangs", "{}", "timed out after 50ms"),
        ("blocks", "{}", "may still be running"),
        ("floods", r#"{"bytes":1001}"#, "over the limit of 1000"),
        ("takes", &deep, "nested more than 64 levels"),
        ("takes", r#"{"anything":1}"#, "took 1"),
    ];
    let calls: Vec<_> = cases
        .iter()
        .zip(["a", "b", "c", "d", "e", "f"])
        .map(|(case, id)| (id, case.0, case.1))
        .collect();
    let (_open_when_dropped, gate) = mpsc::channel();
    let ctx = Context::new(Gate(Mutex::new(gate)));
    for wire in Wire::all() {
        let server = Server::new([wire.reply("", &calls), wire.text("Noted.")]);
        let call = wire
            .model(&server)
            .limits(limits(|limits| limits.tool_result_bytes = 1000))
            .context_call(&ctx, "Go.")
            .tools(tools![panics, hangs, blocks, floods, takes]);
        let response = wire.send(call).await.unwrap();
        let outputs = in_time(response.execute_tools(&ctx)).await;
        let failed = outputs.iter().filter(|output| output.status() == ToolStatus::Failed);
        assert_eq!((failed.count(), outputs.len()), (5, 6), "{outputs:?}");
        assert_eq!(wire.send(response.resume(&ctx, outputs)).await.unwrap().text(), "Noted.");

        let body = &server.requests()[1].body;
        for (_, _, told) in cases {
            assert!(body.contains(told), "{wire:?}: {told}");
        }
        assert!(!body.contains("a secret") && body.len() < 200_000, "{wire:?}");
        // A server refuses JSON that it cannot parse, and would do so for the rest of the conversation.
        assert!(serde_json::from_str::<serde_json::Value>(body).is_ok(), "{wire:?}");
    }
}
