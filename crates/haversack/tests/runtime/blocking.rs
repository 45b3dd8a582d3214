//! The loop from code that is not async.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Protocol, blocking, call, tools};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use serde_json::json;

use crate::fixtures::{Probe, echo, probe, quick, results, script};

#[call("openai/gpt-5-mini", tools = [quick])]
fn work(ctx: Context<Probe>) -> &'static str {
    "Work."
}

fn run_the_loop() {
    let ctx = probe(&script(&[&["quick"]]));
    let mut response: blocking::ContextResponse<Probe> = work(&ctx).blocking().call().unwrap();
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(&ctx);
        response = response.resume(&ctx, outputs).call().unwrap();
    }
    assert_eq!((response.text(), ctx.deps.count("quick")), ("end", 1));
}

#[test]
fn the_loop_runs_without_a_runtime() {
    run_the_loop();
}

#[tokio::test]
async fn the_loop_runs_inside_a_single_threaded_runtime() {
    run_the_loop();
}

#[tokio::test(flavor = "multi_thread")]
async fn the_loop_runs_inside_a_threaded_runtime() {
    run_the_loop();
    tokio::task::spawn_blocking(run_the_loop).await.unwrap();
}

#[tokio::test]
async fn one_model_serves_async_and_blocking_calls_over_a_socket() {
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: false };
    let server = Server::with(move |_, _| wire.text("Hello."));
    let model = haversack::Model::new(wire.model_id()).base_url(server.url()).api_key("test");
    assert_eq!(model.call("Hi").await.unwrap().text(), "Hello.");
    // The first connection belongs to a runtime that this call holds up.
    assert_eq!(model.call("Hi").blocking().call().unwrap().text(), "Hello.");
}

#[test]
fn a_stream_is_an_iterator() {
    let ctx = probe(&ScriptedModel::new().text("one two three"));
    let mut stream: blocking::ContextStreamResponse<Probe> =
        work(&ctx).blocking().stream().unwrap();
    let pieces: Vec<String> = stream.text_stream().map(Result::unwrap).collect();
    assert_eq!(pieces, ["one ", "two ", "three"]);
    assert_eq!(stream.finish().unwrap().text(), "one two three");
}

#[test]
fn a_call_without_a_context_runs_its_tools() {
    let model = ScriptedModel::new().call("echo", json!({"text": "hi"})).text("end").model();
    let response = model.call("Echo.").tools(tools![echo]).blocking().call().unwrap();
    assert_eq!(results(response.run_tools().call().unwrap().messages()), ["hi"]);
}

#[test]
fn an_agent_runs() {
    let ctx = probe(&script(&[&["quick"]]));
    let run = Agent::new("worker").tools(tools![quick]).run(&ctx, "Work.").blocking().call();
    assert_eq!(run.unwrap().text(), "end");
}
