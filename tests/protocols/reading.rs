//! What is read from a reply, whichever way it comes.

use haversack::{FinishReason, Protocol, ToolCall, Usage};
use haversack_testkit::property::seeded;
use haversack_testkit::server::Server;
use rand::RngExt as _;
use serde_json::{Value, json};

use crate::fixtures::{ANSWER, BREST, CADIZ, REMARK, THOUGHT, answering, calling};
use crate::streamer;
use crate::vendor::{GEMINI, THINKERS, Vendor, both_ways, events_of, numbered, protocol_of};

#[tokio::test]
async fn text_thoughts_calls_and_usage_are_the_same_in_every_protocol() {
    for (id, stream) in both_ways(THINKERS) {
        let vendor = Vendor::new(id, stream, [calling(id), answering(id)]);
        let first = vendor.ask().await;
        assert_eq!((first.text(), first.thoughts().as_str()), (REMARK, THOUGHT), "{id}");
        let calls: Vec<_> =
            first.tool_calls().iter().map(|c| (c.name(), c.arguments().as_str())).collect();
        assert_eq!(calls, [("tide", BREST), ("tide", CADIZ)], "{id}");
        let reply = first.reply().unwrap();
        assert_eq!(reply.finish_reason, FinishReason::ToolCalls, "{id}");
        assert_eq!(
            (reply.id.as_deref(), reply.model.as_deref()),
            (Some("reply_1"), Some("snapshot-1"))
        );

        let mut usage = Usage::new(75, 9);
        usage.cache_read_tokens = 70;
        usage.reasoning_tokens = 4;
        usage.cache_write_tokens = if id == GEMINI { 0 } else { 3 };
        assert_eq!(first.usage(), usage, "{id}, streamed: {stream}");

        let last = vendor.answer(&first).await;
        assert_eq!((last.text(), last.finish_reason()), (ANSWER, Some(&FinishReason::Stop)));
        assert_eq!(last.total_usage().total_tokens(), 168, "{id}");
    }
}

#[tokio::test]
async fn a_stream_leaves_the_same_history_and_next_request_as_a_plain_reply() {
    for id in THINKERS {
        let mut results = Vec::new();
        for stream in [false, true] {
            let vendor = Vendor::new(id, stream, [calling(id), answering(id)]);
            let last = vendor.answer(&vendor.ask().await).await;
            results.push((numbered(last.messages(), &last), vendor.conversation().to_string()));
        }
        assert_eq!(results[0], results[1], "{id}");
    }
}

#[tokio::test]
async fn the_events_and_the_result_are_the_same_wherever_the_bytes_are_cut() {
    for id in THINKERS {
        let whole = streamer::answer(protocol_of(id), &calling(id));
        let mut random = seeded(3);
        let len = whole.body().len();
        let mut answers = vec![whole.clone()];
        answers.extend([1, 2, 3, 7, 64].map(|size| whole.clone().in_pieces(size)));
        answers.extend((0..20).map(|_| whole.clone().split_at(random.random_range(0..len))));
        let vendor = Vendor::on(id, true, Server::new(answers.clone()));
        let mut uncut = None;
        for cut in 0..answers.len() {
            let (events, response) = events_of(vendor.question()).await;
            let seen = numbered(&(events, response.messages(), response.usage()), &response);
            assert_eq!(uncut.get_or_insert_with(|| seen.clone()), &seen, "{id}, cut {cut}");
        }
    }
}

/// The reply with calls, ended by the token limit or by a filter.
fn interrupted(id: &str, reason: &FinishReason) -> Value {
    let word = |limit, filter| if *reason == FinishReason::MaxTokens { limit } else { filter };
    let mut reply = calling(id);
    match protocol_of(id) {
        Protocol::OpenAiChat => {
            reply["choices"][0]["finish_reason"] = word("length", "content_filter").into()
        }
        Protocol::OpenAiResponses => {
            reply["status"] = "incomplete".into();
            reply["incomplete_details"] =
                json!({"reason": word("max_output_tokens", "content_filter")});
        }
        Protocol::Anthropic => reply["stop_reason"] = word("max_tokens", "refusal").into(),
        _ => reply["candidates"][0]["finishReason"] = word("MAX_TOKENS", "SAFETY").into(),
    }
    reply
}

#[tokio::test]
async fn a_limit_or_a_filter_keeps_the_text_and_withholds_the_calls() {
    for (id, stream) in both_ways(THINKERS) {
        for reason in [FinishReason::MaxTokens, FinishReason::Refusal] {
            let vendor = Vendor::new(id, stream, [interrupted(id, &reason), answering(id)]);
            let response = vendor.ask().await;
            assert_eq!(
                (response.text(), response.finish_reason()),
                (REMARK, Some(&reason)),
                "{id}"
            );
            assert_eq!(response.tool_calls(), [] as [ToolCall; 0], "{id}");

            vendor.send(response.resume("Go on.")).await;
            let sent = vendor.conversation().to_string();
            assert!(sent.contains("marée") && !sent.contains("Brest"), "{id}: {sent}");
        }
    }
}
