//! Agents that work for long, and whoever watches them.

use futures_util::TryStreamExt;
use haversack::serde_json::json;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Sessions, tool, tools};

/// Run the tests.
#[tool]
fn run_tests() -> String {
    format!("\x1b]0;title\x07one\r\n{}", "ok\n".repeat(1_000))
}

/// Delete a file.
#[tool(approval)]
fn delete() {}

#[tokio::test]
async fn the_pretty_stream_shows_nested_agents_and_a_glimpse_of_each_result() {
    let script = ScriptedModel::new()
        .call("reviewer", json!({"task": "Look."}))
        .reply(ScriptedReply::new().text("Unseen.").call("run_tests", json!({})))
        .call("delete", json!({}));
    let reviewer = Agent::new("reviewer").tools(tools![run_tests, delete]);
    let coder = Agent::new("coder").model(script).tools(tools![..reviewer]);
    let ctx = Context::new(());
    let mut stream = coder.run(&ctx, "Go.").stream().await.unwrap();
    let printed: String = stream.pretty_stream().try_collect().await.unwrap();
    let waits = format!("[{}]", stream.finish().await.unwrap().outcome().unwrap());
    let expected = [
        r#"[call] reviewer({"task":"Look."})"#,
        "  reviewer: [call] run_tests({})",
        "  reviewer: [result] ]0;titleone",
        "  ok",
        "  ok",
        "  ok… (2991 more bytes)",
        "  reviewer: [call] delete({})",
        &waits,
    ];
    assert_eq!(printed, expected.join("\n"));
}

/// Hand over, and say who has been active.
#[tool]
fn pass(ctx: Context, to: String) -> String {
    ctx.run().transfer_to(to);
    ctx.run().visited_agents().join(" ")
}

#[tokio::test]
async fn a_session_forgets_old_visits_but_not_the_model_that_one_handed_down() {
    let first = ScriptedModel::new().call("pass", json!({"to": "lender"}));
    let lent = (0..300).fold(ScriptedModel::new(), |script, turn| {
        script.call("pass", json!({"to": if turn % 2 == 0 { "ping" } else { "pong" }}))
    });
    let lent = lent.text("Done.").text("Still here.");
    let agent = |name: &str| Agent::new(name).tools(tools![pass]);
    let desk = agent("desk").model(first).max_steps(400).handoff(agent("lender").model(lent));
    let desk = desk.handoff(agent("ping")).handoff(agent("pong"));
    let sessions = Sessions::in_memory();
    let open = || Context::new(()).with_session(&sessions, "app", "ann", "s");

    let run = desk.run(&open(), "Go.").await.unwrap();
    let visited = run.messages().iter().flat_map(|it| it.results()).last().unwrap().text();
    assert!(visited.starts_with("desk lender ") && visited.ends_with("pong ping"));
    assert_eq!(visited.split(' ').count(), 100);
    assert_eq!(desk.run(&open(), "Hello?").await.unwrap().text(), "Still here.");
}
