//! Servers over HTTP that refuse, break or fall silent.

use std::time::Duration;

use haversack::{ErrorKind, ToolStatus};
use haversack_mcp::Client;
use haversack_testkit::server::{Answer, Ending, Server};
use serde_json::{Value, json};

use crate::foreign::{connect, error, result, tool};
use crate::{run, soon, toolkit};

#[tokio::test]
async fn a_broken_answer_fails_the_call_which_is_sent_once() {
    let answers: [fn(&Value) -> Answer; 8] = [
        |_| Answer::hang_up(),
        |_| Answer::new(502, "hunter2"),
        |_| Answer::json("{\"hunter2"),
        |_| Answer::sse(""),
        |_| Answer::sse("data: {\"jsonrpc\"").then(Ending::Drop),
        // An id invites the client to pick the stream up again.
        |_| Answer::sse("id: 1\ndata:\n\n").then(Ending::Drop),
        |request| result(request, json!({"content": "hunter2"})),
        |request| Answer::json(error(request, -32603, "at db.py: hunter2")),
    ];
    for answer in answers {
        let (server, client) = connect(json!([tool("t")]), answer).await;
        let output = run(&toolkit(&client).await, "t", json!({})).await;

        assert_eq!(output.status(), ToolStatus::Failed);
        let told = output.text().to_string();
        assert!(told.ends_with("may or may not have taken effect."), "{told}");
        assert!(!told.contains("hunter2") && !told.contains("127.0.0.1"), "{told}");
        let cause = output.error().unwrap().source().unwrap().to_string();
        assert!(cause.starts_with(&format!("the MCP server `{}` failed", server.url())), "{cause}");
        assert_eq!(server.requests().iter().filter(|r| r.body.contains("tools/call")).count(), 1);
    }
}

#[tokio::test]
async fn the_model_is_told_what_the_server_dislikes_in_its_arguments() {
    let answer = |request: &Value| Answer::json(error(request, -32602, "`day` is in the past"));
    let (_server, client) = connect(json!([tool("t")]), answer).await;
    let output = run(&toolkit(&client).await, "t", json!({})).await;
    assert_eq!(output.text(), "The tool's server refused the call: `day` is in the past");
}

#[tokio::test]
async fn a_failure_to_connect_has_its_kind_and_no_credentials() {
    let quoting = "neither secret-token nor secret-query is known";
    for (answer, kind) in [
        (Answer::new(401, quoting), ErrorKind::Auth),
        (Answer::new(401, "").header("www-authenticate", "Bearer"), ErrorKind::Auth),
        (Answer::new(429, quoting), ErrorKind::RateLimit),
        (Answer::new(503, quoting), ErrorKind::Server),
        (Answer::new(404, quoting), ErrorKind::Protocol),
        (Answer::new(200, "<html>").header("content-type", "text/html"), ErrorKind::Protocol),
        (Answer::hang_up(), ErrorKind::Connection),
    ] {
        let server = Server::new([answer]);
        let url = format!("{}/secret-path?api_key=secret-query", server.url());
        let connector = Client::http(url).bearer("secret-token");
        let shown = format!("{connector:?}");
        let error = soon(connector).await.unwrap_err();

        assert_eq!(error.kind(), kind, "{error}");
        assert!(!format!("{shown} {error:?}").contains("secret-"), "{error:?}");
        assert_eq!(server.requests()[0].header("authorization"), Some("Bearer secret-token"));
    }
}

#[tokio::test]
async fn a_silent_server_times_out() {
    let server = Server::new([Answer::silence()]);
    let connecting = Client::http(server.url()).startup_timeout(Duration::from_millis(200));
    assert_eq!(soon(connecting).await.unwrap_err().kind(), ErrorKind::Timeout);
}

#[tokio::test]
async fn a_redirect_is_not_followed() {
    let elsewhere = Server::new([Answer::new(500, "")]);
    let server = Server::new([Answer::new(307, "").header("location", &elsewhere.url())]);
    let error = soon(Client::http(server.url()).header("x-api-key", "k1")).await.unwrap_err();
    assert!(error.message().contains("307"), "{error}");
    assert_eq!(elsewhere.connections(), 0);
}

#[tokio::test]
async fn bad_settings_are_errors_before_anything_is_sent() {
    let server = Server::new([Answer::new(500, "")]);
    for connector in [
        Client::http(""),
        Client::http(server.url().replace("http", "ftp")),
        Client::http(server.url()).header("x-user", "u1\r\nx-admin: yes"),
        Client::http(server.url()).header("x user", "u1"),
        Client::http(server.url()).header("accept", "text/html"),
    ] {
        let error = soon(connector).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Config, "{error}");
    }
    assert_eq!(server.connections(), 0);
}

#[tokio::test]
async fn words_of_the_address_are_not_taken_for_keys() {
    let server = crate::foreign::serve(|request| match request["method"].as_str() {
        Some("tools/list") => result(request, json!({"tools": [tool("t")]})),
        _ => Answer::json(error(request, -32602, "calendar_id of projects, at /calendar/k3y45678")),
    });
    let client = Client::http(server.url() + "/calendar/k3y45678?toolsets=projects").await.unwrap();
    let output = run(&toolkit(&client).await, "t", json!({})).await;
    assert!(
        output.text().as_str().ends_with("calendar_id of projects, at [redacted]"),
        "{output:?}"
    );
}
