//! Ollama's own API, against a scripted server. `tests/ollama.rs` has the real one.

use haversack::{
    Connection, Content, Embedder, EmbeddingModel, ErrorKind, FinishReason, History, Media, Params,
    Thinking, ToolChoice,
};
use haversack_testkit::counter::{Counter, counting};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Ending, Server};
use serde_json::{Value, json};

use crate::{model_at, quick_retries};

/// Only their `stream` counts here.
const BOTH: [Wire; 2] = [Wire::CHAT, Wire { stream: true, ..Wire::CHAT }];

fn end(message: Value, reason: &str) -> Value {
    json!({
        "model": "m", "message": message, "done": true, "done_reason": reason,
        "prompt_eval_count": 7, "eval_count": 3,
    })
}

/// `message` whole, or each of its fields on a line of its own.
fn reply(wire: Wire, message: Value) -> Answer {
    if !wire.stream {
        return Answer::json(format!("{:#}", end(message, "stop")));
    }
    let fields = message.as_object().unwrap().iter();
    let lines = fields.map(|(name, value)| json!({"message": {name: value}, "done": false}));
    let lines = lines.chain([end(json!({"content": ""}), "stop")]);
    Answer::new(200, lines.map(|line| format!("{line}\n")).collect::<String>()).in_pieces(9)
}

pub(crate) fn hello() -> Answer {
    reply(Wire::CHAT, json!({"content": "Hello"}))
}

#[tokio::test]
async fn a_tool_loop_sends_back_the_thought_the_call_and_its_result() {
    let calls = json!([{"id": "call_a", "function": {"name": "count", "arguments": {}}}]);
    let calling = json!({"thinking": "Hm.", "content": "I count.", "tool_calls": calls});
    for wire in BOTH {
        let server =
            Server::new([reply(wire, calling.clone()), reply(wire, json!({"content": "One 🌊"}))]);
        let ctx = Counter::context();
        let response =
            wire.send(counting(&model_at("ollama/m", &server), &ctx).run_tools()).await.unwrap();
        assert_eq!((response.text(), ctx.deps.runs()), ("One 🌊", 1));
        assert_eq!(response.total_usage().total_tokens(), 20);

        let body = server.requests()[1].json();
        assert_eq!(body["stream"], wire.stream);
        assert_eq!([&body["truncate"], &body["shift"]], [false, false]);
        assert_eq!(body["tools"][0]["function"]["name"], "count");
        let messages = json!([
            {"role": "user", "content": "Count."},
            {"role": "assistant", "thinking": "Hm.", "content": "I count.", "tool_calls": calls},
            {"role": "tool", "tool_name": "count", "tool_call_id": "call_a", "content": "run 1"},
        ]);
        assert_eq!(body["messages"], messages);
    }
}

#[tokio::test]
async fn a_history_from_chat_completions_goes_on_and_only_ollamas_thoughts_go_back() {
    let calls = json!([{"id": "call_a", "function": {"name": "count", "arguments": "{\"a\":"}}]);
    let message = json!({"reasoning": "Hm.", "tool_calls": calls});
    let calling =
        Answer::json(json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]}));
    for (id, thinking) in [("ollama/m:completions", json!("Hm.")), ("groq/m", Value::Null)] {
        let server = Server::new([calling.clone(), Wire::CHAT.text("None."), hello()]);
        let earlier =
            counting(&model_at(id, &server), &Counter::context()).run_tools().await.unwrap();
        let stored = serde_json::to_string(earlier.messages()).unwrap();
        let mut history: History = serde_json::from_str(&stored).unwrap();
        history.push(haversack::Message::user("Again."));
        model_at("ollama/m", &server).call(history).await.unwrap();
        let sent = &server.requests()[2].json()["messages"][1];
        assert_eq!(sent["thinking"], thinking);
        assert_eq!(
            sent["tool_calls"][0]["function"]["arguments"],
            json!({"invalid_arguments": "{\"a\":"})
        );
    }
}

#[tokio::test]
async fn the_address_may_be_that_of_either_api() {
    let server = Server::new([hello()]);
    for (written, path) in [
        ("", "/api/chat"),
        ("/v1/", "/api/chat"),
        ("/api", "/api/chat"),
        ("/api/chat", "/api/chat"),
        ("/v1/chat/completions", "/api/chat"),
        ("/ollama/v1?team=a", "/ollama/api/chat?team=a"),
    ] {
        model_at("ollama/m", &server).base_url(server.url() + written).call("Hi").await.unwrap();
        assert_eq!(server.requests().pop().unwrap().path, path);
    }
}

