//! What an answer rests on, as a browser gets it.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Citation, Context, Sessions};
use haversack_web::Chat;
use http::Request;
use http_body_util::BodyExt;
use serde_json::{Value, json};

#[tokio::test]
async fn a_citation_has_a_span_that_javascript_can_slice_with() {
    let mut citation = Citation::new(10..13);
    citation.title = Some("Tide tables".into());
    let reply = ScriptedReply::new().text("🌊 Um 6 Uhr.").part(citation);
    let model = ScriptedModel::from_fn(move |_| reply.clone());
    let expected = json!({"span": {"start": 8, "end": 11}, "title": "Tide tables"});

    let chat: Chat = Chat::new(Agent::new("host"));
    let sessions = Sessions::in_memory();
    let context =
        |id: &str| Context::new(()).with_model(&model).with_session(&sessions, "app", "u1", id);
    let post = |body: Value| {
        let request = Request::post("/chat").header("content-type", "application/json");
        request.body(body.to_string()).unwrap()
    };

    let said = json!({"id": "m1", "role": "user", "parts": [{"type": "text", "text": "When?"}]});
    let ai_sdk = chat.ai_sdk(post(json!({"id": "c1", "messages": [said]})), context).await;
    let said = json!({"id": "m1", "role": "user", "content": "When?"});
    let run = json!({"threadId": "c2", "runId": "r1", "messages": [said]});
    let ag_ui = chat.ag_ui(post(run), context).await;

    for (response, key, name, field) in
        [(ai_sdk, "type", "data-citation", "data"), (ag_ui, "name", "citation", "value")]
    {
        let body = response.into_body().collect().await.unwrap().to_bytes();
        let text = String::from_utf8(body.into()).unwrap();
        let events = text.lines().filter_map(|it| it.strip_prefix("data: ")?.parse::<Value>().ok());
        let cited: Vec<Value> =
            events.filter(|event| event[key] == name).map(|event| event[field].clone()).collect();
        assert_eq!(cited, std::slice::from_ref(&expected), "{text}");
    }
}
