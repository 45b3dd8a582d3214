//! Calls and agents inside tools, and pipelines.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, CancelToken, Context, Deps, ErrorKind, Model, Outcome, Pipeline, Protocol, Text, Usage,
    tool, tools,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use serde_json::json;

use crate::fixtures::{Probe, calls, endless, gated_sync, probe, quick, results, script, texts};

fn delegate() -> ScriptedReply {
    ScriptedReply::new().call("helper", json!({"task": "Dig."})).usage(1, 1)
}

fn boss(helper: Agent<Probe>) -> Agent<Probe> {
    Agent::new("boss").tools(tools![helper.description("Digs.").into_tool()])
}

#[tokio::test]
async fn an_agent_as_a_tool_has_a_fresh_history_and_the_same_context() {
    let model = ScriptedModel::new()
        .reply(delegate())
        .reply(calls(&["quick"]).usage(10, 0))
        .reply(ScriptedReply::new().text("Dug.").usage(10, 0))
        .text("end");
    let ctx = probe(&model);

    let run = boss(Agent::new("helper").tools(tools![quick])).run(&ctx, "Secret.").await.unwrap();

    assert_eq!(texts(&model.requests()[1].history), ["Dig."]);
    assert_eq!((results(run.messages()), ctx.deps.count("quick")), (vec!["Dug.".into()], 1));
    assert_eq!(run.total_usage(), Usage::new(21, 1));
}

#[tokio::test]
async fn limits_count_the_steps_and_tokens_of_nested_agents() {
    let boss = boss(Agent::new("helper").tools(tools![quick]));
    for (limited, outcome) in [
        (boss.clone().max_steps(4), Outcome::StepLimit),
        (boss.max_total_tokens(30), Outcome::TokenLimit),
    ] {
        let model = ScriptedModel::from_fn(|_| calls(&["quick"]).usage(10, 0)).reply(delegate());
        let run = limited.run(&probe(&model), "Go").await.unwrap();
        assert_eq!((run.outcome(), model.requests().len()), (Some(&outcome), 4));
    }
}

#[tokio::test]
async fn cancelling_reaches_the_tools_of_a_nested_agent() {
    let ctx = probe(&ScriptedModel::new().reply(delegate()).reply(calls(&["endless"])));
    let token = CancelToken::new();
    let run = boss(Agent::new("helper").tools(tools![endless])).run(&ctx, "Go").cancel_on(&token);
    let (run, ()) = tokio::join!(run.into_future(), async {
        ctx.deps.wait_for("endless").await;
        token.cancel();
    });
    assert_eq!(run.unwrap().outcome(), Some(&Outcome::Cancelled));
    assert_eq!(ctx.deps.guards_dropped.load(std::sync::atomic::Ordering::SeqCst), 1);
}

#[tokio::test]
async fn a_nested_agent_that_is_cancelled_in_a_sync_tool_is_of_unknown_outcome() {
    let ctx = probe(&ScriptedModel::new().reply(delegate()).reply(calls(&["gated_sync"])));
    let boss = boss(Agent::new("helper").tools(tools![gated_sync]));
    let token = CancelToken::new();
    let (run, ()) = tokio::join!(boss.run(&ctx, "Go").cancel_on(&token).into_future(), async {
        ctx.deps.wait_for("gated_sync").await;
        token.cancel();
    });
    ctx.deps.open();
    let told = results(run.unwrap().messages());
    assert!(told[0].contains("outcome is unknown"), "{told:?}");
}

/// Tells the topic.
#[tool]
fn topic(ctx: Context<Topic>) -> &'static str {
    ctx.deps.0
}

/// Adds a tool through the context that a nested call ends with.
#[tool]
async fn unlock(ctx: Context<Probe>) -> haversack::Result<()> {
    let nested = Agent::new("helper").run(&ctx.with_deps(Topic("tides")), "Dig.").await?;
    nested.context().run().add_tool(topic {});
    Ok(())
}

#[tokio::test]
async fn the_final_context_of_a_nested_run_steers_the_run_around_it() {
    let model = ScriptedModel::new().reply(calls(&["unlock"])).text("Dug.");
    let ctx = probe(&model.reply(calls(&["topic"])).text("end"));
    let run = Agent::new("boss").tools(tools![unlock]).run(&ctx, "Go").await.unwrap();
    assert_eq!(results(run.messages())[1], "tides");
}

#[tokio::test]
async fn an_agents_messages_open_with_its_computed_instructions() {
    let agent = Agent::new("worker").instructions_fn(|_| async { Ok("Be brief.") });
    let messages = agent.run(&probe(&script(&[])), "Go").messages().await.unwrap();
    assert_eq!(texts(&messages), ["Be brief.", "Go"]);
}

/// Asks the model that is in use.
#[tool]
async fn second_opinion(ctx: Context) -> haversack::Result<String> {
    let model = ctx.run().model().expect("a run has a model");
    Ok(model.call("Is it so?").await?.text().to_owned())
}

#[tokio::test]
async fn the_model_handle_makes_a_nested_call_with_the_same_key() {
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: false };
    let opinion = wire.reply("", &[("c1", "second_opinion", "{}")]);
    let server = Server::new([opinion, wire.text("It is."), wire.text("end")]);
    let model = Model::new(wire.model_id()).base_url(server.url()).api_key("tenant-key");

    let response = model.call("Go").tools(tools![second_opinion]).run_tools().await.unwrap();

    assert_eq!(results(response.messages()), ["It is."]);
    assert_eq!(server.requests()[1].header("authorization"), Some("Bearer tenant-key"));
}

struct Topic(&'static str);

#[derive(Deps)]
struct Planned {
    #[provide]
    topic: Topic,
    queries: Vec<String>,
}

fn plan() -> Pipeline<Topic, Planned> {
    Agent::<Topic>::new("planner").format::<Vec<String>>().stage(
        |ctx| format!("Plan {}", ctx.deps.0),
        |ctx, queries| Planned { topic: Topic(ctx.deps.0), queries },
    )
}

#[tokio::test]
async fn a_stage_may_need_only_a_part_of_what_the_last_gave() {
    let model = ScriptedModel::new().text(r#"{"value": ["a"]}"#).text("Tides!");
    let title = Agent::<Topic>::new("titler").stage(|ctx| ctx.deps.0, |_, Text(title)| title);
    let done = plan().then(title).run(&Context::new(Topic("tides")).with_model(&model)).await;
    assert_eq!(*done.unwrap().deps, "Tides!");
    assert_eq!(texts(&model.requests()[1].history), ["tides"]);
}

#[tokio::test]
async fn a_pipeline_stops_at_the_stage_that_fails() {
    let count =
        Pipeline::from_fn(|ctx: Context<Planned>| async move { Ok(ctx.deps.queries.len()) });
    let ctx = Context::new(Topic("tides"))
        .with_model(ScriptedModel::new().text("No plan.").text("None."));
    let error = plan().then(count).run(&ctx).await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidOutput);
}
