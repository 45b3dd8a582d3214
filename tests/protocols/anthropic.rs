//! What servers of Anthropic's Messages have been seen to send, and what they refuse.

use haversack::{ErrorKind, Message, Protocol};
use serde_json::{Value, json};

use crate::fixtures::{ANSWER, answering, calling, message};
use crate::streamer::{self, with};
use crate::vendor::{CLAUDE, Vendor, items};

fn events(reply: &Value) -> Vec<String> {
    streamer::events(Protocol::Anthropic, reply).iter().map(Value::to_string).collect()
}

/// Field case 8.
#[tokio::test]
async fn streamed_usage_is_not_counted_twice() {
    let usage = json!({"input_tokens": 5, "cache_read_input_tokens": 70, "output_tokens": 9});
    let reply = with(&answering(CLAUDE), json!({"usage": usage}));
    let mut output_alone = streamer::events(Protocol::Anthropic, &reply);
    output_alone.iter_mut().nth_back(1).unwrap()["usage"] =
        json!({"output_tokens": 9, "input_tokens": null});
    for vendor in [
        Vendor::new(CLAUDE, false, [reply.clone()]),
        Vendor::new(CLAUDE, true, [reply]),
        Vendor::streaming(CLAUDE, output_alone),
    ] {
        let usage = vendor.ask().await.usage();
        assert_eq!((usage.input_tokens, usage.cache_read_tokens, usage.output_tokens), (75, 70, 9));
    }
}

#[tokio::test]
async fn only_compactions_are_added_to_the_counts() {
    let step = |kind| json!({"type": kind, "input_tokens": 100, "cache_read_input_tokens": 20, "output_tokens": 30});
    let mut reply = answering(CLAUDE);
    reply["usage"]["iterations"] = json!([step("compaction"), step("message"), step("compaction")]);
    for stream in [false, true] {
        let usage = Vendor::new(CLAUDE, stream, [reply.clone()]).ask().await.usage();
        let counts = (usage.input_tokens, usage.cache_read_tokens, usage.output_tokens);
        assert_eq!(counts, (75 + 240, 70 + 40, 9 + 60));
    }
}

#[tokio::test]
async fn a_gateways_closing_word_and_unknown_events_change_nothing() {
    let mut all = events(&answering(CLAUDE));
    all.insert(3, json!({"type": "weather_report", "index": 0}).to_string());
    all.push("[DONE]".into());
    assert_eq!(Vendor::streaming(CLAUDE, &all).ask().await.text(), ANSWER);
    all.remove(all.len() - 2);
    assert_eq!(Vendor::streaming(CLAUDE, &all).ask().await.text(), ANSWER);
    all.remove(all.len() - 2);
    assert_eq!(Vendor::streaming(CLAUDE, &all).failure().await.kind(), ErrorKind::CutStream);
}

#[tokio::test]
async fn an_error_in_mid_stream_has_its_own_kind() {
    for (name, kind) in [
        ("overloaded_error", ErrorKind::Server),
        ("rate_limit_error", ErrorKind::RateLimit),
        ("invalid_request_error", ErrorKind::BadRequest),
    ] {
        let mut all = events(&calling(CLAUDE));
        all.insert(
            12,
            json!({"type": "error", "error": {"type": name, "message": "It broke."}}).to_string(),
        );
        let error = Vendor::streaming(CLAUDE, all).failure().await;
        assert_eq!((error.kind(), error.message(), error.status()), (kind, "It broke.", Some(200)));
    }
}

#[tokio::test]
async fn calls_that_failed_their_schema_are_an_error() {
    let reason = "schema_enforcement_failed";
    for stream in [false, true] {
        let reply = with(&calling(CLAUDE), json!({"stop_reason": reason}));
        let error = Vendor::new(CLAUDE, stream, [reply]).failure().await;
        assert!(error.is_retryable() && error.message().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn thinking_goes_back_without_words_but_never_without_its_signature() {
    let thinking =
        |text, signature| json!({"type": "thinking", "thinking": text, "signature": signature});
    let signed = thinking("", "PrivateSignature");
    let text = json!({"type": "text", "text": ANSWER});
    let content = json!([signed, thinking("Hm.", ""), {"type": "text", "text": "\n"}, text]);
    for stream in [false, true] {
        let vendor = Vendor::new(CLAUDE, stream, [message(content.clone(), "end_turn")]);
        vendor.send(vendor.ask().await.resume("Sure?")).await;
        assert_eq!(vendor.conversation()[1]["content"], json!([signed, text]));
    }
}

#[tokio::test]
async fn a_history_that_the_api_would_refuse_is_completed() {
    let history =
        [Message::assistant("Ahoy."), Message::system("Be brief."), Message::assistant("At ")];
    let start = ["user Continue.", "assistant Ahoy.", "user <system>Be brief.</system>"];
    for (id, end) in [
        (CLAUDE, &["assistant At"][..]),
        ("anthropic/claude-sonnet-4-6", &["assistant At ", "user Continue."]),
    ] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        vendor.send(vendor.model().call(history.clone())).await;
        let turn = |turn: &Value| {
            [&turn["role"], &turn["content"][0]["text"]]
                .map(|text| text.as_str().unwrap())
                .join(" ")
        };
        let turns: Vec<String> = items(&vendor.conversation()).iter().map(turn).collect();
        assert_eq!(turns, [&start, end].concat());
    }
}
