//! What Gemini has been seen to send, and what it refuses.

use haversack::{ErrorKind, FinishReason, Protocol, ToolOutput};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::fixtures::{ANSWER, answering, calling, candidate};
use crate::streamer;
use crate::vendor::{GEMINI, Vendor, items};

#[tokio::test]
async fn the_path_names_the_model_and_the_wish_for_a_stream() {
    for (stream, method) in [(false, "generateContent"), (true, "streamGenerateContent?alt=sse")] {
        let vendor = Vendor::new(GEMINI, stream, [answering(GEMINI)]);
        vendor.ask().await;
        assert_eq!(vendor.last().path, format!("/v1beta/models/gemini-3-flash:{method}"));
    }
}

#[tokio::test]
async fn a_limit_or_a_filter_may_leave_an_empty_reply() {
    for (reply, reason) in [
        (
            json!({"candidates": [{"content": {"role": "model"}, "finishReason": "MAX_TOKENS"}]}),
            FinishReason::MaxTokens,
        ),
        (json!({"candidates": [{"finishReason": "ESCALATION"}]}), FinishReason::Refusal),
        (json!({"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}), FinishReason::Refusal),
    ] {
        for vendor in
            [Vendor::new(GEMINI, false, [reply.clone()]), Vendor::streaming(GEMINI, [&reply])]
        {
            let response = vendor.ask().await;
            assert_eq!((response.text(), response.finish_reason()), ("", Some(&reason)));
            vendor.send(response.resume("Well?")).await;
            assert!(items(&vendor.conversation()).iter().all(|turn| turn["role"] == "user"));
        }
    }
}

#[tokio::test]
async fn more_may_follow_a_finish_reason() {
    let events =
        [candidate(json!([{"text": "At "}]), "STOP"), candidate(json!([{"text": "six"}]), "")];
    assert_eq!(Vendor::streaming(GEMINI, events).ask().await.text(), "At six");
}

#[tokio::test]
async fn a_signature_on_an_empty_last_part_goes_back_on_the_text() {
    let parts = json!([{"text": ANSWER, "thoughtSignature": "PrivateA"}]);
    for stream in [false, true] {
        let vendor = Vendor::new(GEMINI, stream, [candidate(parts.clone(), "STOP")]);
        vendor.send(vendor.ask().await.resume("Sure?")).await;
        assert_eq!(vendor.conversation()[1]["parts"], parts);
    }
}

#[tokio::test]
async fn calls_that_gemini_disowns_are_an_error() {
    for (stream, reason) in [(false, "UNEXPECTED_TOOL_CALL"), (true, "MALFORMED_FUNCTION_CALL")] {
        let mut reply = calling(GEMINI);
        reply["candidates"][0]["finishReason"] = reason.into();
        let error = Vendor::new(GEMINI, stream, [reply]).failure().await;
        assert!(error.is_retryable() && error.message().contains(reason), "{error}");
    }
}

#[tokio::test]
async fn a_calls_own_id_goes_back_and_a_reference_in_its_result_stays_text() {
    let call =
        json!([{"functionCall": {"id": "own-1", "name": "tide"}, "thoughtSignature": "PrivateA"}]);
    let vendor = Vendor::new(GEMINI, false, [candidate(call, "STOP"), answering(GEMINI)]);
    let response = vendor.ask().await;
    let result = r##"{"$ref":"#/ports/1"}"##;
    vendor.send(response.resume(ToolOutput::new(&response.tool_calls()[0], result))).await;
    let sent = vendor.conversation();
    assert_eq!(
        sent[1]["parts"][0]["functionCall"],
        json!({"id": "own-1", "name": "tide", "args": {}})
    );
    let expected = json!({"id": "own-1", "name": "tide", "response": {"output": result}});
    assert_eq!(sent[2]["parts"][0]["functionResponse"], expected);
}

#[tokio::test]
async fn events_may_come_as_one_array() {
    let events = json!(streamer::events(Protocol::Gemini, &answering(GEMINI)));
    let vendor = Vendor::on(GEMINI, true, Server::new([Answer::json(events)]));
    assert_eq!(vendor.ask().await.text(), ANSWER);
}

#[tokio::test]
async fn an_error_in_mid_stream_may_come_as_bare_json() {
    let first = candidate(json!([{"text": "At "}]), "");
    let error =
        json!({"error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "Slow down."}});
    let whole = Answer::sse(format!("data: {first}\r\n\r\n{error:#}\n"));
    for answer in [whole.clone().in_pieces(1), whole] {
        let error = Vendor::on(GEMINI, true, Server::new([answer])).failure().await;
        assert_eq!((error.kind(), error.message()), (ErrorKind::RateLimit, "Slow down."));
    }
}
