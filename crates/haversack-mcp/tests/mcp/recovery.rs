//! Servers that restart, move, or answer in a way that names no request.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use haversack::{Error, ErrorKind, ToolOutput};
use haversack_mcp::Client;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::foreign::{connect, handshake, mirror, result, tool};
use crate::stdio::{ROLE, child};
use crate::{run, soon, text, toolkit};

pub(crate) fn cause(output: &ToolOutput) -> &Error {
    output.error().unwrap().source().unwrap().downcast_ref().unwrap()
}

fn anonymous(id: Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": message}})
}

fn one_tool(request: &Value) -> Answer {
    match request["method"].as_str() {
        Some("tools/list") => result(request, json!({"tools": [tool("t")]})),
        _ => mirror(request),
    }
}

#[tokio::test]
async fn an_answer_that_names_no_request_fails_the_call_at_once() {
    let broken = |id| anonymous(id, -32603, "Broken");
    for (answer, kind) in [
        (Answer::json(broken(Value::Null)), ErrorKind::Server),
        (Answer::json(broken(Value::Null)).status(500), ErrorKind::Server),
        (Answer::json(broken(json!("server-error"))).status(400), ErrorKind::Server),
        (Answer::events([broken(Value::Null)]), ErrorKind::Server),
        (Answer::json(json!({"jsonrpc": "2.0", "id": 999, "result": {}})), ErrorKind::Protocol),
        (Answer::json(json!({"jsonrpc": "2.0", "method": "notifications/x"})), ErrorKind::Protocol),
    ] {
        let (_server, client) = connect(json!([tool("t")]), move |_| answer.clone()).await;
        let output = run(&toolkit(&client).await, "t", json!({})).await;
        assert_eq!(cause(&output).kind(), kind, "{output:?}");
    }
}

#[tokio::test]
async fn over_stdio_too() {
    let tools = toolkit(&child().env(ROLE, "careless").await.unwrap()).await;
    for (how, kind) in [
        ("no id", ErrorKind::BadRequest),
        ("no result", ErrorKind::Protocol),
        ("small values", ErrorKind::LimitExceeded),
    ] {
        let output = run(&tools, "modern", json!({"how": how})).await;
        assert_eq!(cause(&output).kind(), kind, "{output:?}");
    }
}

#[tokio::test]
async fn a_server_that_has_restarted_gets_a_new_session() {
    for forgotten in [
        Answer::json(anonymous(Value::Null, -32000, "Bad Request: No valid session ID provided")),
        Answer::json(anonymous(Value::Null, -32000, "Bad Request: Server not initialized")),
        Answer::new(400, "Invalid or missing session ID"),
    ] {
        let has_restarted = Arc::new(AtomicBool::new(false));
        let restarted = has_restarted.clone();
        let server = Server::with(move |received, _| {
            if received.body.contains(r#""initialize""#) {
                restarted.store(false, SeqCst);
            }
            if restarted.load(SeqCst) {
                return forgotten.clone().status(400);
            }
            handshake(received, one_tool)
        });
        let tools = toolkit(&Client::http(server.url()).await.unwrap()).await;
        has_restarted.store(true, SeqCst);
        assert_eq!(text(&tools, "t", json!({})).await, "t {}");
    }
}

#[tokio::test]
async fn a_redirect_by_a_slash_is_followed_and_remembered() {
    let inner = Server::new([Answer::new(500, "")]);
    for (given, wanted, status, location) in [
        ("/mcp", "/mcp/", 307, "/mcp/".to_owned()),
        ("/mcp/", "/mcp", 308, "/mcp".to_owned()),
        // As from behind a proxy, which the server knows nothing of.
        ("/mcp", "/mcp/", 307, inner.url() + "/mcp/"),
    ] {
        let server = Server::with(move |received, _| match received.path.strip_suffix("?key=k1") {
            Some(path) if path == wanted => handshake(received, one_tool),
            _ => Answer::new(status, "").header("location", &location),
        });
        let client = soon(Client::http(format!("{}{given}?key=k1", server.url()))).await.unwrap();
        assert_eq!(text(&toolkit(&client).await, "t", json!({})).await, "t {}");
        let astray =
            server.requests().into_iter().filter(|it| it.path != format!("{wanted}?key=k1"));
        assert_eq!(astray.count(), 1);
    }
    assert_eq!(inner.connections(), 0);
    let server = Server::new([Answer::new(307, "").header("location", "/other")]);
    assert!(soon(Client::http(server.url() + "/mcp")).await.is_err());
    assert!(server.requests().iter().all(|it| it.path == "/mcp"));
}
