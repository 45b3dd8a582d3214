//! Chat Completions, with the liberties that compatible servers take.

use haversack::{FinishReason, Response};
use haversack_testkit::counter::{COUNT, Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

const STREAMED: Wire = Wire { stream: true, ..Wire::CHAT };

fn chunk(delta: Value) -> Value {
    json!({"choices": [{"index": 0, "delta": delta}]})
}

fn fragment(index: Option<u8>, id: &str, name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    chunk(json!({"tool_calls": [{"index": index, "id": id, "function": function}]}))
}

async fn streamed(chunks: &[Value]) -> Response {
    let events = chunks.iter().map(Value::to_string).chain(["[DONE]".to_owned()]);
    let server = Server::new([Answer::events(events)]);
    STREAMED.send(STREAMED.model(&server).call("Hi")).await.unwrap()
}

#[tokio::test]
async fn the_tool_loop_sends_the_same_messages_plain_and_streamed() {
    for wire in [Wire::CHAT, STREAMED] {
        let server = Server::new([wire.reply("One moment.", &[COUNT]), wire.text("It is one.")]);
        let ctx = Counter::context();
        let first = wire.send(counting(&wire.model(&server), &ctx)).await.unwrap();
        assert_eq!(first.finish_reason(), Some(&FinishReason::ToolCalls));
        let last = wire.send(first.resume(&ctx, first.execute_tools(&ctx).await)).await.unwrap();
        assert_eq!(last.text(), "It is one.");

        let body = server.requests()[1].json();
        assert_eq!(body["model"], "gpt-5-mini");
        assert_eq!(body["stream_options"]["include_usage"] == true, wire.stream);
        let call = json!({"id": "call_1", "type": "function", "function": {"name": "count", "arguments": "{}"}});
        let expected = json!([
            {"role": "user", "content": "Count."},
            {"role": "assistant", "content": "One moment.", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "call_1", "content": "run 1"},
        ]);
        assert_eq!(body["messages"], expected);
    }
}

#[tokio::test]
async fn fragments_find_their_call_whatever_the_server_does_with_indexes() {
    let zero = Some(0);
    let one = Some(1);
    for chunks in [
        vec![
            fragment(zero, "a", "f", "{\"n\""),
            fragment(one, "b", "f", "{\"n\":"),
            fragment(zero, "", "", ":1}"),
            fragment(one, "", "", "2}"),
        ],
        vec![fragment(zero, "a", "f", "{\"n\":1}"), fragment(zero, "b", "f", "{\"n\":2}")],
        vec![fragment(None, "", "f", "{\"n\":1}"), fragment(None, "", "f", "{\"n\":2}")],
        vec![
            fragment(zero, "a", "f", "{\"n\":"),
            fragment(zero, "a", "f", "1}"),
            fragment(one, "b", "f", "{\"n\":2}"),
        ],
    ] {
        let response = streamed(&chunks).await;
        let arguments: Vec<&str> =
            response.tool_calls().iter().map(|call| call.arguments().as_str()).collect();
        assert_eq!(arguments, [r#"{"n":1}"#, r#"{"n":2}"#], "{chunks:?}");
    }
}

#[tokio::test]
async fn a_call_that_the_token_limit_cut_is_withheld() {
    for ending in [
        json!({"finish_reason": "length"}),
        json!({"finish_reason": "tool_calls", "native_finish_reason": "max_tokens"}),
    ] {
        let response =
            streamed(&[fragment(Some(0), "a", "f", "{\"n\""), json!({"choices": [ending]})]).await;
        assert_eq!(response.finish_reason(), Some(&FinishReason::MaxTokens));
        assert_eq!(response.tool_calls(), []);
    }
}

#[tokio::test]
async fn nulls_other_choices_and_running_totals_change_nothing() {
    let usage = |output| {
        json!({
            "prompt_tokens": 10, "prompt_tokens_details": {"cached_tokens": 4},
            "completion_tokens": output, "completion_tokens_details": {"reasoning_tokens": 2},
        })
    };
    let response = streamed(&[
        json!({"choices": null, "usage": usage(2)}),
        chunk(json!({"reasoning": "Hm.", "content": null, "tool_calls": null})),
        json!({"choices": [{"index": 1, "delta": {"content": "Other"}}]}),
        json!({"choices": [{"delta": {"content": "Hello"}, "finish_reason": ""}]}),
        json!({"choices": [{"delta": null, "finish_reason": "stop"}]}),
        json!({"choices": [], "usage": usage(3)}),
    ])
    .await;
    assert_eq!((response.text(), response.thoughts().as_str()), ("Hello", "Hm."));
    let usage = response.usage();
    assert_eq!((usage.input_tokens, usage.cache_read_tokens), (10, 4));
    assert_eq!((usage.output_tokens, usage.reasoning_tokens), (3, 2));
}

#[tokio::test]
async fn a_refusal_is_a_response() {
    let response = streamed(&[chunk(json!({"refusal": "No."}))]).await;
    assert_eq!(response.finish_reason(), Some(&FinishReason::Refusal));
    assert_eq!(response.pretty(), "[refusal] No.");
}
