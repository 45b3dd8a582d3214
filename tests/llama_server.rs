//! The tool loop against a real llama-server, on each protocol that it serves.
//!
//! `.ci/llama-server` starts one and runs these. To use your own, set `HAVERSACK_TEST_LLAMA_URL` to
//! its address, without `/v1`, and pass `--ignored`.

use futures_util::TryStreamExt;
use haversack::{
    Connection, Context, Embedder, EmbeddingModel, Event, FinishReason, Model, call, tool,
};

struct Library {
    title: &'static str,
    author: &'static str,
}

/// Get the author of a book.
#[tool]
fn get_author(ctx: Context<Library>, title: &str) -> &'static str {
    if title.eq_ignore_ascii_case(ctx.deps.title) { ctx.deps.author } else { "Book not found" }
}

#[call("llamacpp/served", tools = [get_author])]
fn librarian(ctx: Context<Library>) -> String {
    format!("Who wrote {}?", ctx.deps.title)
}

fn url(path: &str) -> String {
    let server = std::env::var("HAVERSACK_TEST_LLAMA_URL")
        .expect("set HAVERSACK_TEST_LLAMA_URL, or run .ci/llama-server");
    format!("{}{path}", server.trim().trim_end_matches('/'))
}

/// Runs the loop plain and then streamed, on an invented book that only the tool knows.
async fn run_the_loop(id: &str, path: &str) {
    let model = Model::new(id).base_url(url(path)).api_key("unused").max_tokens(100);
    let library = Library { title: "The Glass Orchard", author: "Ilse Varnhold" };
    let ctx = Context::new(library).with_model(model);

    let first = librarian(&ctx).await.unwrap();
    assert_eq!(first.tool_calls().len(), 1, "{}", first.pretty());
    let outputs = first.execute_tools(&ctx).await;
    let answer = first.resume(&ctx, outputs).await.unwrap();
    assert!(answer.text().contains("Ilse Varnhold"), "{}", answer.pretty());
    assert_eq!(answer.finish_reason(), Some(&FinishReason::Stop));
    assert!(answer.usage().input_tokens > 0 && answer.usage().output_tokens > 0);

    let first = librarian(&ctx).stream().await.unwrap().finish().await.unwrap();
    assert_eq!(first.tool_calls().len(), 1, "{}", first.pretty());
    let outputs = first.execute_tools(&ctx).await;
    let mut stream = first.resume(&ctx, outputs).stream().await.unwrap();
    let mut pieces = Vec::new();
    while let Some(event) = stream.try_next().await.unwrap() {
        if let Event::Text { text, .. } = event {
            pieces.push(text);
        }
    }
    assert!(pieces.len() > 1 && pieces.concat().contains("Ilse Varnhold"), "{pieces:?}");
    assert_eq!(stream.finish().await.unwrap().text(), pieces.concat().as_str());
}

#[tokio::test]
#[ignore = "needs a llama-server"]
async fn chat_completions() {
    run_the_loop("llamacpp/served", "/v1").await;
}

#[tokio::test]
#[ignore = "needs a llama-server"]
async fn responses() {
    run_the_loop("openai/served", "/v1").await;
}

#[tokio::test]
#[ignore = "needs a llama-server"]
async fn messages() {
    run_the_loop("anthropic/served", "").await;
}

#[tokio::test]
#[ignore = "needs a llama-server"]
async fn embeddings() {
    let connection = Connection::new().base_url(url("/v1")).api_key("unused");
    let model = EmbeddingModel::new("llamacpp/served").connection(connection);
    let vectors = model.embed(&["A cat.", "A dog.", "A cat."]).await.unwrap();
    let distance = |a: usize, b: usize| -> f32 {
        vectors[a].iter().zip(&vectors[b]).map(|(x, y)| (x - y).powi(2)).sum()
    };
    assert!(distance(0, 2) < distance(0, 1));
}
