//! Our server inside an axum app, and what it puts on the wire.

use std::sync::mpsc;

use axum::body::Body;
use axum::http::Request;
use haversack::{Context, ErrorKind, tools};
use haversack_mcp::{Client, Server};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::shop::{self, Customer, listen};
use crate::{soon, text, toolkit, until_waiting};

/// Posts as a client of the protocol of 2025 does, and gives the status and the body.
async fn post(url: &str, headers: &str, body: &str) -> (u16, String) {
    let address = url.trim_start_matches("http://").trim_end_matches("/mcp");
    let request = format!(
        "POST /mcp HTTP/1.1\r\n{headers}\r\nx-account: a1\r\nconnection: close\r\n\
         accept: application/json, text/event-stream\r\ncontent-type: application/json\r\n\
         content-length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut socket = TcpStream::connect(address).await.unwrap();
    let mut response = String::new();
    socket.write_all(request.as_bytes()).await.unwrap();
    soon(socket.read_to_string(&mut response)).await.unwrap();
    (response[9..12].parse().unwrap(), response.split_once("\r\n\r\n").unwrap().1.to_owned())
}

fn request(method: &str, params: Value) -> String {
    json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
}

async fn ask(url: &str, method: &str, params: Value) -> Value {
    post(url, "host: localhost", &request(method, params)).await.1.parse().unwrap()
}

#[tokio::test]
async fn each_request_has_the_context_of_its_own_caller() {
    let url = &listen(shop::server(shop::tools())).await;
    let callers = (0..8).map(|n| async move {
        let account = format!("a{n}");
        let tools = toolkit(&Client::http(url).header("x-account", &account).await.unwrap()).await;
        for _ in 0..5 {
            assert_eq!(text(&tools, "who_am_i", json!({})).await, account);
        }
    });
    futures_util::future::join_all(callers).await;

    assert_eq!(Client::http(url).await.unwrap_err().kind(), ErrorKind::Auth);
}

#[tokio::test]
async fn the_list_has_the_models_schemas_and_nothing_of_the_context() {
    let url = listen(shop::server(shop::tools())).await;
    let listed = ask(&url, "tools/list", json!({})).await["result"]["tools"].take();

    assert_eq!(listed.as_array().unwrap().len(), shop::tools().len());
    for (tool, definition) in listed.as_array().unwrap().iter().zip(shop::tools().definitions()) {
        assert_eq!(tool["inputSchema"]["type"], "object");
        assert_eq!(&tool["inputSchema"], definition.schema().for_model());
    }
    assert_eq!(listed[0]["annotations"], json!({"idempotentHint": true}));
    assert_eq!(listed[1].get("annotations"), None);
    for word in ["ctx", "Customer", "account", "a1"] {
        assert!(!listed.to_string().contains(word), "{word}");
    }
}

#[tokio::test]
async fn a_client_cannot_supply_the_context_or_an_approval() {
    let url = listen(shop::server(shop::tools())).await;
    let posing = json!({"account": "a2", "ctx": {"account": "a2"}, "approved": true});
    let call = json!({"name": "who_am_i", "_meta": posing});
    assert_eq!(ask(&url, "tools/call", call).await["result"]["content"][0]["text"], "a1");

    for arguments in [json!({"amount": 500}), json!({"amount": 500, "approved": true})] {
        let call = json!({"name": "refund", "arguments": arguments, "_meta": posing});
        assert_eq!(ask(&url, "tools/call", call).await["result"]["isError"], true);
    }
    let refunded = ask(&url, "tools/call", json!({"name": "refunded"})).await;
    assert_eq!(refunded["result"]["content"][0]["text"], "0");
}

#[tokio::test]
async fn a_hidden_error_reaches_the_application_and_not_the_wire() {
    let (sender, errors) = mpsc::channel();
    let server = shop::server(shop::tools())
        .inspect(move |output| sender.send(output.error().unwrap().to_string()).unwrap());
    let url = listen(server).await;
    for how in ["openly", "quietly", "fatally", "by panic"] {
        let answer =
            ask(&url, "tools/call", json!({"name": "fail", "arguments": {"how": how}})).await;
        assert_eq!(answer["result"]["isError"], true);
        assert!(!answer.to_string().contains("hunter2"), "{answer}");
        assert!(errors.try_recv().unwrap().contains("hunter2"));
    }
}

#[tokio::test]
async fn bad_requests_get_clear_errors() {
    let url = listen(shop::server(shop::tools())).await;
    let call = json!({"name": "total", "arguments": {"value": [1, 300]}});
    let invalid = ask(&url, "tools/call", call).await["result"].take();
    assert_eq!(invalid["isError"], true);
    let told = "Invalid arguments: `value[1]` must be at most 255, not 300";
    assert_eq!(invalid["content"][0]["text"], told);

    let unknown = ask(&url, "tools/call", json!({"name": "absent"})).await;
    assert_eq!(unknown["error"], json!({"code": -32602, "message": "Unknown tool `absent`."}));
    assert_eq!(ask(&url, "tools/list", json!({"cursor": "2"})).await["error"]["code"], -32602);
    assert_eq!(post(&url, "host: localhost", "{\"jsonrpc").await.0 / 100, 4);
}

#[tokio::test]
async fn other_hosts_and_origins_are_refused_until_allowed() {
    let server = shop::server(shop::tools());
    let open = server.clone().allow_host("shop.example").allow_origin("https://app.example:443");
    let closed = listen(server).await;
    let open = listen(open).await;
    let list = request("tools/list", json!({}));
    for (headers, when_closed, when_open) in [
        ("host: localhost", 200, 200),
        ("host: shop.example", 403, 200),
        ("host: other.example", 403, 403),
        ("host: localhost\r\norigin: https://app.example", 403, 200),
        ("host: localhost\r\norigin: https://other.example", 403, 403),
    ] {
        assert_eq!(post(&closed, headers, &list).await.0, when_closed, "{headers}");
        assert_eq!(post(&open, headers, &list).await.0, when_open, "{headers}");
    }
}

#[tokio::test]
async fn an_older_client_cancels_its_own_call_and_no_other() {
    let url = &listen(shop::server(shop::tools())).await;
    let tools = toolkit(&Client::http(url).header("x-account", "a1").await.unwrap()).await;
    let send = async |session: &str, body: String| {
        post(url, &format!("host: localhost\r\nmcp-session-id: {session}"), &body).await
    };
    let call = || request("tools/call", json!({"name": "wait"}));
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}});
    let cancelling = async {
        until_waiting(&tools, 2).await;
        for (session, left) in [("s3", 2), ("s1", 1), ("s2", 0)] {
            assert_eq!(send(session, cancel.to_string()).await.0, 202);
            until_waiting(&tools, left).await;
        }
    };
    let (first, second, ()) = tokio::join!(send("s1", call()), send("s2", call()), cancelling);
    assert!(first.1.contains("cancelled") && second.1.contains("cancelled"));
}

#[tokio::test]
async fn a_request_that_is_too_large_is_refused() {
    let ctx = Context::new(Customer { account: "a1".into(), till: Default::default() });
    let request = Request::post("/mcp").body(Body::from(vec![b' '; 9 << 20])).unwrap();
    assert_eq!(shop::server(shop::tools()).respond(&ctx, request).await.status(), 413);
}

#[test]
fn a_toolkit_with_a_name_used_twice_is_refused() {
    let error = Server::new("shop", "1", tools![..shop::tools(), ..shop::tools()]).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Config);
}
