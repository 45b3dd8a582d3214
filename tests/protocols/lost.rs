//! Replies that broke off, lost their call, or say nothing.

use std::time::Duration;

use haversack::{Call, ErrorKind, Event, FinishReason, Outcome, Params, Retry, tools};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, BREST, answering, calling, candidate, completion, function_call, message,
    output_message, reasoning, response, tool_call,
};
use crate::streamer::with;
use crate::vendor::{CLAUDE, GEMINI, GPT, ROUTER, THINKERS, Vendor, both_ways, tide};

fn patient(vendor: &Vendor) -> Call<'static> {
    let model = vendor.model().retry(Retry::new().initial_delay(Duration::ZERO));
    model.call("When is high water?").tools(tools![tide])
}

fn saying(id: &str, text: &str) -> Value {
    match id {
        GPT => response(json!([output_message("msg_1", text)])),
        CLAUDE => message(json!([{"type": "text", "text": text}]), "end_turn"),
        GEMINI => candidate(json!([{"text": text}]), "STOP"),
        _ => completion(json!({"content": text}), "stop"),
    }
}

/// Each way in which a reply fails after `text`.
fn failures(text: &str) -> Vec<(&'static str, Value)> {
    let chat = |word| (ROUTER, completion(json!({"content": text}), word));
    let routed = |native: &str| {
        let mut reply = saying(ROUTER, text);
        reply["choices"][0]["native_finish_reason"] = native.into();
        (ROUTER, reply)
    };
    let gemini = |word| (GEMINI, candidate(json!([{"text": text}]), word));
    let claude = |word| (CLAUDE, with(&saying(CLAUDE, text), json!({"stop_reason": word})));
    let gpt = |changes| (GPT, with(&saying(GPT, text), changes));
    vec![
        chat("error"),
        chat("insufficient_system_resource"),
        chat("function_call_filter: MALFORMED_FUNCTION_CALL"),
        chat("tool_calls"),
        routed("MALFORMED_FUNCTION_CALL"),
        gemini("MALFORMED_FUNCTION_CALL"),
        gemini("MALFORMED_RESPONSE"),
        gemini("UNEXPECTED_TOOL_CALL"),
        gemini("OTHER"),
        gemini("CONTINUATION"),
        claude("tool_use"),
        claude("schema_enforcement_failed"),
        gpt(json!({"status": "incomplete", "incomplete_details": {"reason": "max_messages"}})),
        gpt(json!({"status": "cancelled"})),
        gpt(json!({"status": "failed", "error": {"code": "server_error", "message": "It broke."}})),
    ]
}

fn empty_replies() -> Vec<(&'static str, Value)> {
    let mut replies = THINKERS.map(|id| (id, saying(id, ""))).to_vec();
    replies.push((GPT, response(json!([]))));
    replies.push((CLAUDE, message(json!([]), "end_turn")));
    replies.push((GEMINI, candidate(json!([]), "STOP")));
    replies.push((ROUTER, completion(json!({}), "stop")));
    replies
}

/// The provider has searched, and the model has said nothing of it.
fn bare_searches() -> Vec<(&'static str, Value)> {
    let call = json!({"type": "web_search_call", "id": "ws_1", "status": "completed"});
    let blocks = json!([
        {"type": "server_tool_use", "id": "srv_1", "name": "web_search", "input": {"query": "tide"}},
        {"type": "web_search_tool_result", "tool_use_id": "srv_1", "content": []},
    ]);
    vec![(GPT, response(json!([call]))), (CLAUDE, message(blocks, "end_turn"))]
}

#[tokio::test]
async fn a_lost_reply_is_asked_for_again_and_both_are_counted() {
    for (id, lost) in [failures(""), empty_replies(), bare_searches()].concat() {
        for stream in [false, true] {
            let vendor = Vendor::new(id, stream, [lost.clone(), calling(id)]);
            let response = vendor.send(patient(&vendor)).await;
            assert_eq!(response.tool_calls().len(), 2, "{lost}");
            assert_eq!(response.messages().len(), 2, "{lost}");
            assert_eq!(response.total_usage().input_tokens, 2 * 75, "{lost}");
            assert_eq!(vendor.requests()[0].body, vendor.requests()[1].body);
        }
    }
}

