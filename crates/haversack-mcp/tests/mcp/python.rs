//! Both directions against the official Python SDK.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Event, Media, ToolStatus};
use haversack_mcp::{Client, Elicitation, List};
use serde_json::{Value, json};

use crate::shop::{self, PNG};
use crate::{check_cancellation, check_death, run, soon, stdio, text, toolkit};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/python/server.py");
const CLIENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/python/client.py");

fn python() -> String {
    std::env::var("HAVERSACK_TEST_PYTHON").expect("export HAVERSACK_TEST_PYTHON=$(.ci/mcp-python)")
}

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

async fn check_server(client: Client) {
    assert_eq!(client.instructions(), Some("Ask about the weather."));
    let tools = toolkit(&client).await;
    tools.validate().unwrap();

    let forecast = text(&tools, "weather_forecast", json!({"place": {"city": "Tromsø"}})).await;
    assert_eq!(forecast.parse::<Value>().unwrap(), json!({"city": "Tromsø", "days": 3}));
    assert_eq!(text(&tools, "cities", json!({})).await, "Oslo\nBergen");
    let map = run(&tools, "radar", json!({})).await;
    assert_eq!(map.result().content()[..], [Media::new("image/png", PNG).into()]);
    let failed = run(&tools, "warnings", json!({})).await;
    assert_eq!(failed.status(), ToolStatus::Failed);
    assert!(failed.text().as_str().contains("No warnings today."), "{failed:?}");

    assert_eq!(
        client.read("weather://stations/Oslo").await.unwrap().text(),
        "The station of Oslo."
    );
    let prompt = client.prompt("pack", &[("city", "Oslo")]).await.unwrap();
    assert_eq!(prompt[0].text(), "What should I pack for Oslo?");

    let live = client.tools().live("w_");
    let before = live.current().await.unwrap().len();
    let mut changes = client.changes().await.unwrap();
    let surveyed = run(&tools, "survey", json!({})).await;
    let progress = json!({"progress": 1.0, "total": 2.0, "message": "Halfway"});
    assert!(matches!(surveyed.events(), [Event::Custom { data, .. }] if *data == progress));
    assert_eq!(soon(changes.next()).await.unwrap(), List::Tools);
    assert_eq!(live.current().await.unwrap().len(), before + 1);

    let model = ScriptedModel::new().call("here", json!({})).text("Sunny.");
    let ctx = Context::new(()).with_model(&model);
    let waiting =
        soon(Agent::new("guide").tools(tools.clone()).run(&ctx, "Weather?")).await.unwrap();
    let asked = Elicitation::of(&waiting.pending_results()[0]).unwrap();
    assert_eq!(asked.message(), "Where are you?");
    soon(waiting.resume(&ctx, asked.accept(json!({"city": "Oslo"})))).await.unwrap();
    assert_eq!(crate::questions::result_given_to(&model), "Sun in Oslo.");

    check_cancellation(&tools).await;
    check_death(&tools).await;
}

async fn check_http_server(era: &str) {
    let child = Command::new(python()).args([SERVER, era]).stdout(Stdio::piped()).spawn();
    let mut server = Running(child.unwrap());
    let url = BufReader::new(server.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    check_server(Client::http(url).elicitation().await.unwrap()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn our_client_uses_their_server_over_stdio() {
    check_server(Client::stdio(python()).args([SERVER, "stdio"]).elicitation().await.unwrap())
        .await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn our_client_uses_their_server_over_http() {
    check_http_server("http").await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn our_client_uses_their_server_over_http_with_sessions() {
    check_http_server("http-sessions").await;
}

/// `target` is a URL or a command.
async fn check_client(target: Vec<String>) {
    let mut command = Command::new(python());
    command.arg(CLIENT).args(target).env(stdio::ROLE, "shop");
    let output = tokio::task::spawn_blocking(move || command.output()).await.unwrap().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    assert_eq!(String::from_utf8_lossy(&output.stdout), "2025-11-25\n2026-07-28\n");
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn their_client_uses_our_server_over_stdio() {
    let program = std::env::current_exe().unwrap().display().to_string();
    check_client([program].into_iter().chain(stdio::CHILD_ARGS.map(String::from)).collect()).await;
}

#[tokio::test]
#[ignore = "needs the Python SDK"]
async fn their_client_uses_our_server_over_http() {
    check_client(vec![shop::listen(shop::server(shop::tools())).await]).await;
}
