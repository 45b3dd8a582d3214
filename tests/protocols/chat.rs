//! What servers of Chat Completions have been seen to send.

use haversack::{ErrorKind, FinishReason, Message, Model, tools};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{ANSWER, BREST, answering, completion, tool_call};
use crate::streamer::with;
use crate::vendor::{DEEPSEEK, GPT_CHAT, MISTRAL, ROUTER, Vendor, tide};

fn one_call(arguments: &str, finish_reason: &str) -> Value {
    completion(json!({"tool_calls": [tool_call("call_a", arguments)]}), finish_reason)
}

fn chunk(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})
}

#[tokio::test]
async fn arguments_that_the_limit_cut_or_left_empty_make_no_call() {
    for (stream, arguments) in
        [(false, ""), (true, ""), (false, r#"{"port":"Br"#), (true, r#"{"po"#)]
    {
        let mut relabelled = one_call(arguments, "tool_calls");
        relabelled["choices"][0]["native_finish_reason"] = "length".into();
        for reply in [one_call(arguments, "length"), relabelled] {
            let response = Vendor::new(ROUTER, stream, [reply]).ask().await;
            assert_eq!(response.finish_reason(), Some(&FinishReason::MaxTokens));
            assert_eq!(response.messages().tool_calls().count(), 0);
        }
    }
}

#[tokio::test]
async fn cut_arguments_that_pass_for_a_call_fail_without_running_and_go_back_as_json() {
    for stream in [false, true] {
        let vendor = Vendor::new(
            GPT_CHAT,
            stream,
            [one_call(r#"{"port":"Br"#, "tool_calls"), answering(GPT_CHAT)],
        );
        let response = vendor.ask().await;
        assert!(response.execute_tools().await[0].result().is_error());
        vendor.answer(&response).await;
        let arguments = &vendor.conversation()[1]["tool_calls"][0]["function"]["arguments"];
        assert_eq!(arguments, r#"{"invalid_arguments":"{\"port\":\"Br"}"#);
    }
}

#[tokio::test]
async fn arguments_are_read_in_any_form() {
    for (given, read) in
        [(json!("null"), "{}"), (json!(null), "{}"), (json!({"port": "Brest"}), BREST)]
    {
        let mut reply = one_call("", "tool_calls");
        reply["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = given;
        let response = Vendor::new(ROUTER, false, [reply]).ask().await;
        assert_eq!(response.tool_calls()[0].arguments().as_str(), read);
    }
}

#[tokio::test]
async fn a_calls_name_may_come_after_its_id_but_must_come() {
    let fragment = |call| chunk(json!({"tool_calls": [with(&json!({"index": 0}), call)]}), None);
    let first = fragment(json!({"id": "call_a", "function": {"arguments": "{\"port\""}}));
    let named = fragment(json!({"function": {"name": "tide", "arguments": ":\"Brest\"}"}}));
    let end = chunk(json!({}), Some("tool_calls"));
    let response = Vendor::streaming(ROUTER, [&first, &named, &end]).ask().await;
    let call = &response.tool_calls()[0];
    assert_eq!(
        (call.provider_id(), call.name(), call.arguments().as_str()),
        ("call_a", "tide", BREST)
    );
    assert_eq!(Vendor::streaming(ROUTER, [first, end]).failure().await.kind(), ErrorKind::Protocol);
}

#[tokio::test]
async fn only_the_first_of_several_choices_is_read() {
    let mut reply = answering(ROUTER);
    let second = json!({"index": 1, "message": {"content": "At noon."}, "finish_reason": "length"});
    reply["choices"].as_array_mut().unwrap().push(second);
    let response = Vendor::new(ROUTER, false, [reply]).ask().await;
    assert_eq!((response.text(), response.finish_reason()), (ANSWER, Some(&FinishReason::Stop)));

    let piece = |index, text, reason| json!({"choices": [{"index": index, "delta": {"content": text}, "finish_reason": reason}]});
    let events = [
        piece(0, "At ", None),
        piece(1, "By ", None),
        piece(0, "six", Some("stop")),
        piece(1, "no", Some("length")),
    ];
    let response = Vendor::streaming(ROUTER, events).ask().await;
    assert_eq!((response.text(), response.finish_reason()), ("At six", Some(&FinishReason::Stop)));
}

#[tokio::test]
async fn perplexitys_running_message_is_not_read_twice_and_needs_no_closing_word() {
    let event = |delta, so_far, reason| {
        let choice = json!({"delta": {"content": delta}, "message": {"content": so_far}, "finish_reason": reason});
        json!({"choices": [choice], "citations": ["https://example.com/tables"]})
    };
    let events = [
        event("At ", "At ", None),
        event("six", "At six", None),
        event("", "At six", Some("stop")),
    ];
    let response = Vendor::streaming(ROUTER, events).ask().await;
    assert_eq!((response.text(), response.sources().count()), ("At six", 1));
}

#[tokio::test]
async fn other_makers_finish_reasons_are_understood() {
    for (word, reason, calls) in [
        ("eos", FinishReason::ToolCalls, 1),
        ("STOP", FinishReason::ToolCalls, 1),
        ("COMPLETE", FinishReason::ToolCalls, 1),
        ("model_length", FinishReason::MaxTokens, 0),
        ("sensitive", FinishReason::Refusal, 0),
        ("", FinishReason::Other(String::new()), 1),
    ] {
        let response = Vendor::new(ROUTER, false, [one_call(BREST, word)]).ask().await;
        assert_eq!((response.finish_reason(), response.tool_calls().len()), (Some(&reason), calls));
    }
}

#[tokio::test]
async fn reasoning_that_is_counted_beside_the_output_is_added_to_it() {
    let usage = json!({
        "prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 42,
        "completion_tokens_details": {"reasoning_tokens": 30},
    });
    for stream in [false, true] {
        let reply = with(&answering(ROUTER), json!({"usage": usage}));
        let usage = Vendor::new(ROUTER, stream, [reply]).ask().await.usage();
        assert_eq!(
            (usage.output_tokens, usage.reasoning_tokens, usage.total_tokens()),
            (32, 30, 42)
        );
    }
}

#[tokio::test]
async fn mistrals_thoughts_are_parts_of_the_content_and_go_back_there() {
    let thinking = json!({"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]});
    let content = json!([thinking, {"type": "text", "text": ANSWER}]);
    let vendor = Vendor::new(MISTRAL, false, [completion(json!({"content": content}), "stop")]);
    let response = vendor.ask().await;
    assert_eq!((response.text(), response.thoughts().as_str()), (ANSWER, "Hm."));
    vendor.send(response.resume("Sure?")).await;
    assert_eq!(vendor.conversation()[1]["content"], content);
}

#[tokio::test]
async fn an_errors_cause_is_found_in_any_form_of_body() {
    let routed = json!({"message": "Provider returned error", "code": 400, "metadata": {"raw": "No such model."}});
    for (status, body, message) in [
        (404, json!({"detail": "No such model."}), "No such model."),
        (422, json!({"detail": [{"msg": "Required"}]}), r#"{"detail":[{"msg":"Required"}]}"#),
        (
            400,
            json!({"error": "Bad Request", "message": "No such model."}),
            "Bad Request: No such model.",
        ),
        (200, json!({"error": routed}), "Provider returned error: No such model."),
    ] {
        let server = Server::new([Answer::json(body).status(status)]);
        let error = Vendor::on(ROUTER, false, server).failure().await;
        assert_eq!(
            (error.kind(), error.status(), error.message()),
            (ErrorKind::BadRequest, Some(status), message)
        );
    }
}

#[tokio::test]
async fn deepseek_gets_reasoning_content_on_every_turn_of_the_assistants() {
    let vendor = Vendor::new(DEEPSEEK, false, [answering(DEEPSEEK)]);
    let history = [Message::user("Hello."), Message::assistant("Ahoy."), Message::user("When?")];
    vendor.send(vendor.model().call(history).tools(tools![tide])).await;
    assert_eq!(vendor.conversation()[1]["reasoning_content"], "");
}

#[tokio::test]
async fn an_empty_list_passes_for_an_object_and_details_of_usage_may_be_any_list() {
    for details in [json!([]), json!([{"modality": "TEXT", "token_count": 5}])] {
        let mut reply = answering(GPT_CHAT);
        reply["usage"] = json!({"prompt_tokens": 5, "prompt_tokens_details": details});
        reply["x_groq"] = json!([]);
        let response = Vendor::new(GPT_CHAT, false, [reply]).ask().await;
        assert_eq!((response.text(), response.usage().input_tokens), (ANSWER, 5));
    }
}

#[tokio::test]
async fn a_field_that_comes_twice_or_as_a_list_loses_no_text_in_silence() {
    for message in [
        r#"{"content":"High water","content":"is at six."}"#,
        r#"{"content":[{"type":"thinking","thinking":"Brest?","summary":[]}]}"#,
        r#"[{"content":"High water is at six."}]"#,
    ] {
        let body = format!(r#"{{"choices":[{{"message":{message},"finish_reason":"stop"}}]}}"#);
        let server = Server::new([Answer::json(body)]);
        let model = Model::new("openai/gpt-4o:completions").base_url(server.url()).api_key("key");
        assert_eq!(model.call("When?").await.unwrap_err().kind(), ErrorKind::Protocol, "{message}");
    }
}
