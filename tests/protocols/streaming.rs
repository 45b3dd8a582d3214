//! Events, the views of a stream, and tool loops while streaming.

use futures_util::TryStreamExt;
use haversack::{ErrorKind, Event};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, BREST, CADIZ, REMARK, THOUGHT, answering, calling, candidate, message,
};
use crate::streamer;
use crate::vendor::{CLAUDE, GEMINI, THINKERS, Vendor, events_of, items, numbered, protocol_of};

fn tool_loop(id: &str) -> Vendor {
    Vendor::new(id, true, [calling(id), answering(id)])
}

/// The events as JSON, with neighbouring pieces of one text joined.
fn joined(events: &Value) -> Vec<Value> {
    let mut all: Vec<Value> = Vec::new();
    for event in items(events) {
        let field = if event["type"] == "tool_call_delta" { "arguments" } else { "text" };
        let goes_on = |last: &&mut Value| {
            last["type"] == event["type"] && last["call_id"] == event["call_id"]
        };
        match (all.last_mut().filter(goes_on).map(|last| &mut last[field]), event[field].as_str()) {
            (Some(Value::String(text)), Some(more)) => text.push_str(more),
            _ => all.push(event.clone()),
        }
    }
    all
}

#[tokio::test]
async fn every_protocol_gives_the_same_events_in_the_same_order() {
    for id in THINKERS {
        let (events, response) = events_of(tool_loop(id).question()).await;
        let texts = events.iter().filter(|event| matches!(event, Event::Text { .. }));
        assert_eq!(texts.count(), 6, "{id}: each piece is passed on by itself");
        let (pieces, end) = events.split_at(events.len() - 3);
        let expected = [
            json!({"type": "thought", "text": THOUGHT}),
            json!({"type": "text", "text": REMARK}),
            json!({"type": "tool_call_start", "call_id": "#0", "name": "tide"}),
            json!({"type": "tool_call_delta", "call_id": "#0", "arguments": BREST}),
            json!({"type": "tool_call_start", "call_id": "#1", "name": "tide"}),
            json!({"type": "tool_call_delta", "call_id": "#1", "arguments": CADIZ}),
        ];
        assert_eq!(joined(&numbered(&pieces, &response)), expected, "{id}");
        let calls = response.tool_calls();
        let expected = json!([
            {"type": "tool_call", "call": calls[0]},
            {"type": "tool_call", "call": calls[1]},
            {"type": "reply_end", "finish_reason": "tool_calls", "usage": response.usage(), "cost": response.cost()},
        ]);
        assert_eq!(json!(end), expected, "{id}");
    }
}

#[tokio::test]
async fn events_survive_json_and_hold_no_signature() {
    for id in THINKERS {
        let (events, _) = events_of(tool_loop(id).question().run_tools()).await;
        let json = serde_json::to_string(&events).unwrap();
        assert_eq!(serde_json::from_str::<Vec<Event>>(&json).unwrap(), events);
        assert!(json.contains(r#""type":"tool_end""#) && json.contains(r#""type":"outcome""#));
        assert!(!json.contains("Private"), "{id}: {json}");
    }
}

#[tokio::test]
async fn the_hand_written_loop_streams_each_reply() {
    for id in THINKERS {
        let vendor = tool_loop(id);
        let mut stream = vendor.question().stream().await.unwrap();
        let mut said = Vec::new();
        let response = loop {
            said.push(stream.text_stream().try_collect::<String>().await.unwrap());
            let response = stream.finish().await.unwrap();
            if response.tool_calls().is_empty() {
                break response;
            }
            stream = response.resume(response.execute_tools().await).stream().await.unwrap();
        };
        assert_eq!((said, response.text()), (vec![REMARK.to_owned(), ANSWER.to_owned()], ANSWER));
        let results = vendor.last().body;
        assert!(results.contains("Brest: six") && results.contains("Cádiz: six"), "{id}");
    }
}

#[tokio::test]
async fn the_pretty_view_shows_a_whole_loop() {
    for id in THINKERS {
        let vendor = tool_loop(id);
        let call = vendor.question().run_tools().max_concurrent_tools(1);
        let mut stream = call.stream().await.unwrap();
        let shown: String = stream.pretty_stream().try_collect().await.unwrap();
        let expected = format!(
            "[thinking] {THOUGHT}\n{REMARK}\n[call] tide({BREST})\n[call] tide({CADIZ})\n\
             [result] Brest: six\n[result] Cádiz: six\n{ANSWER}"
        );
        assert_eq!(shown, expected, "{id}");
        assert_eq!(stream.finish().await.unwrap().text(), ANSWER);
    }
}

#[tokio::test]
async fn the_pretty_view_ends_as_the_response_prints() {
    let said = json!([{"type": "text", "text": "High"}]);
    for (id, reply, ending) in [
        (CLAUDE, calling(CLAUDE), &*format!("[call] tide({CADIZ})")),
        (CLAUDE, message(said, "max_tokens"), "High\n[cut off at the token limit]"),
        (CLAUDE, message(json!([]), "refusal"), "[refusal]"),
        (GEMINI, candidate(json!([{"text": "No."}]), "NO_IMAGE"), "[ended: NO_IMAGE]"),
    ] {
        let vendor = Vendor::new(id, true, [reply]);
        let mut stream = vendor.question().stream().await.unwrap();
        let shown: String = stream.pretty_stream().try_collect().await.unwrap();
        assert!(shown.ends_with(ending), "{shown}");
        assert_eq!(shown, stream.finish().await.unwrap().pretty());
    }
}

#[tokio::test]
async fn finish_reads_what_a_view_left() {
    for id in THINKERS {
        let vendor = tool_loop(id);
        let mut stream = vendor.question().stream().await.unwrap();
        assert_eq!(stream.text_stream().try_next().await.unwrap().unwrap(), "I shall ");
        let response = stream.finish().await.unwrap();
        assert_eq!((response.text(), response.tool_calls().len()), (REMARK, 2), "{id}");
    }
}

#[tokio::test]
async fn a_stream_cut_after_its_calls_runs_none_of_them() {
    for id in THINKERS {
        let mut events = streamer::events(protocol_of(id), &calling(id));
        let last_argument = events.iter().rposition(|event| {
            event.to_string().contains("diz") && event["type"] != "response.completed"
        });
        events.truncate(last_argument.unwrap() + 1);
        let vendor = Vendor::on(id, true, Server::new([Answer::events(events)]));
        let mut stream = vendor.question().run_tools().stream().await.unwrap();
        let error = loop {
            match stream.next_event().await.expect("the stream ends with an error") {
                Ok(event @ (Event::ToolCall { .. } | Event::ToolStart { .. })) => {
                    panic!("{id}: {event:?}")
                }
                Ok(_) => {}
                Err(error) => break error,
            }
        };
        assert_eq!(error.kind(), ErrorKind::CutStream, "{id}");
        assert_eq!(stream.finish().await.unwrap_err().kind(), ErrorKind::CutStream);
    }
}