#[tokio::test]
async fn parameters_formats_and_media_take_ollamas_form() {
    let server = Server::new([reply(Wire::CHAT, json!({"content": r#"{"title":"Dune"}"#}))]);
    let model = model_at("ollama/m", &server);
    let sent = || server.requests().pop().unwrap().json();

    let params = Params::new().temperature(0.5).max_tokens(9).top_k(4).thinking(Thinking::Low);
    let tuned = model.clone().params(params).extra_body("options", json!({"num_ctx": 8192}));
    tuned.call("Hi").await.unwrap();
    assert_eq!(
        sent()["options"],
        json!({"temperature": 0.5, "num_predict": 9, "top_k": 4, "num_ctx": 8192})
    );
    assert_eq!(sent()["think"], "low");
    model.clone().thinking(Thinking::Off).call("Hi").await.unwrap();
    assert_eq!(sent()["think"], false);

    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Book {
        title: String,
    }
    assert_eq!(model.call("Hi").format::<Book>().await.unwrap().parse().unwrap().title, "Dune");
    assert_eq!(sent()["format"]["properties"]["title"]["type"], "string");

    let notes = Media::new("text/plain", b"tea").with_name("a.txt");
    model
        .call(Content::from("See").with(Media::new("image/png", b"png")).with(notes))
        .await
        .unwrap();
    assert_eq!(
        sent()["messages"],
        json!([{"role": "user", "content": "See\na.txt:\ntea", "images": ["cG5n"]}])
    );

    let choosing =
        |choice| counting(&model, &Counter::context()).params(Params::new().tool_choice(choice));
    choosing(ToolChoice::None).await.unwrap();
    assert_eq!(sent().get("tools"), None);
    let by_url =
        model.call(Content::from(Media::url("https://example.com/a.png"))).await.unwrap_err();
    for error in [by_url, choosing(ToolChoice::Required).await.unwrap_err()] {
        assert_eq!(error.kind(), ErrorKind::Unsupported);
    }
}

#[tokio::test]
async fn no_failure_passes_for_an_answer() {
    let begun = json!({"message": {"content": "Hel"}, "done": false});
    let too_long = json!({"error": "the input length exceeds the context length"});
    for wire in BOTH {
        for (answer, kind) in [
            (Answer::json(&too_long).status(400), ErrorKind::ContextLength),
            (Answer::json(json!({"error": "the runner has stopped"})), ErrorKind::Server),
            (Answer::json(&begun), ErrorKind::CutStream),
            (hello().truncated(30).then(Ending::Drop), ErrorKind::CutStream),
            (Answer::json(end(json!({"content": ""}), "load")), ErrorKind::Server),
            (Answer::json("{\"choices\":[]}\n"), ErrorKind::Protocol),
        ] {
            let server = Server::new([answer]);
            let error = wire.send(model_at("ollama/m", &server).call("Hi")).await.unwrap_err();
            assert_eq!(error.kind(), kind, "{wire:?}: {error}");
            assert_eq!(format!("{error:?}").contains("num_ctx"), kind == ErrorKind::ContextLength);
        }
        let server = Server::new([Answer::json(end(json!({"content": "Hel"}), "length"))]);
        let response = wire.send(model_at("ollama/m", &server).call("Hi")).await.unwrap();
        assert_eq!(response.finish_reason(), Some(&FinishReason::MaxTokens));
    }
}

#[tokio::test]
async fn a_line_without_end_meets_its_limit() {
    let endless = Answer::new(200, r#"{"model":""#).then(Ending::Repeat(vec![b'x'; 1000]));
    let server = Server::new([endless]);
    let mut limits = haversack::Limits::default();
    limits.event_bytes = 100_000;
    let error = model_at("ollama/m", &server).limits(limits).call("Hi").stream().await.unwrap_err();
    assert!(error.message().contains("event_bytes"), "{error}");
}

#[tokio::test]
async fn embeddings_are_never_of_half_a_text() {
    let server = Server::new([Answer::json(
        json!({"embeddings": [[1, 2], [3, 4]], "prompt_eval_count": 5}),
    )]);
    let connection = Connection::new().base_url(server.url() + "/v1");
    let model = EmbeddingModel::new("ollama/e").connection(connection).retry(quick_retries());
    let all = model.clone().dimensions(2).embed_with_usage(&["tea", "jam"]).await.unwrap();
    assert_eq!((all.vectors, all.usage.input_tokens), (vec![vec![1.0, 2.0], vec![3.0, 4.0]], 5));
    let request = &server.requests()[0];
    assert_eq!(request.path, "/api/embed");
    assert_eq!(
        request.json(),
        json!({"model": "e", "input": ["tea", "jam"], "dimensions": 2, "truncate": false})
    );
    assert_eq!(model.embed(&["tea"]).await.unwrap_err().kind(), ErrorKind::Protocol);
}

#[tokio::test]
async fn a_prompt_that_the_compatible_api_has_cut_is_an_error() {
    let prose = "tea and jam ".repeat(1000);
    let file = Content::from(Media::new("text/plain", &prose));
    let prose = Content::from(prose);
    for (id, content, read, is_cut) in [
        ("ollama/m:completions", &prose, 2048, true),
        ("ollama/m:completions", &file, 2048, true),
        ("ollama/m:completions", &"潮".repeat(20_000).into(), 2048, true),
        ("ollama/m:completions", &prose, 3000, false),
        ("ollama/m:completions", &prose, 0, false),
        ("ollama/m:completions", &"|    ----    ".repeat(3000).into(), 2048, false),
        ("ollama/m:completions", &"A mock counts as it likes.".into(), 1, false),
        ("groq/m", &prose, 2048, false),
    ] {
        let choices = json!([{"delta": {"content": "Hi"}, "message": {"content": "Hi"}, "finish_reason": "stop"}]);
        let body =
            json!({"choices": choices, "usage": {"prompt_tokens": read, "completion_tokens": 1}});
        for wire in BOTH {
            let answer = if wire.stream { Answer::events([&body]) } else { Answer::json(&body) };
            let server = Server::new([answer]);
            let error = wire.send(model_at(id, &server).call(content.clone())).await.err();
            let kind = error.map(|error| error.kind());
            assert_eq!(kind, is_cut.then_some(ErrorKind::ContextLength), "{id}, {read}");
        }
    }
}
