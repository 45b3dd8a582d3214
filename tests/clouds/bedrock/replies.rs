//! Replies, streams and errors.

use haversack::{ErrorKind, FinishReason, Limits, Params, Response, Result, Thinking, tools};
use haversack_testkit::property::seeded;
use haversack_testkit::server::{Answer, Ending};
use rand::RngExt;
use serde_json::{Value, json};

use super::{CLAUDE, body, model, outline, server, text, tide_call};
use crate::tide;

fn frame(kind: &str, name: &str, payload: &Value) -> Vec<u8> {
    let mut headers = Vec::new();
    for (name, value) in [(":message-type", kind), (&*format!(":{kind}-type"), name)] {
        headers.extend([&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8]].concat());
        headers.extend(value.bytes());
    }
    sealed(&headers, payload.to_string().as_bytes())
}

fn sealed(headers: &[u8], payload: &[u8]) -> Vec<u8> {
    let with_crc = |bytes: Vec<u8>| {
        let mut crc = flate2::Crc::new();
        crc.update(&bytes);
        [bytes, crc.sum().to_be_bytes().to_vec()].concat()
    };
    let lengths = [16 + headers.len() + payload.len(), headers.len()];
    let prelude = with_crc(lengths.map(|len| (len as u32).to_be_bytes()).concat());
    with_crc([&prelude, headers, payload].concat())
}

fn delta(index: u8, delta: Value) -> Vec<u8> {
    frame("event", "contentBlockDelta", &json!({"contentBlockIndex": index, "delta": delta}))
}

fn usage() -> Value {
    json!({
        "inputTokens": 3, "outputTokens": 5, "cacheReadInputTokens": 10, "cacheWriteInputTokens": 20,
        "cacheDetails": [{"ttl": "1h", "inputTokens": 15}, {"ttl": "5m", "inputTokens": 5}],
    })
}

fn citation() -> Value {
    let page = json!({"documentPage": {"documentIndex": 0, "start": 2, "end": 3}});
    json!({"title": "Tables", "sourceContent": [{"text": "HW 06:00"}], "location": page})
}

/// The frames of what `whole` has.
fn frames() -> Vec<Vec<u8>> {
    let start = json!({"toolUse": {"toolUseId": "tooluse_a", "name": "tide"}});
    vec![
        frame("event", "messageStart", &json!({"role": "assistant"})),
        delta(0, json!({"reasoningContent": {"text": "Hm"}})),
        delta(0, json!({"reasoningContent": {"text": "m."}})),
        delta(0, json!({"reasoningContent": {"signature": "c2ln"}})),
        frame("event", "contentBlockStop", &json!({"contentBlockIndex": 0})),
        delta(1, json!({"reasoningContent": {"redactedContent": "YQ=="}})),
        delta(1, json!({"reasoningContent": {"redactedContent": "Yg=="}})),
        delta(2, json!({"citation": citation()})),
        delta(2, json!({"text": "At six "})),
        delta(2, json!({"text": "🌊"})),
        frame("event", "somethingNew", &json!([])),
        frame("event", "contentBlockStart", &json!({"contentBlockIndex": 3, "start": start})),
        delta(3, json!({"toolUse": {"input": "{\"port\":"}})),
        delta(3, json!({"toolUse": {"input": "\"Brest\"}"}})),
        frame("event", "messageStop", &json!({"stopReason": "tool_use"})),
        frame("event", "metadata", &json!({"usage": usage()})),
    ]
}

fn thoughts() -> [Value; 2] {
    [
        json!({"reasoningContent": {"reasoningText": {"text": "Hmm.", "signature": "c2ln"}}}),
        json!({"reasoningContent": {"redactedContent": "YWI="}}),
    ]
}

fn whole() -> Answer {
    let [signed, redacted] = thoughts();
    let cited = json!({"content": [{"text": "At six 🌊"}], "citations": [citation()]});
    let content = json!([signed, redacted, {"citationsContent": cited}, tide_call()]);
    let mut body = body(content, "tool_use");
    body["usage"] = usage();
    Answer::json(body)
}

