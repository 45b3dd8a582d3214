//! Calls that a server sends more than once.

use haversack::{Event, Protocol, Response};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use serde_json::{Value, json};

use crate::fixtures::{BREST, CADIZ, completion, function_call, response, tool_call};
use crate::streamer;
use crate::vendor::{GPT, ROUTER, Vendor, events_of, tide};

fn arguments(response: &Response) -> Vec<&str> {
    response.tool_calls().iter().map(|call| call.arguments().as_str()).collect()
}

/// The arguments of the calls that a stream announced, which must be those that it ends with.
async fn streamed(vendor: Vendor) -> Vec<String> {
    let (events, response) = events_of(vendor.question()).await;
    let mut heard: Vec<(String, String)> = Vec::new();
    for event in events {
        match event {
            Event::ToolCallStart { call_id, .. } => heard.push((call_id, String::new())),
            Event::ToolCallDelta { call_id, arguments, .. } => {
                heard.iter_mut().find(|(id, _)| *id == call_id).unwrap().1.push_str(&arguments);
            }
            _ => {}
        }
    }
    let heard: Vec<String> = heard.into_iter().map(|(_, arguments)| arguments).collect();
    assert_eq!(heard, arguments(&response));
    heard
}

fn fragment(index: u64, id: Option<&str>, name: Option<&str>, arguments: &str) -> Value {
    json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}})
}

fn chat(fragments: impl IntoIterator<Item = Value>) -> Vendor {
    let chunk = |call| json!({"choices": [{"index": 0, "delta": {"tool_calls": [call]}}]});
    let end = json!({"choices": [{"index": 0, "delta": {}, "finish_reason": "tool_calls"}]});
    Vendor::streaming(ROUTER, fragments.into_iter().map(chunk).chain([end]))
}

fn in_pieces(index: u64, id: Option<&str>, arguments: &str) -> Vec<Value> {
    let (start, end) = arguments.split_at(5);
    let heading = fragment(index, id, Some("tide"), "");
    vec![heading, fragment(index, None, None, start), fragment(index, None, None, end)]
}

#[tokio::test]
async fn a_streamed_call_that_comes_again_is_one_call() {
    let name = Some("tide");
    for again in [
        vec![fragment(0, Some("a"), name, BREST)],
        vec![fragment(1, Some("a"), name, BREST)],
        vec![fragment(1, Some("a"), name, r#"{ "port": "\u0042rest" }"#)],
        vec![fragment(0, None, None, BREST)],
        vec![fragment(0, Some("a"), None, BREST)],
        vec![fragment(0, None, name, BREST)],
        vec![fragment(0, Some("a"), name, "")],
        vec![fragment(1, Some("a"), name, "")],
        vec![fragment(0, None, None, "{}")],
        vec![fragment(0, Some("a"), name, BREST); 3],
        in_pieces(0, Some("a"), BREST),
        in_pieces(1, Some("a"), BREST),
    ] {
        let vendor = chat([in_pieces(0, Some("a"), BREST), again.clone()].concat());
        assert_eq!(streamed(vendor).await, [BREST], "{again:?}");
    }
}

#[tokio::test]
async fn calls_that_only_look_alike_are_all_kept() {
    for (first_id, index, id, second) in [
        (Some("a"), 1, Some("b"), BREST),
        (Some("a"), 0, Some("b"), BREST),
        (None, 1, None, BREST),
        (Some("a"), 1, Some("a"), CADIZ),
        (Some("a"), 0, Some("a"), CADIZ),
        (None, 0, None, CADIZ),
    ] {
        let whole = vec![fragment(index, id, Some("tide"), second)];
        for next in [whole, in_pieces(index, id, second)] {
            let vendor = chat([in_pieces(0, first_id, BREST), next.clone()].concat());
            assert_eq!(streamed(vendor).await, [BREST, second], "{next:?}");
        }
    }
}

#[tokio::test]
async fn a_copy_is_left_out_in_every_protocol_and_an_equal_call_in_a_later_turn_is_not() {
    for wire in Wire::all() {
        let calls = [("a", "tide", BREST), ("a", "tide", CADIZ), ("a", "tide", BREST)];
        let server = Server::new([wire.reply("", &calls)]);
        let call = wire.model(&server).call("When?").tools(haversack::tools![tide]);
        let first = wire.send(call).await.unwrap();
        assert_eq!(arguments(&first), [BREST, CADIZ], "{wire:?}");
        let second = wire.send(first.resume(first.execute_tools().await)).await.unwrap();
        assert_eq!(arguments(&second), [BREST, CADIZ], "{wire:?}");
    }
}

#[tokio::test]
async fn arguments_that_are_written_several_times_are_read_once_unless_they_differ() {
    let braces = r#"{"port":"}{"}"#;
    for (written, is_one) in [
        (BREST.repeat(3), true),
        (format!("{BREST}\n{BREST}"), true),
        (format!("{{}}{BREST}"), true),
        (format!("{BREST}{CADIZ}"), false),
        (format!("{BREST}{{\"port\":"), false),
        (braces.to_owned(), false),
    ] {
        for stream in [false, true] {
            let reply = completion(json!({"tool_calls": [tool_call("a", &written)]}), "tool_calls");
            let response = Vendor::new(ROUTER, stream, [reply]).ask().await;
            assert_eq!(arguments(&response), [if is_one { BREST } else { &written }]);
        }
    }
}

#[tokio::test]
async fn an_item_that_is_announced_or_finished_twice_is_one_call() {
    let reply = response(json!([function_call("a", "tide", BREST)]));
    let events = streamer::events(Protocol::OpenAiResponses, &reply);
    for kind in ["response.output_item.added", "response.output_item.done"] {
        let copies = |event: &Value| vec![event.clone(); 1 + usize::from(event["type"] == kind)];
        let vendor = Vendor::streaming(GPT, events.iter().flat_map(copies));
        assert_eq!(streamed(vendor).await, [BREST], "{kind}");
    }
}

#[tokio::test]
async fn a_copy_without_arguments_is_no_second_call() {
    let call = |index, arguments| fragment(index, Some("a"), Some("tide"), arguments);
    for fragments in [
        [call(0, "{}"), call(0, BREST)],
        [call(0, BREST), call(0, "{}")],
        [call(0, BREST), call(1, "{ }")],
    ] {
        let (events, response) = events_of(chat(fragments.clone()).question()).await;
        assert_eq!(arguments(&response), [BREST], "{fragments:?}");
        let id = response.tool_calls()[0].id();
        let started = events.iter().filter_map(|event| match event {
            Event::ToolCallStart { call_id, .. } => Some(call_id),
            _ => None,
        });
        assert!(started.eq([id]), "{fragments:?}");
    }
    assert_eq!(streamed(chat([call(0, ""), call(1, BREST)])).await, [BREST]);
}
