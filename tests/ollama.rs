//! Against a real Ollama, which `.ci/ollama` starts. Its model is `small`, with a window of 512 tokens.

use futures_util::StreamExt;
use haversack::{
    Connection, Context, Embedder, EmbeddingModel, ErrorKind, Event, FinishReason, Message, Model,
    Thinking, tool, tools,
};
use serde_json::json;

/// With `/v1`, as programs for the OpenAI-compatible API have it.
fn url() -> String {
    std::env::var("HAVERSACK_TEST_OLLAMA_URL").expect("run .ci/ollama") + "/v1"
}

fn model(name: &str) -> Model {
    Model::new(format!("ollama/{name}")).base_url(url()).temperature(0.0).max_tokens(60)
}

/// Three tokens for each time.
fn filler(times: usize) -> String {
    "tea and jam ".repeat(times)
}

/// Get the author of a book.
#[tool]
fn get_author(ctx: Context<&'static str>, title: &str) -> &'static str {
    if title == "Saltmarsh" { *ctx.deps } else { "Book not found" }
}

#[tokio::test]
#[ignore = "needs Ollama; see .ci/ollama"]
async fn the_tool_loop_runs_plain_streamed_and_long() {
    let ctx = Context::new("Ada Quill");
    let ask = |model: Model| {
        model.context_call(&ctx, "Who wrote Saltmarsh?").tools(tools![get_author]).run_tools()
    };
    for model in [model("small"), model("small").max_tokens(30_000)] {
        let response = ask(model).await.unwrap();
        assert!(response.text().contains("Ada Quill"), "{}", response.pretty());
        assert_eq!(response.steps(), 2);
        assert!(response.usage().input_tokens > 100 && response.usage().output_tokens > 0);
    }
    let mut stream = ask(model("small")).stream().await.unwrap();
    let mut pieces = Vec::new();
    while let Some(event) = stream.next().await {
        if let Event::Text { text, .. } = event.unwrap() {
            pieces.push(text);
        }
    }
    assert!(pieces.len() > 1 && pieces.concat().contains("Ada Quill"), "{pieces:?}");
}

#[tokio::test]
#[ignore = "needs Ollama; see .ci/ollama"]
async fn a_prompt_that_is_too_long_is_an_error_on_each_api() {
    let turns = [Message::user(filler(300)), Message::assistant("Yes."), Message::user("And?")];
    for messages in [&turns[..1], &turns[..]] {
        let call = || model("small").call(messages.to_vec());
        for error in [call().await.unwrap_err(), call().stream().await.unwrap_err()] {
            assert_eq!(error.kind(), ErrorKind::ContextLength, "{error:?}");
        }
        for name in ["small:completions", "small:responses", "small:messages"] {
            let error = model(name).max_tokens(16).call(messages.to_vec()).await.unwrap_err();
            assert!(error.message().contains("has cut the prompt"), "{name}: {error:?}");
        }
    }

    let wider = model("small").max_tokens(1).extra_body("options", json!({"num_ctx": 1024}));
    assert!(wider.call(turns.to_vec()).await.unwrap().usage().input_tokens > 900);
}

#[tokio::test]
#[ignore = "needs Ollama; see .ci/ollama"]
async fn a_reply_that_fills_the_window_ends_there() {
    // So many numbers cannot be written in the few tokens that are left.
    let format = json!({"type": "array", "items": {"type": "integer"}, "minItems": 50});
    let response = model("small").extra_body("format", format).call(filler(164)).await.unwrap();
    assert_eq!(response.finish_reason(), Some(&FinishReason::MaxTokens));
    assert!(response.usage().total_tokens() <= 513, "{:?}", response.usage());
}

#[tokio::test]
#[ignore = "needs Ollama; see .ci/ollama"]
async fn a_typed_answer_is_held_to_its_schema() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    struct Verdict {
        #[allow(dead_code, reason = "so small a model may say either")]
        is_green: bool,
    }
    let response = model("small").call("Is grass green?").format::<Verdict>().await.unwrap();
    response.parse().unwrap();
}

#[tokio::test]
#[ignore = "needs Ollama; see .ci/ollama"]
async fn ollama_reads_the_switch_for_thinking() {
    let ask = |level| model("small").max_tokens(1).thinking(level).call("Hi");
    ask(Thinking::Off).await.unwrap();
    let error = ask(Thinking::Max).await.unwrap_err();
    assert!(error.message().contains("does not support thinking"), "{error}");
}

#[tokio::test]
#[ignore = "needs Ollama; see .ci/ollama"]
async fn a_text_that_is_too_long_has_no_embedding() {
    let connection = Connection::new().base_url(url());
    let model = EmbeddingModel::new("ollama/small").connection(connection).dimensions(8);
    let vectors = model.embed(&["tea", "jam", "tea"]).await.unwrap();
    assert!(vectors[0].len() == 8 && vectors[0] == vectors[2] && vectors[0] != vectors[1]);
    let error = model.embed(&["tea", &filler(300)]).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::ContextLength, "{error:?}");
}
