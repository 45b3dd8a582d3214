//! MCP in both directions. The tests against the Python SDK are ignored; see `.ci/mcp-python`.

mod asking;
mod capped;
mod config;
mod failures;
mod foreign;
mod http_server;
mod limits;
mod listing;
mod live;
mod logs;
mod oauth;
mod offers;
mod python;
mod questions;
mod recovery;
mod results;
mod round_trip;
mod shop;
mod stdio;
mod users;

use std::time::Duration;

use haversack::{Context, ToolCall, ToolOutput, Toolkit, tools};
use haversack_mcp::Client;
use serde_json::{Value, json};

/// Far more than anything here takes, and less than the timeouts that would hide a hang.
const PATIENCE: Duration = Duration::from_secs(45);

async fn soon<T>(work: impl IntoFuture<Output = T>) -> T {
    tokio::time::timeout(PATIENCE, work).await.expect("it hangs")
}

async fn toolkit(client: &Client) -> Toolkit {
    let remote = client.tools().await.unwrap();
    tools![..remote]
}

async fn run(tools: &Toolkit, name: &str, arguments: Value) -> ToolOutput {
    let call = ToolCall::new("call_1", name, arguments.to_string());
    soon(tools.execute(&Context::new(()), &call)).await
}

/// The text of a call that has to succeed.
async fn text(tools: &Toolkit, name: &str, arguments: Value) -> String {
    let output = run(tools, name, arguments).await;
    assert!(output.error().is_none(), "{output:?}");
    output.text().to_string()
}

/// Waits until `count` calls of the server's tool `wait` are under way.
async fn until_waiting(tools: &Toolkit, count: u32) {
    soon(async {
        while text(tools, "waiting", json!({})).await != count.to_string() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;
}

/// Starts a call of `wait`, drops it, and sees the server's tool stop.
async fn check_cancellation(tools: &Toolkit) {
    tokio::select! {
        output = run(tools, "wait", json!({})) => panic!("it ended: {output:?}"),
        () = until_waiting(tools, 1) => {}
    }
    until_waiting(tools, 0).await;
}

/// Makes the server's process exit under a call. Both fail.
async fn check_death(tools: &Toolkit) {
    let exit = async {
        until_waiting(tools, 1).await;
        run(tools, "exit", json!({})).await
    };
    let (waiting, exiting) = tokio::join!(run(tools, "wait", json!({})), exit);
    for output in [waiting, exiting] {
        assert_eq!(
            output.text(),
            "The connection to the tool's server failed. The call may or may not have taken effect.",
            "{output:?}"
        );
        assert!(output.result().is_error());
    }
}
