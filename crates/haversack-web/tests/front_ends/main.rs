//! `haversack-web`: what it refuses, and the real clients from npm against it.

mod budgets;
mod citations;
mod model;
mod questions;
mod refusals;
mod regenerate;
mod server;

use std::process::Command;

/// Needs Node.js and the clients: `HAVERSACK_TEST_FRONT_ENDS=$(.ci/front-ends)`.
#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the clients from npm"]
async fn the_real_clients_work() {
    assert!(std::env::var_os("HAVERSACK_TEST_FRONT_ENDS").is_some(), "see .ci/front-ends");
    let url = server::start().await;
    let mut node = Command::new("node");
    node.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/front_ends"));
    node.args(["--test", "--test-reporter=spec", "--test-timeout=300000"]);
    node.args(["ai_sdk.mjs", "ag_ui.mjs"]).env("HAVERSACK_TEST_URL", url);
    let status = tokio::task::spawn_blocking(move || node.status()).await.unwrap();
    assert!(status.expect("node is not on PATH").success());
}
