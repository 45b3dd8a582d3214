//! A server in a child process. The child is this test program, started again.

use std::sync::Arc;
use std::time::Duration;

use haversack::{Context, ErrorKind, tool, tools};
use haversack_mcp::{Client, StdioConnector};
use serde_json::{Value, json};

use crate::shop::{self, Customer, Till};
use crate::{check_death, run, soon, text, toolkit};

pub(crate) const ROLE: &str = "HAVERSACK_TEST_MCP_ROLE";
pub(crate) const CHILD_ARGS: [&str; 4] = [
    "--exact",
    "stdio::a_child_gets_only_the_variables_that_it_is_given",
    "--quiet",
    "--nocapture",
];

pub(crate) fn child() -> StdioConnector {
    Client::stdio(std::env::current_exe().unwrap()).args(CHILD_ARGS).env(ROLE, "shop")
}

/// End the process.
#[tool]
fn exit() {
    std::process::exit(1)
}

/// The process's id, directory and variables.
#[tool]
fn process() -> Value {
    let variables: Value = std::env::vars().collect();
    json!({"id": std::process::id(), "directory": std::env::current_dir().ok(), "env": variables})
}

async fn play(role: &str) {
    match role {
        "shop" | "strict shop" | "lavish shop" => {
            let shared = Context::new(()).with_session(
                haversack::Sessions::in_memory(),
                "shop",
                "all",
                "all",
            );
            let till = Arc::<Till>::default();
            let customer = move || Customer { account: "a1".into(), till: till.clone() };
            let server = shop::server(tools![
                exit,
                process,
                crate::asking::book,
                crate::offers::take_stock,
                ..shop::tools()
            ]);
            let server = match role {
                "strict shop" => server.limits(crate::limits::strict()),
                "lavish shop" => server.limits(crate::limits::lavish()),
                _ => server,
            };
            server.serve_stdio(move || shared.with_deps(customer())).await.unwrap();
        }
        "newest only" => std::io::stdin().lines().for_each(|line| {
            println!("{}", crate::foreign::newest_only(&line.unwrap().parse().unwrap()));
        }),
        "endless" => std::io::stdin().lines().for_each(|line| {
            let request: Value = line.unwrap().parse().unwrap();
            let block = "x".repeat(65_536);
            if request["method"] == "tools/call" {
                loop {
                    print!("{block}");
                }
            }
            println!("{}", crate::foreign::newest_only(&request));
        }),
        "enormous" => std::io::stdin().lines().for_each(|line| {
            let request: Value = line.unwrap().parse().unwrap();
            if request["method"] == "tools/call" {
                let block = "x".repeat(1 << 20);
                print!(r#"{{"jsonrpc":"2.0","id":{},"result":""#, request["id"]);
                (0..300).for_each(|_| print!("{block}"));
                return println!(r#""}}"#);
            }
            println!("{}", crate::foreign::newest_only(&request));
        }),
        "careless" => std::io::stdin().lines().for_each(|line| {
            let request: Value = line.unwrap().parse().unwrap();
            let id = &request["id"];
            println!(r#"{{"level":"info","text":"not a message"}}"#);
            match request["params"]["arguments"]["how"].as_str() {
                Some("no id") => {
                    println!("{}", crate::foreign::error(&Value::Null, -32700, "What?"))
                }
                Some("no result") => println!(r#"{{"jsonrpc":"2.0","id":{id}}}"#),
                Some(_) => println!("{}", crate::capped::small_values(id)),
                None => println!("{}", crate::foreign::newest_only(&request)),
            }
        }),
        "asker" => crate::questions::play_asker(),
        "mute" => std::io::stdin().lines().for_each(drop),
        _ => drop(std::io::stdin().lines().next()),
    }
}

async fn process_of(client: &Client) -> Value {
    text(&toolkit(client).await, "process", json!({})).await.parse().unwrap()
}

/// Also where a child enters, to play its role.
#[tokio::test]
async fn a_child_gets_only_the_variables_that_it_is_given() {
    if let Ok(role) = std::env::var(ROLE) {
        play(&role).await;
        std::process::exit(0);
    }
    let directory = std::env::temp_dir().canonicalize().unwrap();
    let client = child().env("SHOP_TOKEN", "t1").current_dir(&directory).await.unwrap();
    let process = process_of(&client).await;

    assert_eq!(process["directory"], json!(directory));
    assert_eq!(process["env"]["SHOP_TOKEN"], "t1");
    assert_eq!(process["env"]["PATH"], std::env::var("PATH").unwrap());
    assert!(std::env::var("CARGO_PKG_NAME").is_ok(), "run this through cargo");
    assert_eq!(process["env"].get("CARGO_PKG_NAME"), None);
}

#[tokio::test]
async fn a_child_that_dies_fails_its_calls_and_is_started_again_once() {
    let client = child().await.unwrap();
    let first = process_of(&client).await;
    check_death(&toolkit(&client).await).await;
    let (second, same) = tokio::join!(process_of(&client), process_of(&client));
    assert_ne!(first["id"], second["id"]);
    assert_eq!(second["id"], same["id"]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_child_lives_as_long_as_its_tools_or_until_it_is_closed() {
    let entry = |process: Value| std::path::PathBuf::from(format!("/proc/{}", process["id"]));
    let client = child().await.unwrap();
    let process = entry(process_of(&client).await);
    let tools = toolkit(&client).await;
    drop(client);
    assert_eq!(text(&tools, "who_am_i", json!({})).await, "a1");
    drop(tools);
    soon(async {
        while process.exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    })
    .await;

    let client = child().await.unwrap();
    let process = entry(process_of(&client).await);
    let tools = toolkit(&client).await;
    assert!(process.exists());
    soon(client.close()).await;
    assert!(!process.exists());
    assert!(run(&tools, "who_am_i", json!({})).await.result().is_error());
}

#[tokio::test]
async fn closing_does_not_wait_for_ever_on_a_call_that_nobody_polls() {
    let client = child().await.unwrap();
    let tools = toolkit(&client).await;
    let mut parked = std::pin::pin!(run(&tools, "wait", json!({})));
    assert!(futures_util::FutureExt::now_or_never(parked.as_mut()).is_none());
    soon(client.close()).await;
    assert!(soon(parked).await.result().is_error());
}

#[tokio::test]
async fn a_child_that_does_not_come_up_is_an_error() {
    let directory = tempfile::tempdir().unwrap();
    let missing = Client::stdio(directory.path().join("absent")).await.unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Config);
    assert!(missing.message().contains("absent"), "{missing}");

    let quitter = soon(child().env(ROLE, "quitter")).await.unwrap_err();
    assert_eq!(quitter.kind(), ErrorKind::Connection, "{quitter}");

    let mute = soon(child().env(ROLE, "mute").startup_timeout(Duration::from_millis(200))).await;
    assert_eq!(mute.unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn a_child_that_knows_only_the_newest_protocol_is_reached() {
    let client = soon(child().env(ROLE, "newest only")).await.unwrap();
    assert_eq!(client.tools().await.unwrap()[0].name(), "modern");
}
