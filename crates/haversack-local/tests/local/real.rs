//! `cargo test --release -p haversack-local -- --ignored` downloads 3.8 GB for these, once.

use crate::{request, send, stream};
use haversack_local::{Local, LocalEmbedder};
use haversack_wire::{Embedder, Message, OutputSpec, Params, Schema, ToolResult, ToolSpec};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
struct Book {
    author: String,
    year: u16,
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn the_default_model_calls_a_tool_and_answers_from_its_result() {
    let local = Local::shared();
    let title = json!({"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]});
    let tool =
        ToolSpec::new("get_author", "Get the author of a book.", Schema::new(title).unwrap());
    let mut request = request("default", "Who wrote The Glass Orchard?");
    request.instructions = Some("You are a librarian.".into());
    request.tools = [tool].into();

    let first = send(&local, &request).await.unwrap();
    let [call] = first.message.tool_calls().collect::<Vec<_>>()[..] else { panic!("{first:?}") };
    assert_eq!(*call.arguments(), r#"{"title": "The Glass Orchard"}"#);

    let result = ToolResult::new(call, "Ilse Varnhold, in 1987");
    request.history.extend([first.message.clone(), Message::tool_results([result])]);
    let (second, chunks) = stream(&local, &request).await;
    assert!(second.message.text().contains("Ilse Varnhold") && chunks.len() > 3, "{second:?}");
    assert!(second.usage.cache_read_tokens > first.usage.input_tokens);

    request.output = Some(OutputSpec::new("book", Schema::of::<Book>()));
    let typed = send(&local, &request).await.unwrap().message;
    let book: Book = serde_json::from_str(&typed.text()).unwrap_or_else(|_| panic!("{typed:?}"));
    assert_eq!((book.author.as_str(), book.year), ("Ilse Varnhold", 1987));
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn a_model_with_grouped_queries_makes_sense() {
    let mut request =
        request("HuggingFaceTB/SmolLM2-135M-Instruct", "What is the capital of France?");
    request.params = Params::new().max_tokens(12);
    let text = send(&Local::shared(), &request).await.unwrap().message.text();
    assert!(text.contains("Paris"), "{text}");
}

#[tokio::test]
#[ignore = "downloads and runs a real model"]
async fn the_default_embedder_finds_meaning_without_shared_words() {
    let texts = ["This is an example sentence", "My dog is ill.", "The puppy needs a vet."];
    let vectors = LocalEmbedder::default().embed(&texts).await.unwrap();
    let dot =
        |a: usize, b: usize| vectors[a].iter().zip(&vectors[b]).map(|(x, y)| x * y).sum::<f32>();
    assert!(dot(1, 2) > 0.4 && dot(0, 2) < 0.2, "{} {}", dot(1, 2), dot(0, 2));

    // How sentence-transformers' own vector for the first text starts.
    for (ours, theirs) in vectors[0].iter().zip([0.067_657, 0.063_496, 0.048_713, 0.079_305]) {
        assert!((ours - theirs).abs() < 1e-4, "{:?}", &vectors[0][..4]);
    }
}
