//! The limits at their defaults, in processes with a cap on memory and time.

use std::time::Duration;

use axum::body::{Body, to_bytes};
use haversack::{Context, Error, Toolkit, tools};
use haversack_mcp::Client;
use haversack_testkit::child::Child;
use haversack_testkit::server::{Answer, Ending};
use http::Request;
use serde_json::json;

use crate::foreign::{result, serve, tool};
use crate::shop::{self, Customer};
use crate::stdio::{ROLE, child};
use crate::{run, toolkit};

const CAP_MIB: usize = 256;

async fn cause_of_failure(tools: &Toolkit, name: &str) -> String {
    let output = run(tools, name, json!({})).await;
    let cause: &Error = output.error().unwrap().source().unwrap().downcast_ref().unwrap();
    format!("{:?}: {}", cause.kind(), cause.message())
}

#[test]
fn an_endless_message_over_http() {
    let capped = Child::capped(CAP_MIB, async |url| {
        cause_of_failure(&toolkit(&Client::http(url).await.unwrap()).await, "t").await
    });
    for (start, kind, words) in [
        (Answer::json("{\"result\":\""), "LimitExceeded", "33554432"),
        // rmcp drops the stream at the limit, and keeps the reason to itself.
        (Answer::sse("data: {\"result\":\""), "Connection", "`Limits::event_bytes`"),
    ] {
        let server = serve(move |request| match request["method"].as_str() {
            Some("tools/list") => result(request, json!({"tools": [tool("t")]})),
            _ => start.clone().then(Ending::Repeat(vec![b'x'; 65_536])),
        });
        let cause = capped.run(&server.url(), &[]);
        assert!(cause.starts_with(kind) && cause.contains(words), "{cause}");
    }
}

/// Why a call fails that a server on stdio answers in this role.
fn cause_over_stdio(role: &str, seconds: u64) -> String {
    let capped = Child::capped(CAP_MIB, async |_| {
        let client = child().env(ROLE, role).await.unwrap();
        let remote = client.tools().call_timeout(Duration::from_secs(seconds)).await.unwrap();
        cause_of_failure(&tools![..remote], "modern").await
    });
    capped.run("", &[])
}

/// rmcp skips a line that is over the limit, and fails the call only where the line ends.
#[test]
fn an_endless_line_over_stdio() {
    let cause = cause_over_stdio("endless", 4);
    assert!(cause.starts_with("Timeout") && cause.contains("within 4s"), "{cause}");
}

#[test]
fn a_line_longer_than_the_cap_over_stdio() {
    let cause = cause_over_stdio("enormous", 300);
    assert!(cause.starts_with("LimitExceeded") && cause.contains("33554432"), "{cause}");
}

/// Gives a byte more than a result may have.
#[haversack::tool]
fn flood() -> String {
    "x".repeat((16 << 20) + 1)
}

#[test]
fn a_served_call_too_long_too_wide_or_too_deep() {
    let capped = Child::capped(CAP_MIB, async |shape| {
        let text = match shape {
            "long" => format!("\"{}\"", "x".repeat(32 << 20)),
            "just too long" => format!("\"{}\"", "x".repeat(8 << 20)),
            "wide" => format!("[{}0]", "[0],".repeat(2_000_000)),
            _ => "[".repeat(100) + &"]".repeat(100),
        };
        let params = match shape {
            "flood" => r#"{"name":"flood"}"#.into(),
            _ => format!(r#"{{"name":"echo","arguments":{{"text":{text}}}}}"#),
        };
        let body = format!(r#"{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{params}}}"#);
        let request = Request::post("/mcp")
            .header("host", "localhost")
            .header("accept", "application/json, text/event-stream")
            .header("content-type", "application/json");
        let ctx = Context::new(Customer { account: "a1".into(), till: Default::default() });
        let server = shop::server(tools![flood, ..shop::tools()]);
        let response = server.respond(&ctx, request.body(body).unwrap()).await;
        let status = response.status().as_u16();
        let body = to_bytes(Body::new(response.into_body()), 4096).await.unwrap();
        format!("{status} {}", String::from_utf8_lossy(&body))
    });
    for (shape, status, cause) in [
        ("long", "413", "over 8454144 bytes"),
        ("just too long", "200", "8388608"),
        ("flood", "200", "16777216"),
        ("wide", "413", "`Limits::reply_bytes`"),
        ("deep", "200", "nested more than 64 levels"),
    ] {
        let answer = capped.run(shape, &[]);
        assert!(answer.starts_with(status) && answer.contains(cause), "{answer}");
    }
}
