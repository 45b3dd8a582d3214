//! The official conformance suite, against our client and our server. `.ci/run mcp_conformance`
//! installs it. The files `expected-*.yaml` name what is left out, and `docs/mcp.md` says why.

mod client;
mod server;

use std::process::Command;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp_conformance");
const REVISIONS: [&str; 2] = ["2025-11-25", "2026-07-28"];

/// Fails if a scenario fails that is not expected to, or passes that is.
async fn check(arguments: [&str; 3]) {
    let home =
        std::env::var("HAVERSACK_TEST_MCP_CONFORMANCE").expect("use .ci/run mcp_conformance");
    let results = tempfile::tempdir().unwrap();
    let mut failures = String::new();
    for revision in REVISIONS {
        let mut suite = Command::new(format!("{home}/node/bin/node"));
        suite.args(["--require", &format!("{FOLDER}/loopback.cjs")]);
        suite.arg(format!("{home}/node_modules/@modelcontextprotocol/conformance/dist/index.js"));
        suite.args(arguments).args(["--requirements", revision]);
        suite.args(["--expected-failures", &format!("{FOLDER}/expected-{revision}.yaml")]);
        suite.current_dir(results.path()).env("NO_COLOR", "1");
        let output = tokio::task::spawn_blocking(move || suite.output()).await.unwrap().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        println!("{}", &report[report.find("SUMMARY").unwrap_or(0)..]);
        if !output.status.success() {
            failures += &format!("{revision}\n{}\n", String::from_utf8_lossy(&output.stderr));
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn the_guide_names_all_that_is_left_out() {
    let guide = include_str!("../../../../docs/mcp.md");
    for revision in REVISIONS {
        let expected =
            std::fs::read_to_string(format!("{FOLDER}/expected-{revision}.yaml")).unwrap();
        let entries: Vec<_> = expected.lines().filter_map(|it| it.strip_prefix("  - ")).collect();
        assert!(!entries.is_empty());
        for scenario in entries.iter().flat_map(|entry| entry.split(':').next()) {
            let is_named = |name: &str| match name.strip_suffix('*') {
                Some(family) => scenario.starts_with(family),
                None => name == scenario,
            };
            assert!(guide.split('`').any(is_named), "{scenario}");
        }
    }
}

/// Also where the suite's child enters, to be the client.
#[tokio::test]
#[ignore = "needs the conformance suite"]
async fn our_client_conforms() {
    if let Ok(scenario) = std::env::var("MCP_CONFORMANCE_SCENARIO") {
        return client::play(&scenario, &std::env::args().next_back().unwrap()).await.unwrap();
    }
    let program = std::env::current_exe().unwrap();
    let command =
        format!("{} --ignored --nocapture --exact our_client_conforms", program.display());
    check(["client", "--command", &command]).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the conformance suite"]
async fn our_server_conforms() {
    check(["server", "--url", &server::listen().await]).await;
}
