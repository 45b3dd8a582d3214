//! One agent's run.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Context, Error, ErrorKind, Event, Input, Outcome, Usage, agent, tool, tools,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::fixtures::{Probe, calls, events, kinds, probe, quick, results, script, system_prompts};

#[agent("openai/gpt-5-mini", tools = [quick])]
fn worker(ctx: Context<Probe>) -> String {
    format!("Step {}, after {} calls.", ctx.run().steps(), ctx.deps.count("quick"))
}

#[tokio::test]
async fn instructions_are_evaluated_before_every_step() {
    let model = script(&[&["quick", "quick"], &["quick"]]);
    worker().run(&probe(&model), "Go").await.unwrap();
    let sent = ["Step 0, after 0 calls.", "Step 1, after 2 calls.", "Step 2, after 3 calls."];
    assert_eq!(system_prompts(&model), sent);
}

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Verdict {
    safe: bool,
}

#[tokio::test]
async fn the_result_holds_output_messages_usage_agent_and_context() {
    let model = ScriptedModel::new()
        .reply(calls(&["quick"]).text("Checking.").usage(5, 1))
        .reply(ScriptedReply::new().text(r#"{"safe": true}"#).usage(9, 2));
    let run = worker().format::<Verdict>().run(&probe(&model), "Go").await.unwrap();
    assert_eq!(run.parse().unwrap(), Verdict { safe: true });
    assert_eq!((run.messages().len(), run.total_usage()), (4, Usage::new(14, 3)));
    assert_eq!((run.agent(), run.context().deps.count("quick")), (Some("worker"), 1));
}

#[tokio::test]
async fn the_default_step_limit_is_an_outcome_that_keeps_the_history() {
    let model = ScriptedModel::from_fn(|_| calls(&["quick"]).text("Nearly there."));
    let run = worker().run(&probe(&model), "Go").await.unwrap();
    assert_eq!((run.outcome(), model.requests().len()), (Some(&Outcome::StepLimit), 25));
    assert_eq!(results(run.messages()).len(), 25);
    assert_eq!(run.text(), "", "text before a tool call is not the answer");
}

#[tokio::test]
async fn a_token_limit_is_an_outcome_and_each_run_has_its_own() {
    let ctx = probe(&ScriptedModel::from_fn(|_| calls(&["quick"]).usage(30, 10)));
    let run = worker().max_total_tokens(100).run(&ctx, "Go").await.unwrap();
    assert_eq!((run.outcome(), run.steps()), (Some(&Outcome::TokenLimit), 3));
    assert_eq!(run.resume(&ctx, Input::none()).await.unwrap().steps(), 6);
}

#[tokio::test]
async fn an_error_carries_a_history_that_the_agent_can_go_on_from() {
    let outage = ScriptedReply::new().error(Error::new(ErrorKind::Server, "down"));
    let ctx = probe(&ScriptedModel::new().reply(calls(&["quick"])).reply(outage).text("end"));
    let error = worker().run(&ctx, "Go").await.unwrap_err();
    let run = worker().run(&ctx, error.history().unwrap()).await.unwrap();
    assert_eq!((run.text(), ctx.deps.count("quick")), ("end", 1));
}

/// Reports its progress.
#[tool]
fn download(ctx: Context) -> &'static str {
    ctx.run().emit("progress", json!({"percent": 50}));
    "saved"
}

#[tokio::test]
async fn a_streamed_run_tells_all_that_happens() {
    let ctx = Context::new(()).with_model(script(&[&["download"], &["transfer_to_reader"]]));
    let fetcher = Agent::new("fetcher").tools(tools![download]).handoff(Agent::new("reader"));
    let mut stream = fetcher.run(&ctx, "Go").stream().await.unwrap();

    let events = events(&mut stream).await;

    let call = ["tool_call_start", "tool_call_delta", "tool_call", "reply_end", "tool_start"];
    let end = ["tool_end", "handoff", "text", "reply_end", "outcome"];
    assert_eq!(kinds(&events), [&call[..], &["custom", "tool_end"], &call, &end].concat());
    let json = serde_json::to_value(&events).unwrap();
    assert_eq!(json[5]["data"], json!({"percent": 50}));
    assert_eq!(json[5]["call_id"], json[0]["call_id"]);
    assert_eq!(serde_json::from_value::<Vec<Event>>(json).unwrap(), events);
    assert_eq!(stream.finish().await.unwrap().text(), "end");
}

#[tokio::test]
async fn without_a_stream_a_tools_events_stay_on_its_output() {
    let response = script(&[&["download"]]).model().call("Go").tools(tools![download]).await;
    assert_eq!(kinds(response.unwrap().execute_tools().await[0].events()), ["custom"]);
}

#[tokio::test]
async fn a_run_can_be_spawned() {
    let ctx = probe(&script(&[&["quick"]]));
    let spawned = tokio::spawn(async move {
        let stream = worker().run(&ctx, "Go").stream().await?;
        stream.finish().await?.run_tools(&ctx).await
    });
    assert_eq!(spawned.await.unwrap().unwrap().text(), "end");
}