async fn streamed(answer: Answer) -> Result<Response> {
    let server = server([answer]);
    model(CLAUDE, &server).call("Hi").tools(tools![tide]).stream().await?.finish().await
}

#[tokio::test]
async fn a_stream_reads_as_the_plain_reply_however_it_is_cut_and_its_thinking_goes_back() {
    let stream = Answer::new(200, frames().concat()).then(Ending::Stall);
    for answer in [whole(), stream.clone(), stream.clone().in_pieces(1), stream.in_pieces(97)] {
        let server = server([answer, text("Done.")]);
        let model = model(CLAUDE, &server);
        let call = model.call("Hi").tools(tools![tide]);
        let response = call.stream().await.unwrap().finish().await.unwrap();
        let usage = response.usage();
        assert_eq!((usage.input_tokens, usage.output_tokens), (33, 5));
        assert_eq!((usage.cache_write_tokens, usage.cache_write_1h_tokens), (20, 15));
        let cited = response.reply().unwrap().message.citations().next().unwrap();
        assert_eq!((cited.span.clone(), cited.pages.clone()), (0..11, Some(2..3)));
        assert_eq!((cited.document, cited.quote.as_deref()), (Some(0), Some("HW 06:00")));

        response.resume(response.execute_tools().await).await.unwrap();
        let requests = server.requests();
        assert!(requests[0].path.ends_with("/converse-stream"));
        let [signed, redacted] = thoughts();
        let echoed = json!([signed, redacted, {"text": "At six 🌊"}, tide_call()]);
        assert_eq!(requests[1].json()["messages"][1]["content"], echoed);
        assert!(outline(&requests[1].json()).ends_with("u:toolResult,cachePoint"));
    }
}

#[tokio::test]
async fn a_stream_that_is_cut_or_damaged_before_its_stop_is_an_error() {
    let frames = frames();
    let stop = frames[..frames.len() - 1].concat().len();
    for len in (1..stop).step_by(41) {
        let error = streamed(Answer::new(200, &frames.concat()[..len])).await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::CutStream, "{len}: {error}");
        let mut damaged = frames.concat();
        damaged[len] ^= 0x10;
        streamed(Answer::new(200, damaged)).await.unwrap_err();
    }
}

#[tokio::test]
async fn sealed_frames_of_any_headers_cause_no_panic() {
    let mut random = seeded(1);
    for _ in 0..60 {
        let headers =
            Vec::from_iter((0..random.random_range(0..12)).map(|_| random.random_range(0..10_u8)));
        streamed(Answer::new(200, sealed(&headers, b"{}"))).await.unwrap_err();
    }
    streamed(Answer::new(200, [0; 32])).await.unwrap_err();
}

#[tokio::test]
async fn an_endless_stream_is_refused() {
    let mut limits = Limits::default();
    limits.reply_bytes = 64 * 1024;
    let signature = delta(0, json!({"reasoningContent": {"signature": "s".repeat(1000)}}));
    for endless in [signature, frames().swap_remove(0), vec![7; 1024]] {
        let server = server([Answer::new(200, "").then(Ending::Repeat(endless))]);
        let error = model(CLAUDE, &server).limits(limits).call("Hi").await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::LimitExceeded, "{error}");
    }
}

#[tokio::test]
async fn a_guardrail_is_a_refusal_whose_calls_do_not_run() {
    for reason in ["guardrail_intervened", "content_filtered"] {
        let content = json!([{"text": "Not that."}, tide_call()]);
        let response = streamed(Answer::json(body(content, reason))).await.unwrap();
        assert_eq!(response.reply().unwrap().finish_reason, FinishReason::Refusal);
        assert_eq!((response.text(), response.tool_calls().len()), ("Not that.", 0));
    }
}