#[tokio::test]
async fn a_reply_that_stays_lost_is_an_error_after_the_retries() {
    let blank = THINKERS.map(|id| (id, saying(id, " \n"))).to_vec();
    let cut_call = with(&function_call("a", "tide", "{"), json!({"status": "incomplete"}));
    let others = vec![
        (GPT, response(json!([reasoning()]))),
        (GPT, response(json!([output_message("msg_1", "Looking."), cut_call]))),
        (ROUTER, completion(json!({"reasoning_content": "Hm."}), "stop")),
        (ROUTER, completion(json!({"tool_calls": [tool_call("a", BREST)]}), "error")),
    ];
    for (id, lost) in
        [failures("Looking"), empty_replies(), blank, bare_searches(), others].concat()
    {
        let vendor = Vendor::new(id, false, [lost.clone()]);
        let error = patient(&vendor).run_tools().await.expect_err(&lost.to_string());
        assert_eq!((error.kind(), vendor.requests().len()), (ErrorKind::Server, 3), "{lost}");
    }
}

#[tokio::test]
async fn a_stream_that_has_given_text_ends_in_the_error() {
    for (id, lost) in failures("Looking") {
        let vendor = Vendor::new(id, true, [lost.clone(), calling(id)]);
        let mut stream = patient(&vendor).stream().await.unwrap();
        let mut said = String::new();
        let error = loop {
            match stream.next_event().await.expect("the stream ends with an error") {
                Ok(Event::Text { text, .. }) => said.push_str(&text),
                Ok(_) => {}
                Err(error) => break error,
            }
        };
        assert_eq!((said.as_str(), vendor.requests().len()), ("Looking", 1), "{lost}");
        assert!(error.kind() == ErrorKind::Server && error.is_retryable(), "{error}");
    }
}

#[tokio::test]
async fn an_empty_end_after_a_result_is_an_ending_and_is_not_sent_back() {
    for (id, empty) in empty_replies() {
        for stream in [false, true] {
            let vendor = Vendor::new(id, stream, [calling(id), empty.clone(), answering(id)]);
            let response = vendor.send(patient(&vendor).run_tools()).await;
            assert_eq!((response.text(), response.outcome()), ("", Some(&Outcome::Finished)));
            assert_eq!(vendor.requests().len(), 2, "{empty}");
            assert_eq!(vendor.send(response.resume("Well?")).await.text(), ANSWER);
            assert!(!vendor.last().body.contains(r#""content":[]"#), "{empty}");
        }
    }
}

#[tokio::test]
async fn a_fault_after_a_result_is_no_ending() {
    for (id, lost) in failures("") {
        let vendor = Vendor::new(id, false, [calling(id), lost.clone(), answering(id)]);
        let response = vendor.send(patient(&vendor).run_tools()).await;
        assert_eq!((response.text(), vendor.requests().len()), (ANSWER, 3), "{lost}");
    }
}

#[tokio::test]
async fn a_stop_text_may_leave_nothing() {
    for (id, stream) in both_ways([CLAUDE, GEMINI, ROUTER]) {
        let vendor = Vendor::new(id, stream, [saying(id, "")]);
        let response = vendor.send(patient(&vendor).params(Params::new().stop(["\n"]))).await;
        assert_eq!(response.finish_reason(), Some(&FinishReason::Stop));
    }
}

#[tokio::test]
async fn a_call_in_a_later_choice_is_part_of_the_reply_unless_choices_were_asked_for() {
    let call = with(&tool_call("a", BREST), json!({"index": 0}));
    let said = [json!({"content": "Looking."}), json!({"tool_calls": [call]})];
    let vendors = |last_reason: &str| {
        let choices = |field: &str| {
            let choice = |index: usize, reason| json!({"index": index, field: said[index], "finish_reason": reason});
            [choice(0, "stop"), choice(1, last_reason)]
        };
        let events = choices("delta").map(|choice| json!({"choices": [choice]}));
        let plain = json!({"choices": choices("message")});
        [Vendor::new(ROUTER, false, [plain]), Vendor::streaming(ROUTER, events)]
    };
    for vendor in vendors("tool_calls") {
        let response = vendor.ask().await;
        assert_eq!((response.text(), response.tool_calls().len()), ("Looking.", 1));
        let several = vendor.model().extra_body("n", 2).call("When?").tools(tools![tide]);
        assert_eq!(vendor.send(several).await.tool_calls().len(), 0);
    }
    for vendor in vendors("length") {
        assert_eq!(vendor.ask().await.tool_calls().len(), 0);
    }
}
