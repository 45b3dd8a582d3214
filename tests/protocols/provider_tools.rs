//! Tools that the provider runs itself.

use haversack::{ErrorKind, History, Message, Model, Part, tools};
use haversack_testkit::server::{Answer, Server};
use serde_json::{Value, json};

use crate::fixtures::{
    ANSWER, answering, candidate, completion, message, output_message, response,
};
use crate::vendor::{CLAUDE, GEMINI, GPT, Vendor, both_ways, items, tide};

fn runner(id: &str) -> Value {
    match id {
        CLAUDE => json!({"type": "code_execution_20260120", "name": "code_execution"}),
        GPT => json!({"type": "code_interpreter", "container": {"type": "auto"}}),
        _ => json!({"codeExecution": {}}),
    }
}

fn blocks(id: &str) -> Vec<Value> {
    match id {
        CLAUDE => vec![
            json!({"type": "server_tool_use", "id": "srvtoolu_1", "name": "bash_code_execution", "input": {"command": "echo Private"}}),
            json!({"type": "bash_code_execution_tool_result", "tool_use_id": "srvtoolu_1", "content": {"type": "bash_code_execution_result", "stdout": "6", "stderr": "", "return_code": 0, "content": []}}),
        ],
        GPT => vec![
            json!({"type": "code_interpreter_call", "id": "ci_1", "status": "completed", "container_id": "cntr_1", "code": "Private", "outputs": []}),
        ],
        _ => vec![
            json!({"executableCode": {"language": "PYTHON", "code": "Private"}}),
            json!({"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "6"}}),
        ],
    }
}

fn running(id: &str) -> Value {
    let then = |said: Value| json!([blocks(id), vec![said]].concat());
    match id {
        CLAUDE => {
            let mut reply = message(then(json!({"type": "text", "text": ANSWER})), "end_turn");
            reply["container"] = json!({"id": "container_1", "expires_at": "2027-01-01T00:00:00Z"});
            reply
        }
        GPT => response(then(output_message("msg_1", ANSWER))),
        _ => candidate(then(json!({"text": ANSWER})), "STOP"),
    }
}

fn blocks_in(history: &History) -> Vec<Value> {
    history.iter().flat_map(Message::parts).filter_map(Part::provider_block).collect()
}

#[tokio::test]
async fn its_blocks_are_kept_and_go_back_only_to_its_model() {
    for (id, stream) in both_ways([CLAUDE, GPT, GEMINI]) {
        let vendor = Vendor::new(id, stream, [running(id), answering(id)]);
        let model = vendor.model().provider_tool(runner(id));
        let response = vendor.send(model.call("When?").tools(tools![tide])).await;
        assert!(items(&vendor.last().json()["tools"]).contains(&runner(id)), "{id}");
        assert_eq!((response.text(), response.tool_calls().len()), (ANSWER, 0), "{id}");

        let mut saved = History::from_json(response.messages().to_json()).unwrap();
        assert!(blocks_in(&saved).starts_with(&blocks(id)), "{id}");
        saved.push(Message::user("And low water?"));
        vendor.send(model.call(saved)).await;
        let sent = vendor.conversation();
        let reply = [&sent[1]["content"], &sent[1]["parts"]].map(items).concat();
        let returned = if id == GPT { &items(&sent)[1..] } else { &reply[..] };
        assert_eq!(returned[..returned.len() - 1 - usize::from(id == GPT)], blocks(id), "{id}");

        let other_id = if id == GPT { CLAUDE } else { GPT };
        let other = Vendor::new(other_id, stream, [answering(other_id)]);
        other.send(response.resume("And low water?").model(other.model())).await;
        assert!(!other.last().body.contains("Private") && !other.last().body.contains("code"));
    }
}

#[tokio::test]
async fn claude_goes_on_in_its_container_until_that_is_gone() {
    let gone = json!({"error": {"type": "invalid_request_error", "message": "Container container_1 has expired"}});
    let answers = [
        Answer::json(running(CLAUDE)),
        Answer::json(gone).status(400),
        Answer::json(answering(CLAUDE)),
    ];
    let vendor = Vendor::on(CLAUDE, false, Server::new(answers));
    let first = vendor.model().provider_tool(runner(CLAUDE)).call("When?").await.unwrap();
    assert_eq!(first.resume("And low water?").await.unwrap().text(), ANSWER);
    let named = vendor.requests().into_iter().map(|sent| sent.json()["container"].take());
    assert_eq!(named.collect::<Vec<_>>(), [Value::Null, json!("container_1"), Value::Null]);
}

#[tokio::test]
async fn chat_completions_passes_a_tool_on_and_keeps_what_groq_ran() {
    let ran = json!([{"type": "python", "index": 0, "arguments": "{}", "output": "6"}]);
    let reply = completion(json!({"content": ANSWER, "executed_tools": ran}), "stop");
    let vendor = Vendor::new("groq/openai/gpt-oss-120b", false, [reply]);
    let model = vendor.model().provider_tool(json!({"type": "code_interpreter"}));
    let response = vendor.send(model.call("When?")).await;
    assert_eq!(vendor.last().json()["tools"], json!([{"type": "code_interpreter"}]));
    assert_eq!(blocks_in(response.messages()), [json!({"executed_tools": ran})]);

    vendor.send(response.resume("And low water?")).await;
    assert_eq!(vendor.conversation()[1], json!({"role": "assistant", "content": ANSWER}));
}

#[tokio::test]
async fn a_fallback_has_only_its_own_and_no_error_shows_a_token() {
    const TOKEN: &str = "tok-0123456789";
    let refusal = json!({"error": {"message": format!("the server refused {TOKEN}")}});
    let first = Vendor::on(GPT, false, Server::new([Answer::json(refusal).status(400)]));
    let remote = json!({"type": "mcp", "server_label": "a", "server_url": "https://example.com", "authorization": TOKEN});
    let model = first.model().provider_tool(remote);
    assert!(!format!("{:?}", model.call("When?").await.unwrap_err()).contains(TOKEN));

    let second = Vendor::new(CLAUDE, false, [answering(CLAUDE)]);
    model.fallback(second.model()).call("When?").await.unwrap();
    assert_eq!(second.last().json().get("tools"), None);
}

#[tokio::test]
async fn a_model_that_cannot_have_one_says_so() {
    let server = Server::new([Answer::new(500, "not to be asked")]);
    for id in ["ollama/qwen3", "google/gemini-2.5-flash"] {
        let model = Model::new(id).base_url(server.url()).api_key("test").provider_tool(runner(id));
        let error = model.call("When?").tools(tools![tide]).await.unwrap_err();
        assert_eq!((error.kind(), server.requests().len()), (ErrorKind::Unsupported, 0), "{id}");
    }
}

#[tokio::test]
async fn none_is_offered_to_write_a_summary() {
    for id in [CLAUDE, GPT, GEMINI] {
        let vendor = Vendor::new(id, false, [answering(id)]);
        let model = vendor.model().provider_tool(runner(id)).context_window(8_000);
        let turn = [Message::user("Go on."), Message::assistant("Water. ".repeat(400))];
        let history: History = turn.into_iter().cycle().take(41).collect();
        model.call(history).run_tools().await.unwrap();
        let requests = vendor.requests();
        let offers: Vec<_> =
            requests.iter().map(|sent| sent.json().get("tools").is_some()).collect();
        assert!(matches!(offers[..], [false, .., true]), "{id}: {offers:?}");
    }
}

#[tokio::test]
async fn blocks_that_their_provider_no_longer_takes_fail_no_later_turn() {
    let cases = [
        (GPT, "Container is expired."),
        (
            CLAUDE,
            "messages.1.content.0: Input tag 'server_tool_use' does not match any expected tag",
        ),
    ];
    for (id, complaint) in cases {
        let refusal = json!({"error": {"type": "invalid_request_error", "message": complaint}});
        let answers = [
            Answer::json(running(id)),
            Answer::json(refusal).status(400),
            Answer::json(answering(id)),
        ];
        let vendor = Vendor::on(id, false, Server::new(answers));
        let first = vendor.model().provider_tool(runner(id)).call("When?").await.unwrap();
        let next = first.resume("And low water?").model(vendor.model()).await.unwrap();
        let sent = vendor.last().body;
        assert!(sent.contains(ANSWER) && !sent.contains("Private"), "{id}");
        assert!(blocks_in(next.messages()).starts_with(&blocks(id)), "{id}");
    }
}
