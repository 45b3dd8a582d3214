//! What Mirascope's page on contexts promises, beyond the programs in `design.rs`.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Context, ContextResponse, ContextStreamResponse, Deps, Message, call, tool};
use serde_json::json;

use crate::fixtures::{echo, results, system_prompts};

struct Library {
    name: &'static str,
}

struct Reader(&'static str);

#[derive(Deps)]
struct Visit {
    #[provide]
    library: Library,
    #[provide]
    reader: Reader,
}

/// Names the library.
#[tool]
async fn library_name(ctx: Context<Library>) -> &'static str {
    ctx.deps.name
}

/// Names the reader.
#[tool]
fn reader_name(ctx: &Context<Reader>) -> &'static str {
    ctx.deps.0
}

#[call("openai/gpt-5-mini", tools = [library_name, reader_name, echo])]
async fn greet(ctx: Context<Visit>, query: &str) -> Vec<Message> {
    tokio::task::yield_now().await;
    vec![Message::system(format!("You work at {}.", ctx.deps.library.name)), Message::user(query)]
}

fn visit(library: &'static str, model: &ScriptedModel) -> Context<Visit> {
    Context::new(Visit { library: Library { name: library }, reader: Reader("r1") })
        .with_model(model)
}

fn model() -> ScriptedModel {
    let calls = ScriptedReply::new()
        .call("library_name", json!({}))
        .call("reader_name", json!({}))
        .call("echo", json!({"text": "plain"}));
    ScriptedModel::new().reply(calls).text("Welcome in.")
}

#[tokio::test]
async fn sync_async_and_plain_tools_share_a_wrapper() {
    let model = model();
    let ctx = visit("Central", &model);
    let response: ContextResponse<Visit> = greet(&ctx, "Hi").await.unwrap();
    let response = response.resume(&ctx, response.execute_tools(&ctx).await).await.unwrap();
    assert_eq!(results(response.messages()), ["Central", "r1", "plain"]);
    assert_eq!(system_prompts(&model), ["You work at Central."; 2]);
}

#[tokio::test]
async fn tools_get_the_context_given_to_execute_tools() {
    let model = model();
    let response = greet(&visit("Central", &model), "Hi").await.unwrap();
    assert_eq!(response.execute_tools(&visit("Branch", &model)).await[0].text(), "Branch");
}

#[tokio::test]
async fn the_loop_works_while_streaming() {
    let model = model();
    let ctx = visit("Central", &model);
    let stream: ContextStreamResponse<Visit> = greet(&ctx, "Hi").stream().await.unwrap();
    let response = stream.finish().await.unwrap();
    let outputs = response.execute_tools(&ctx).await;
    let stream = response.resume(&ctx, outputs).stream().await.unwrap();
    assert_eq!(stream.finish().await.unwrap().text(), "Welcome in.");
    assert!(model.requests().iter().all(|request| request.stream));
}
