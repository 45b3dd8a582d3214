//! Counting a request's tokens.

use std::time::Duration;

use haversack::{ErrorKind, Model, Retry, tools};
use haversack_testkit::server::{Answer, Server};
use serde_json::json;

use crate::fixtures::calling;
use crate::vendor::{CLAUDE, GEMINI, GPT, GPT_CHAT, Vendor, tide};

fn model(id: &str, server: &Server) -> Model {
    let retry = Retry::new().initial_delay(Duration::ZERO);
    Model::new(id).base_url(server.url()).api_key("test").retry(retry).max_tokens(100)
}

#[tokio::test]
async fn each_protocol_is_asked_at_its_own_path_with_only_what_that_takes() {
    let cases = [
        (CLAUDE, "/v1/messages/count_tokens", "input_tokens", &["model", "tools", "messages"][..]),
        (GPT, "/responses/input_tokens", "input_tokens", &["model", "tools", "input"]),
        (
            GEMINI,
            "/v1beta/models/gemini-3-flash:countTokens",
            "totalTokens",
            &["generateContentRequest"],
        ),
    ];
    for (id, path, field, keys) in cases {
        let server = Server::new([Answer::new(503, "busy"), Answer::json(json!({field: 412}))]);
        let call = model(id, &server).call("When is high water?").tools(tools![tide]);
        assert_eq!(call.count_tokens().await.unwrap(), 412, "{id}");

        let sent = server.requests().pop().unwrap();
        assert!(sent.path.ends_with(path), "{}", sent.path);
        assert_eq!(Vec::from_iter(sent.json().as_object().unwrap().keys()), keys, "{id}");
        assert!(sent.body.contains("When is high water?") && sent.body.contains("\"tide\""));
        assert_eq!(sent.header("anthropic-version").is_some(), id == CLAUDE);
    }
}

#[tokio::test]
async fn the_next_step_of_a_conversation_is_counted_with_its_results() {
    let response = Vendor::new(CLAUDE, false, [calling(CLAUDE)]).ask().await;
    let server = Server::new([Answer::json(json!({"input_tokens": 99}))]);
    let next = response.resume(response.execute_tools().await).model(model(CLAUDE, &server));
    assert_eq!(next.count_tokens().await.unwrap(), 99);
    assert_eq!(server.requests()[0].body.matches("Brest: six").count(), 1);
}

#[tokio::test]
async fn a_protocol_that_cannot_count_and_a_reply_without_a_count_are_errors() {
    let server = Server::new([Answer::json(json!({"object": "list"}))]);
    for id in [GPT_CHAT, "ollama/qwen3"] {
        let error = model(id, &server).call("When?").count_tokens().await.unwrap_err();
        assert_eq!((error.kind(), server.requests().len()), (ErrorKind::Unsupported, 0), "{id}");
    }
    let error = model(GPT, &server).call("When?").count_tokens().await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Protocol);
}

#[tokio::test]
async fn a_recording_replays_a_count() {
    let folder = tempfile::tempdir().unwrap();
    let server = Server::new([Answer::json(json!({"input_tokens": 7}))]);
    for _ in 0..2 {
        let recording =
            haversack::testing::Recording::once(folder.path().join("count.json")).unwrap();
        let model = recording.model(model(CLAUDE, &server));
        assert_eq!(model.call("When?").count_tokens().await.unwrap(), 7);
    }
    assert_eq!(server.requests().len(), 1);
}
