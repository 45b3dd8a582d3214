//! Endless streams of what is kept beside a reply's text, and of what is slow to read.

use std::time::Duration;

use haversack::{ErrorKind, Protocol, tool, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Ending, Server};
use serde_json::{Value, json};

use crate::trial::{Trial, limits};

const LIMIT: usize = 20_000;

fn chat(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

/// Makes the stream's event of this number.
type Hoard = fn(usize) -> Value;

pub(crate) fn hoards(protocol: Protocol) -> &'static [Hoard] {
    fn page(n: usize) -> Value {
        json!({"url": format!("https://example.com/{n}/{}", "x".repeat(100))})
    }
    fn block(n: usize, start: Value, delta: Value) -> Value {
        match n {
            0 => json!({"type": "content_block_start", "index": 0, "content_block": start}),
            _ => json!({"type": "content_block_delta", "index": 0, "delta": delta}),
        }
    }
    match protocol {
        Protocol::OpenAiChat => &[
            |n| chat(json!({"annotations": [page(n)]})),
            |_| chat(json!({"reasoning_details": [{"data": 0}]})),
            |n| chat(json!({"reasoning_details": [{"type": "t", n.to_string(): [0, 0, 0]}]})),
            |_| chat(json!({"tool_calls": [{"function": {"arguments": "x".repeat(100)}}]})),
        ],
        Protocol::OpenAiResponses => &[|n| {
            let item = json!({"type": "message", "id": format!("{n}{}", "x".repeat(100))});
            json!({"type": "response.output_item.done", "output_index": 0, "item": item})
        }],
        Protocol::Anthropic => &[
            |n| {
                block(
                    n,
                    json!({"type": "text"}),
                    json!({"type": "citations_delta", "citation": {}}),
                )
            },
            |n| {
                let delta = json!({"type": "input_json_delta", "partial_json": "x".repeat(100)});
                block(n, json!({"type": "server_tool_use"}), delta)
            },
        ],
        _ => &[|n| {
            let chunks = json!([{"web": {"uri": page(n)["url"]}}]);
            json!({"candidates": [{"groundingMetadata": {"groundingChunks": chunks}}]})
        }],
    }
}

#[tokio::test]
async fn what_is_kept_beside_the_reply_counts_toward_its_limit() {
    for wire in Wire::all().filter(|wire| wire.stream) {
        let small = limits(|limits| limits.reply_bytes = LIMIT);
        let trial = Trial::begin(wire, |model| model.limits(small)).await;
        for hoard in hoards(wire.protocol) {
            let stream = Answer::events((0..400).map(hoard));
            assert!(
                stream.body().len() < 8 * LIMIT,
                "the limit on the stream's bytes is not reached"
            );
            trial.fails(stream, ErrorKind::LimitExceeded, "Limits::reply_bytes").await;
        }
        trial.recover().await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_server_that_always_has_more_ready_meets_the_total_timeout() {
    for wire in Wire::all().filter(|wire| wire.stream) {
        let boundless = limits(|limits| limits.reply_bytes = usize::MAX);
        let short = Duration::from_millis(200);
        let trial = Trial::begin(wire, |model| model.limits(boundless).total_timeout(short)).await;
        let flood = Answer::sse("").then(Ending::Repeat(": ping\n\n".repeat(8000).into()));
        trial.fails(flood, ErrorKind::Timeout, "total_timeout").await;
        trial.recover().await;
    }
}

/// Take a list.
#[tool]
fn takes(list: Vec<Value>) -> usize {
    list.len()
}

#[tokio::test]
async fn json_inside_a_string_is_bounded_once_parsed_too() {
    let crumbs = |field| format!(r#"{{"{field}":[{}{{}}]}}"#, "{},".repeat(300_000));
    let wire = Wire { stream: true, ..Wire::CHAT };
    let replies = [wire.reply("", &[("a", "takes", &crumbs("list"))]), wire.text(&crumbs("value"))];
    for (reply_bytes, fits) in [(64 << 20, false), (256 << 20, true)] {
        let server = Server::new(replies.clone());
        let model = wire.model(&server).limits(limits(|limits| limits.reply_bytes = reply_bytes));
        let call = model.call("Go.").tools(tools![takes]).format::<Vec<Value>>().run_tools();
        let mut stream = call.stream().await.unwrap();
        let mut most = 0;
        while let Some(partial) = stream.next_partial().await {
            most = partial.unwrap().value().as_array().map_or(0, Vec::len);
        }
        let answer = stream.finish().await.unwrap().parse().map(|list| list.len());
        let told = &server.requests()[1].json()["messages"][2]["content"];
        if fits {
            assert_eq!((most, answer.unwrap(), told), (300_001, 300_001, &json!("300001")));
        } else {
            assert!((1..300_000).contains(&most), "{most}");
            assert!(answer.unwrap_err().message().contains("too many values"));
            assert!(told.as_str().unwrap().contains("too many values"), "{told}");
        }
    }
}
