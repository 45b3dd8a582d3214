//! Which model an agent has on a later turn, and pipelines in a session.

use haversack::testing::ScriptedModel;
use haversack::{Agent, Context, Decision, Input, Outcome, Params, Pipeline, Result, Sessions};
use haversack::{Call, Text, ToolError, tool, tools};
use serde_json::json;

fn session() -> Context {
    Context::new(()).with_session(Sessions::in_memory(), "app", "ann", "s")
}

fn hands_to(agent: &str) -> ScriptedModel {
    ScriptedModel::new().call(format!("transfer_to_{agent}"), json!({}))
}

fn temperatures(model: &ScriptedModel) -> Vec<bool> {
    model.requests().iter().map(|request| request.params.temperature.is_some()).collect()
}

#[tokio::test]
async fn a_runs_model_and_parameters_are_the_first_agents_on_every_turn() -> Result<()> {
    let cheap = hands_to("billing").text("Triage again.");
    let strong = ScriptedModel::new().text("Billed.").call("transfer_to_triage", json!({}));
    let billing = Agent::new("billing").model(&strong).handoff(Agent::new("triage"));
    let triage = Agent::new("triage").model("nowhere/unused").handoff(billing);
    let ctx = session();
    let turn = || triage.run(&ctx, "Go").model(&cheap).params(Params::new().temperature(0.5));

    assert_eq!(turn().await?.text(), "Billed.");
    assert_eq!(turn().await?.text(), "Triage again.");
    assert_eq!((temperatures(&cheap), temperatures(&strong)), (vec![true; 2], vec![false; 2]));
    Ok(())
}

#[tokio::test]
async fn a_target_without_a_model_inherits_the_calls_but_not_its_parameters() -> Result<()> {
    let model = hands_to("billing").text("One.").text("Two.");
    let ctx = session();
    for expected in ["One.", "Two."] {
        let call = model.model().context_call(&ctx, "Go").handoff(Agent::new("billing"));
        let run = call.params(Params::new().temperature(0.5)).run_tools().await?;
        assert_eq!(run.text(), expected);
    }
    assert_eq!(temperatures(&model), [true, false, false]);
    Ok(())
}

#[tokio::test]
async fn an_inherited_model_is_inherited_again_on_the_next_turn() -> Result<()> {
    let of_a = hands_to("b");
    let of_b = hands_to("c").text("One.").text("Two.").text("Three.");
    let b = Agent::new("b").model(&of_b).handoff(Agent::new("c"));
    let a = Agent::new("a").handoff(b);
    let ctx = session();

    assert_eq!(a.run(&ctx, "Go").model(&of_a).await?.text(), "One.");
    assert_eq!(a.run(&ctx, "Go").model(&of_a).await?.text(), "Two.");
    assert_eq!(a.run(&ctx, "Go").await?.text(), "Three.");
    Ok(())
}

#[tokio::test]
async fn no_model_is_inherited_from_the_run_of_another_first_agent() -> Result<()> {
    let of_b = ScriptedModel::new().text("B.");
    let of_call = hands_to("c").text("One.").text("Two.");
    let b = Agent::new("b").model(&of_b);
    let ctx = session();
    b.run(&ctx, "Go").await?;
    for expected in ["One.", "Two."] {
        let call = of_call.model().context_call(&ctx, "Go").handoff(b.clone());
        assert_eq!(call.handoff(Agent::new("c")).run_tools().await?.text(), expected);
    }
    Ok(())
}

/// Needs approval.
#[tool(approval)]
fn pay() {}

/// Writes to the session.
#[tool]
async fn mark(ctx: Context) -> Result<(), ToolError> {
    Ok(ctx.state().set("marked", &true).await?)
}

#[tokio::test]
async fn stages_share_the_sessions_data_and_no_history() -> Result<()> {
    let model = ScriptedModel::new().call("mark", json!({})).text("1").text("2").text("3");
    let ctx = session().with_model(model.text("4").text("5"));
    let stage = |name| Agent::new(name).tools(tools![mark]).stage(|_| "Go", |_, Text(_)| ());
    let by_hand = Pipeline::from_fn(|ctx: Context| async move {
        assert_eq!(Call::with_context(&ctx, "Go").await?.messages().len(), 2);
        Ok(())
    });

    let done = stage("one").then(stage("two")).then(by_hand).run(&ctx).await?;
    assert_eq!(ctx.state().get::<bool>("marked").await?, Some(true));
    for length in [2, 4] {
        assert_eq!(Call::with_context(&done, "Go").await?.messages().len(), length);
    }
    Ok(())
}

#[tokio::test]
async fn a_stage_that_paused_does_not_block_the_next_run() -> Result<()> {
    let model = ScriptedModel::new().text("1").call("pay", json!({})).text("1").text("2");
    let ctx = session().with_model(model);
    let stage = |name| Agent::new(name).tools(tools![pay]).stage(|_| "Go", |_, Text(text)| text);
    let pipeline = stage("one").then(Pipeline::from_fn(|_: Context<String>| async { Ok(()) }));
    let pipeline = pipeline.then(stage("two"));

    pipeline.run(&ctx).await.unwrap_err();
    assert_eq!(*pipeline.run(&ctx).await?.deps, "2");
    Ok(())
}

#[tokio::test]
async fn a_limit_on_a_restored_response_counts_what_the_run_had_spent() -> Result<()> {
    let model = ScriptedModel::new().call("pay", json!({})).text("Too late.");
    let ctx = session().with_model(model);
    let call = || Call::with_context(&ctx, "Go").tools(tools![pay]);
    call().max_steps(1).run_tools().await?;

    let restored = call().input(Input::none()).restore().await?;
    let approval = Decision::approve(restored.pending_approvals()[0].id());
    let run = restored.resume(&ctx, approval).max_steps(1).await?;
    assert_eq!(run.outcome(), Some(&Outcome::StepLimit));
    Ok(())
}
