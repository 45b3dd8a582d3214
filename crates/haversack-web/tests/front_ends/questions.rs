//! A tool's question, such as an MCP server's, answered in the browser.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Question, Schema, Sessions, ToolError, tool, tools};
use haversack_web::Chat;
use http::Request;
use http_body_util::BodyExt;
use serde_json::{Value, json};

/// Book a table.
#[tool]
fn book(ctx: Context) -> Result<String, ToolError> {
    let Some(answer) = ctx.answer() else {
        let question = Question::new("guests", json!({"message": "How many?"}), Schema::of::<u8>());
        return Err(question.with_state(json!("hunter2")).ask());
    };
    Ok(format!("Booked for {}.", answer.value().ok_or("No table.")?))
}

/// Posts a body to one conversation, and gives the events of the response.
fn site(is_ag_ui: bool) -> impl AsyncFn(Value) -> Vec<Value> {
    let chat: Chat = Chat::new(Agent::new("host").tools(tools![book])).browser_tools(["guests"]);
    let model = ScriptedModel::new().call("book", json!({})).text("Done.");
    let sessions = Sessions::in_memory();
    async move |body: Value| {
        let request = Request::post("/chat").header("content-type", "application/json");
        let request = request.body(body.to_string()).unwrap();
        let context =
            |id: &str| Context::new(()).with_model(&model).with_session(&sessions, "app", "u1", id);
        let response = match is_ag_ui {
            true => chat.ag_ui(request, context).await,
            false => chat.ai_sdk(request, context).await,
        };
        let status = response.status();
        let body = response.into_body().collect().await.unwrap().to_bytes();
        let text = String::from_utf8(body.into()).unwrap();
        assert!(status == 200 && !text.contains("hunter2"), "{status}: {text}");
        text.lines().filter_map(|line| line.strip_prefix("data: ")?.parse().ok()).collect()
    }
}

fn last<'a>(events: &'a [Value], key: &str, value: &str) -> &'a Value {
    let found = events.iter().rfind(|event| event[key] == value);
    found.unwrap_or_else(|| panic!("no `{value}` in {events:?}"))
}

#[tokio::test]
async fn use_chat_answers_a_question_as_a_call_of_its_own() {
    let post = site(false);
    let said = json!({"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Book."}]});
    let events = post(json!({"id": "c1", "messages": [said]})).await;
    let call = &last(&events, "toolName", "book")["toolCallId"];
    let question = last(&events, "toolName", "guests");
    assert_eq!(question["providerExecuted"], false);
    assert_eq!(question["input"]["message"], "How many?");

    let parts = json!([
        {"type": "step-start"},
        {"type": "tool-book", "toolCallId": call, "state": "input-available", "providerExecuted": true},
        {"type": "step-start"},
        {"type": "tool-guests", "toolCallId": question["toolCallId"], "state": "output-available", "output": 4},
    ]);
    let answer = json!({"id": "m1-reply", "role": "assistant", "parts": parts});
    let events = post(json!({"id": "c1", "messages": [said, answer]})).await;
    assert_eq!(last(&events, "output", "Booked for 4.")["toolCallId"], *call);
    assert_eq!(last(&events, "output", "Answered.")["toolCallId"], question["toolCallId"]);
    assert_eq!(last(&events, "type", "finish")["finishReason"], "stop");
}

#[tokio::test]
async fn an_ag_ui_client_is_shown_the_question_that_is_pending() {
    let post = site(true);
    let said = json!({"id": "m1", "role": "user", "content": "Book."});
    let events = post(json!({"threadId": "c1", "runId": "r1", "messages": [said]})).await;
    let id = &last(&events, "toolCallName", "guests")["toolCallId"];
    assert_eq!(last(&events, "type", "RUN_FINISHED")["outcome"]["pendingToolCallIds"], json!([id]));

    let answer = json!({"id": "t1", "role": "tool", "toolCallId": id, "content": "4"});
    let events = post(json!({"threadId": "c1", "runId": "r2", "messages": [said, answer]})).await;
    assert_eq!(last(&events, "content", "Booked for 4.")["type"], "TOOL_CALL_RESULT");
    assert_eq!(last(&events, "type", "RUN_FINISHED")["result"]["ending"], "finished");
}
