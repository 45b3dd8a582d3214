//! What servers of the Responses API have been seen to send.

use haversack::hook::{self, StreamChunk};
use haversack::{Context, ErrorKind, FinishReason, Protocol};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, REMARK, THOUGHT, answering, calling, output_message, reasoning, response,
};
use crate::streamer::{self, with};
use crate::vendor::{GPT, Vendor, events_of, items, numbered};

fn events(reply: &Value) -> Vec<Value> {
    streamer::events(Protocol::OpenAiResponses, reply)
}

#[tokio::test]
async fn items_are_read_once_whichever_events_bring_them() {
    let plain = Vendor::new(GPT, false, [calling(GPT)]).ask().await;
    let all = events(&calling(GPT));
    let without = |ending: &str| {
        let kept = all.iter().filter(|event| !event["type"].as_str().unwrap().ends_with(ending));
        kept.cloned().collect::<Vec<_>>()
    };
    let mut empty_at_the_end = all.clone();
    empty_at_the_end.last_mut().unwrap()["response"]["output"] = json!([]);
    let unindexed = all.iter().map(|event| with(event, json!({"output_index": null}))).collect();
    let only_the_end = all[all.len() - 1..].to_vec();
    for (what, events) in [
        ("an empty last output", empty_at_the_end),
        ("no indexes", unindexed),
        ("no deltas", without(".delta")),
        ("no added items", without(".added")),
        ("no finished items", without(".done")),
        ("only the last event", only_the_end),
    ] {
        let (events, streamed) = events_of(Vendor::streaming(GPT, events).question()).await;
        assert_eq!(
            numbered(streamed.messages(), &streamed),
            numbered(plain.messages(), &plain),
            "{what}"
        );
        let events = json!(events);
        let texts = items(&events).iter().filter(|event| event["type"] == "text");
        assert_eq!(
            texts.filter_map(|event| event["text"].as_str()).collect::<String>(),
            REMARK,
            "{what}"
        );
    }
}

#[tokio::test]
async fn a_stream_needs_no_content_type() {
    let body = streamer::answer(Protocol::OpenAiResponses, &answering(GPT)).body();
    let vendor = Vendor::on(GPT, true, Server::new([Answer::new(200, body)]));
    assert_eq!(vendor.ask().await.text(), ANSWER);
}

#[tokio::test]
async fn the_paragraphs_of_a_summary_are_kept_apart() {
    let mut thought = reasoning();
    thought["summary"]
        .as_array_mut()
        .unwrap()
        .push(json!({"type": "summary_text", "text": "Done."}));
    for stream in [false, true] {
        let reply = response(json!([thought, output_message("msg_1", ANSWER)]));
        let response = Vendor::new(GPT, stream, [reply]).ask().await;
        assert_eq!(response.thoughts().as_str(), format!("{THOUGHT}\n\nDone."));
    }
}

#[tokio::test]
async fn a_refusal_has_its_words_apart_from_the_text() {
    let content = json!({"content": [{"type": "refusal", "refusal": "I cannot help with that."}]});
    let refusal = with(&output_message("msg_1", ""), content);
    for stream in [false, true] {
        let vendor = Vendor::new(GPT, stream, [response(json!([refusal])), answering(GPT)]);
        let response = vendor.ask().await;
        assert_eq!((response.text(), response.finish_reason()), ("", Some(&FinishReason::Refusal)));
        assert_eq!(response.pretty(), "[refusal] I cannot help with that.");
        vendor.send(response.resume("Please?")).await;
        assert_eq!(vendor.conversation()[1], refusal);
    }
}

#[tokio::test]
async fn reasoning_that_the_limit_left_alone_is_not_sent_back() {
    let cut =
        json!({"status": "incomplete", "incomplete_details": {"reason": "max_output_tokens"}});
    for stream in [false, true] {
        let vendor = Vendor::new(
            GPT,
            stream,
            [with(&response(json!([reasoning()])), cut.clone()), answering(GPT)],
        );
        vendor.send(vendor.ask().await.resume("Go on.")).await;
        let sent = vendor.conversation();
        assert_eq!(
            items(&sent).iter().map(|item| &item["role"]).collect::<Vec<_>>(),
            ["user", "user"]
        );
    }
}

#[tokio::test]
async fn a_failed_or_queued_response_is_an_error() {
    let failed =
        json!({"status": "failed", "error": {"code": "server_error", "message": "It broke."}});
    for stream in [false, true] {
        let error = Vendor::new(GPT, stream, [with(&calling(GPT), failed.clone())]).failure().await;
        assert_eq!((error.kind(), error.message()), (ErrorKind::Server, "It broke."));
    }
    let queued = with(&response(json!([])), json!({"status": "queued"}));
    let error = Vendor::new(GPT, false, [queued]).failure().await;
    assert!(error.kind() == ErrorKind::Unsupported && error.message().contains("background"));
}

#[tokio::test]
async fn a_hook_that_changes_no_piece_leaves_the_finished_text() {
    let garbled = |event: &Value| match event["type"] == "response.output_text.delta" {
        true => with(event, json!({"delta": "?"})),
        false => event.clone(),
    };
    let watch = hook::on(|_: &Context<_>, _: &mut StreamChunk| Ok(()));
    let vendor = Vendor::streaming(GPT, events(&answering(GPT)).iter().map(garbled));
    assert_eq!(vendor.send(vendor.question().hook(watch)).await.text(), ANSWER);
}
