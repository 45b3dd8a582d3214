//! The limits at their defaults, in processes with a cap on memory and time.

use axum::body::{Body, to_bytes};
use haversack::{Context, Error, Toolkit, tools};
use haversack_mcp::Client;
use haversack_testkit::child::Child;
use haversack_testkit::server::{Answer, Ending, Server};
use http::Request;
use serde_json::{Value, json};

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
    for start in [Answer::json("{\"result\":\""), Answer::sse("data: {\"result\":\"")] {
        let server = calling(move |_| start.clone().then(Ending::Repeat(vec![b'x'; 65_536])));
        let cause = capped.run(&server.url(), &[]);
        assert!(cause.starts_with("LimitExceeded") && cause.contains("33554432"), "{cause}");
    }
}

fn calling(answer: impl Fn(&Value) -> Answer + Send + Sync + 'static) -> Server {
    serve(move |request| match request["method"].as_str() {
        Some("tools/list") => result(request, json!({"tools": [tool("t")]})),
        _ => answer(request),
    })
}

/// 4 MB, which would take more than the cap once parsed.
pub(crate) fn small_values(id: &Value) -> String {
    let values = "0,".repeat(2_000_000);
    format!(
        r#"{{"result":{{"content":[],"structuredContent":[{values}0]}},"jsonrpc":"2.0","id":{id}}}"#
    )
}

#[test]
fn a_message_of_small_values_over_http() {
    let capped = Child::capped(CAP_MIB, async |url| {
        cause_of_failure(&toolkit(&Client::http(url).await.unwrap()).await, "t").await
    });
    let answers: [fn(&Value) -> Answer; 2] = [
        |request| Answer::json(small_values(&request["id"])),
        |request| Answer::events([small_values(&request["id"])]),
    ];
    for answer in answers {
        let server = calling(answer);
        let cause = capped.run(&server.url(), &[]);
        assert!(cause.starts_with("LimitExceeded") && cause.contains("reply_bytes"), "{cause}");
    }
}

/// The second call finds the server in step, or started again.
#[test]
fn an_endless_or_enormous_line_over_stdio() {
    let capped = Child::capped(CAP_MIB, async |role| {
        let tools = toolkit(&child().env(ROLE, role).await.unwrap()).await;
        let first = cause_of_failure(&tools, "modern").await;
        assert_eq!(first, cause_of_failure(&tools, "modern").await);
        first
    });
    for role in ["endless", "enormous"] {
        let cause = capped.run(role, &[]);
        assert!(cause.starts_with("LimitExceeded") && cause.contains("33554432"), "{cause}");
    }
}

#[tokio::test]
async fn a_server_on_stdio_refuses_a_request_of_small_values() {
    let tools = toolkit(&child().await.unwrap()).await;
    let output = run(&tools, "total", json!({"value": vec![0; 600_000]})).await;
    assert!(format!("{output:?}").contains("too many values"), "{output:?}");
    assert_eq!(crate::text(&tools, "total", json!({"value": [1, 2]})).await, "3");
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