#[tokio::test]
async fn errors_have_their_kinds() {
    use ErrorKind::{Auth, BadRequest, ContextLength, Quota, RateLimit, Server, Timeout};
    let status = |status, name: &str, words: &str| {
        Answer::new(status, json!({"Message": words}).to_string())
            .header("x-amzn-errortype", &format!("{name}Exception:http://internal.amazon.com/"))
    };
    let within = |name| {
        let exception = frame("exception", name, &json!({"message": "Why."}));
        Answer::new(200, [frames().swap_remove(0), exception].concat())
    };
    let ending = |reason| Answer::json(body(json!([{"text": "Well"}]), reason));
    for (answer, kind, is_retryable) in [
        (status(429, "Throttling", "Too many tokens, please wait."), RateLimit, true),
        (status(429, "ModelNotReady", "Why."), RateLimit, true),
        (status(503, "ServiceUnavailable", "Why."), Server, true),
        (status(408, "ModelTimeout", "Why."), Timeout, true),
        (status(400, "Validation", "Input is too long for requested model."), ContextLength, false),
        (status(400, "Validation", "Input Tokens Exceeded: Number of…"), ContextLength, false),
        (status(400, "ServiceQuotaExceeded", "Why."), Quota, false),
        (status(403, "AccessDenied", "Why."), Auth, false),
        (status(424, "ModelError", "Why."), BadRequest, false),
        (within("throttlingException"), RateLimit, true),
        (within("modelStreamErrorException"), Server, true),
        (within("validationException"), BadRequest, false),
        (ending("malformed_tool_use"), Server, true),
        (ending("malformed_model_output"), Server, true),
        (ending("tool_use"), Server, true),
    ] {
        let server = server([answer.header("x-amzn-requestid", "r-1")]);
        let error = model(CLAUDE, &server).call("Hi").await.unwrap_err();
        assert_eq!((error.kind(), error.is_retryable()), (kind, is_retryable), "{error}");
        assert!(error.request_id() == Some("r-1") && !error.message().contains('{'), "{error}");
    }
}

#[tokio::test]
async fn a_long_call_is_plain_if_the_role_may_not_stream() {
    let words = "User is not authorized to perform: bedrock:InvokeModelWithResponseStream";
    let server = server([Answer::new(403, json!({"Message": words}).to_string()), text("Hello")]);
    let model = model(CLAUDE, &server).params(Params::new().thinking(Thinking::High));
    assert_eq!(model.call("Hi").await.unwrap().text(), "Hello");
    let streams = server.requests().into_iter().map(|request| request.path.ends_with("-stream"));
    assert_eq!(Vec::from_iter(streams), [true, false]);
}

#[tokio::test]
async fn a_tool_that_bedrock_runs_stays_in_the_history_and_the_raw_frames_can_be_kept() {
    let start = |index: u8, start: Value| {
        frame("event", "contentBlockStart", &json!({"contentBlockIndex": index, "start": start}))
    };
    let mut call =
        json!({"toolUse": {"toolUseId": "s", "name": "python", "type": "server_tool_use"}});
    let mut result = json!({"toolResult": {"toolUseId": "s", "status": "success"}});
    let stream = [
        start(0, call.clone()),
        delta(0, json!({"toolUse": {"input": r#"{"snippet":"2*3"}"#}})),
        start(1, result.clone()),
        delta(1, json!({"toolResult": [{"text": "6"}]})),
        delta(2, json!({"text": "Six."})),
        frame("event", "messageStop", &json!({"stopReason": "end_turn"})),
    ];
    let server = server([Answer::new(200, stream.concat())]);
    let model = model(super::NOVA, &server)
        .provider_tool(json!({"systemTool": {"name": "nova_code_interpreter"}}))
        .params(Params::new().keep_raw(true));
    let response = model.call("Hi").await.unwrap();
    assert_eq!(response.raw().unwrap().body(), stream.concat());
    response.resume("More.").await.unwrap();
    call["toolUse"]["input"] = json!({"snippet": "2*3"});
    result["toolResult"]["content"] = json!([{"text": "6"}]);
    let echoed = server.requests()[1].json()["messages"][1]["content"].take();
    assert_eq!(echoed, json!([call, result, {"text": "Six."}]));
}
