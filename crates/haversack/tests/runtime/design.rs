//! The programs of the API's design, against a loopback server.

use std::collections::HashMap;

use haversack::{
    Context, HttpProvider, Model, Outcome, Protocol, Providers, Shared, ToolError, agent, call,
    prompt, tool, tools,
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

#[call("openai/gpt-5-mini:completions", tools = [get_author])]
fn librarian(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

#[prompt(tools = [get_author])]
fn ask(ctx: Context<Library>, query: &str) -> String {
    query.to_owned()
}

const CHAT: Wire = Wire { protocol: Protocol::OpenAiChat, stream: false };

fn served_by<D: Send + Sync + 'static>(deps: D, server: &Server, wire: Wire) -> Context<D> {
    let openai = HttpProvider::new("openai", wire.protocol, server.url());
    Context::new(deps).with_providers(Providers::new().with("openai", openai))
}

fn library(server: &Server) -> Context<Library> {
    let books = HashMap::from([("Dune".into(), "Frank Herbert".into())]);
    served_by(Library { books }, server, CHAT)
}

#[tokio::test]
async fn the_librarian_looks_the_author_up() -> haversack::Result<()> {
    let server = Server::new([
        CHAT.reply("", &[("c1", "get_author", r#"{"title":"Dune"}"#)]),
        CHAT.text("Frank Herbert wrote Dune."),
    ]);
    let ctx = library(&server);

    let mut response = librarian(&ctx, "Who wrote Dune?").await?;
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(&ctx).await;
        response = response.resume(&ctx, outputs).await?;
    }

    assert_eq!(response.pretty(), "Frank Herbert wrote Dune.");
    let [first, second] = &server.requests()[..] else { panic!("two requests") };
    assert!(!first.body.contains("Herbert") && !first.body.contains("ctx"), "{}", first.body);
    let function = &first.json()["tools"][0]["function"];
    assert_eq!(function["description"], "Get the author of a book.");
    assert_eq!(function["parameters"]["properties"], json!({"title": {"type": "string"}}));
    let result = json!({"role": "tool", "tool_call_id": "c1", "content": "Frank Herbert"});
    assert_eq!(second.json()["messages"][2], result);
    Ok(())
}

#[tokio::test]
async fn the_three_ways_in_send_the_same_bytes() -> haversack::Result<()> {
    let server = Server::with(|_, _| CHAT.text("Frank Herbert."));
    let ctx = library(&server);

    let model = Model::new("openai/gpt-5-mini:completions");
    let responses = [
        librarian(&ctx, "Who wrote Dune?").await?,
        ask(&ctx, "Who wrote Dune?").call(&model).await?,
        model.context_call(&ctx, "Who wrote Dune?").tools(tools![get_author]).await?,
    ];

    assert!(responses.iter().all(|response| response.text() == "Frank Herbert."));
    let bodies: Vec<_> = server.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, [bodies[0].as_str(); 3]);
    Ok(())
}

struct Project {
    user: String,
    findings: Shared<Vec<String>>,
}

/// Keep a finding.
#[tool]
async fn note(ctx: Context<Project>, finding: String) -> Result<u32, ToolError> {
    ctx.deps.findings.update(|all| all.push(finding));
    ctx.run().set_instructions("progress", "You have findings. Hand over when they suffice.");
    Ok(ctx.state().update("user:notes", |n: Option<u32>| n.unwrap_or(0) + 1).await?)
}

#[agent("openai/gpt-5-mini", tools = [note], handoffs = [writer])]
fn researcher(ctx: Context<Project>) -> String {
    format!("You research for {}.", ctx.deps.user)
}

/// Writes the report.
#[agent("openai/gpt-5-mini", handoffs = [researcher])]
fn writer(ctx: Context<Project>) -> String {
    format!("Write from: {}", ctx.deps.findings.get().join(", "))
}

#[tokio::test]
async fn the_researcher_hands_its_findings_to_the_writer() -> haversack::Result<()> {
    let wire = Wire { protocol: Protocol::OpenAiResponses, stream: false };
    let server = Server::new([
        wire.reply("", &[("c1", "note", r#"{"finding":"tides are regular"}"#)]),
        wire.reply("Handing over.", &[("c2", "transfer_to_writer", "{}")]),
        wire.text("The report."),
    ]);
    let ctx = served_by(Project { user: "u1".into(), findings: Shared::default() }, &server, wire);

    let run = researcher().run(&ctx, "Tidal power in 2026").await?;

    assert_eq!((run.text(), run.agent()), ("The report.", Some("writer")));
    assert_eq!(run.outcome(), Some(&Outcome::Finished));
    assert_eq!(ctx.state().get("user:notes").await?, Some(1));
    let progress = "You have findings. Hand over when they suffice.";
    let sent: Vec<_> = server.requests().iter().map(|r| r.json()["instructions"].clone()).collect();
    let expected = [
        "You research for u1.".to_owned(),
        format!("You research for u1.\n\n{progress}"),
        format!("Write from: tides are regular\n\n{progress}"),
    ];
    assert_eq!(sent, expected);
    Ok(())
}
