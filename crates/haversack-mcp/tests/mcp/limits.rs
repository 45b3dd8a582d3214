//! Size limits, on either side and over either transport.

use haversack::{Context, Limits, ToolCall, Toolkit, testing::ScriptedModel};
use haversack_mcp::{Client, HttpConnector};
use serde_json::json;

use crate::shop::{self, listen};
use crate::stdio::{ROLE, child};
use crate::{run, soon, text, toolkit};

pub(crate) fn strict() -> Limits {
    let mut limits = Limits::default();
    limits.event_bytes = 10_000;
    limits.argument_bytes = 2000;
    limits.tool_result_bytes = 1000;
    limits
}

pub(crate) fn lavish() -> Limits {
    let mut limits = Limits::default();
    limits.event_bytes = usize::MAX;
    limits.argument_bytes = usize::MAX;
    limits.tool_result_bytes = usize::MAX;
    limits
}

async fn http_shop(limits: Limits) -> HttpConnector {
    Client::http(listen(shop::server(shop::tools()).limits(limits)).await).header("x-account", "a1")
}

/// Why a call that echoes this many bytes fails. The connection must outlive it.
async fn refusal(tools: &Toolkit, bytes: usize) -> String {
    let output = run(tools, "echo", json!({"text": "a".repeat(bytes)})).await;
    let error = output.error().expect("it is refused");
    assert_eq!(text(tools, "echo", json!({"text": "a"})).await, "a");
    error.source().map_or(output.text().to_string(), ToString::to_string)
}

#[tokio::test]
async fn a_client_refuses_a_message_over_its_limit() {
    let http = http_shop(Limits::default()).await.limits(strict());
    for client in [http.await.unwrap(), child().limits(strict()).await.unwrap()] {
        let why = refusal(&toolkit(&client).await, 20_000).await;
        assert!(why.contains("10000") && why.contains("`Limits::event_bytes`"), "{why}");
    }
}

#[tokio::test]
async fn a_server_holds_results_arguments_and_requests_to_its_limits() {
    let http = http_shop(strict()).await;
    let stdio = child().env(ROLE, "strict shop");
    for client in [http.await.unwrap(), stdio.await.unwrap()] {
        let tools = toolkit(&client).await;
        for (bytes, limit) in [(1500, "1000"), (3000, "2000"), (70_000, "67536")] {
            let why = refusal(&tools, bytes).await;
            assert!(why.contains(limit), "{bytes}: {why}");
        }
    }
}

/// Whether a text of this many bytes gets to the server and back, if the caller allows it.
async fn echoes(client: Client, bytes: usize) -> bool {
    let long = "a".repeat(bytes);
    let ctx = Context::new(()).with_model(ScriptedModel::new().model().limits(lavish()));
    let call = ToolCall::new("call_1", "echo", format!(r#"{{"text":"{long}"}}"#));
    let output = soon(toolkit(&client).await.execute(&ctx, &call)).await;
    assert!(output.error().is_none(), "{:?}", output.error());
    output.text() == long.as_str()
}

#[tokio::test]
async fn a_servers_limit_can_be_raised() {
    let client = http_shop(lavish()).await.await.unwrap();
    assert!(echoes(client, Limits::default().argument_bytes + (1 << 20)).await);
}

#[tokio::test]
async fn the_limit_on_a_line_can_be_raised_at_both_ends() {
    let client = child().env(ROLE, "lavish shop").limits(lavish()).await.unwrap();
    assert!(echoes(client, Limits::default().event_bytes + 1).await);
}
