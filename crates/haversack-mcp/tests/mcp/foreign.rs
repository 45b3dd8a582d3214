//! Servers that are not ours, written at the level of JSON-RPC.

use haversack_mcp::Client;
use haversack_testkit::server::{Answer, Received, Server};
use serde_json::{Value, json};

pub(crate) fn result(request: &Value, result: Value) -> Answer {
    Answer::json(json!({"jsonrpc": "2.0", "id": request["id"], "result": result}))
}

pub(crate) fn error(request: &Value, code: i32, message: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": request["id"], "error": {"code": code, "message": message}})
}

pub(crate) fn tool(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// A server of the protocol of 2025, which leaves listing and calling to `answer`.
pub(crate) fn serve(answer: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Server {
    Server::with(move |received, _| handshake(received, &answer))
}

pub(crate) fn info() -> Value {
    json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "foreign", "version": "1"},
    })
}

/// How that server answers one request.
pub(crate) fn handshake(received: &Received, answer: impl Fn(&Value) -> Answer) -> Answer {
    let request = if received.method == "POST" { received.json() } else { Value::Null };
    match request["method"].as_str() {
        Some("initialize") => result(&request, info()).header("mcp-session-id", "s1"),
        Some("tools/list" | "tools/call") => answer(&request),
        Some("server/discover") => Answer::new(400, "Missing session ID"),
        Some(_) => Answer::new(202, ""),
        None => Answer::new(405, ""),
    }
}

/// Lists `tools`, and leaves calls to `answer`.
pub(crate) async fn connect(
    tools: Value,
    answer: impl Fn(&Value) -> Answer + Send + Sync + 'static,
) -> (Server, Client) {
    let server = serve(move |request| match request["method"].as_str() {
        Some("tools/list") => result(request, json!({"tools": tools})),
        _ => answer(request),
    });
    let client = Client::http(server.url()).await.unwrap();
    (server, client)
}

/// Answers a call with its name and arguments.
pub(crate) fn mirror(request: &Value) -> Answer {
    let Value::String(name) = &request["params"]["name"] else { panic!("{request}") };
    let text = format!("{name} {}", request["params"]["arguments"]);
    result(request, json!({"content": [{"type": "text", "text": text}]}))
}

/// What a server answers that has no `initialize`.
pub(crate) fn newest_only(request: &Value) -> Value {
    let mut result = match request["method"].as_str() {
        Some("server/discover") => {
            json!({"supportedVersions": ["2026-07-28"], "capabilities": {"tools": {}}})
        }
        Some("tools/list") => json!({"tools": [tool("modern")]}),
        _ => return error(request, -32601, "Method not found"),
    };
    result["resultType"] = json!("complete");
    result["cacheScope"] = json!("private");
    result["ttlMs"] = json!(0);
    json!({"jsonrpc": "2.0", "id": request["id"], "result": result})
}
