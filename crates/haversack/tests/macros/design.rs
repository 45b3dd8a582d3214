//! The librarian, by each of the three ways in and in each of the four modes.

use std::collections::HashMap;

use haversack::testing::ScriptedModel;
use haversack::{
    Context, ContextResponse, ContextStreamResponse, Model, Protocol, blocking, call, prompt, tool,
    tools,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use serde_json::json;

struct Library {
    books: HashMap<String, String>,
}

/// Get the author of a book.
#[tool]
fn get_author(ctx: Context<Library>, title: &str) -> String {
    ctx.deps.books.get(title).map_or("Book not found".into(), Clone::clone)
}

#[call("openai/gpt-5-mini", tools = [get_author])]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

#[prompt(tools = [get_author])]
fn ask(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

const QUERY: &str = "Who wrote Dune?";

fn library() -> Context<Library> {
    let books = [("Dune", "Frank Herbert"), ("Emma", "Jane Austen")];
    Context::new(Library { books: books.map(|(title, by)| (title.into(), by.into())).into() })
}

#[tokio::test]
async fn the_three_ways_in_send_the_same_bytes() {
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: false };
    let server = Server::with(move |_, index| match index % 2 {
        0 => wire.reply("", &[("call_1", "get_author", r#"{"title":"Dune"}"#)]),
        _ => wire.text("Frank Herbert wrote it."),
    });
    let model = Model::new(wire.model_id()).base_url(server.url()).api_key("test");
    let ctx = library();

    for call in [
        librarian(&ctx, QUERY).model(&model),
        ask(&ctx, QUERY).call(&model),
        model.context_call(&ctx, QUERY).tools(tools![get_author]),
    ] {
        let mut response: ContextResponse<Library> = call.await.unwrap();
        while !response.tool_calls().is_empty() {
            let outputs = response.execute_tools(&ctx).await;
            response = response.resume(&ctx, outputs).await.unwrap();
        }
        assert_eq!(response.pretty(), "Frank Herbert wrote it.");
    }

    let bodies: Vec<_> = server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies.len(), 6);
    assert_eq!(bodies[..2], bodies[2..4]);
    assert_eq!(bodies[..2], bodies[4..]);
    assert!(bodies[1].contains("Frank Herbert"));
    assert!(!bodies.concat().contains("Austen"), "only what the tool returned leaves the deps");
}

fn scripted() -> Context<Library> {
    library().with_model(ScriptedModel::new().call("get_author", json!({"title": "Dune"})))
}

#[tokio::test]
async fn one_definition_is_awaited_and_streamed() {
    let ctx = scripted();
    let response: ContextResponse<Library> = librarian(&ctx, QUERY).await.unwrap();
    assert_eq!(response.execute_tools(&ctx).await[0].text(), "Frank Herbert");

    let ctx = scripted();
    let stream: ContextStreamResponse<Library> = librarian(&ctx, QUERY).stream().await.unwrap();
    let response = stream.finish().await.unwrap();
    assert_eq!(response.execute_tools(&ctx).await[0].text(), "Frank Herbert");
}

#[test]
fn the_same_definition_blocks() {
    let ctx = scripted();
    let response: blocking::ContextResponse<Library> =
        librarian(&ctx, QUERY).blocking().call().unwrap();
    assert_eq!(response.execute_tools(&ctx)[0].text(), "Frank Herbert");

    let ctx = scripted();
    let stream: blocking::ContextStreamResponse<Library> =
        librarian(&ctx, QUERY).blocking().stream().unwrap();
    assert_eq!(stream.finish().unwrap().execute_tools(&ctx)[0].text(), "Frank Herbert");
}
