//! Options of `#[agent]` that read the context.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Context, Decision, ErrorKind, Model, Outcome, Params, Protocol, Result, Sessions,
    Shared, agent, tool,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::Server;
use serde_json::json;

use crate::tenant::{Tenant, keyless, offered, ping, saying, tenant};

#[agent(
    ctx.deps.model_for("support").await?,
    tools = [ping, ..ctx.deps.listing().await?],
    max_steps = ctx.deps.steps,
    max_tokens = ctx.deps.steps * 100,
)]
fn support(ctx: Context<Tenant>) -> &'static str {
    "Help."
}

#[agent(handoffs = [billing], tools = [support])]
fn triage(ctx: Context<Tenant>) -> &'static str {
    "Sort."
}

#[tool(approval)]
fn refund() {}

/// Makes refunds.
#[agent(ctx.deps.model_for("billing").await?, handoffs = [closer], tools = [refund])]
fn billing(ctx: &Context<Tenant>) -> &'static str {
    "Refund."
}

#[agent]
fn closer() -> &'static str {
    "Say goodbye."
}

fn transferring() -> ScriptedModel {
    ScriptedModel::new().call("transfer_to_billing", json!({}))
}

#[tokio::test]
async fn one_agent_gives_each_tenant_its_own_model_tools_and_limits() -> Result<()> {
    let agent = support();
    for steps in [2, 3] {
        let script = ScriptedModel::from_fn(|_| ScriptedReply::new().call("remote", json!({})));
        let lookups = Shared::default();
        let ctx = Context::new(Tenant { model: Some(script.model()), steps, lookups });
        let run = agent.run(&ctx, "Go").await?;
        assert_eq!((run.outcome(), run.steps()), (Some(&Outcome::StepLimit), steps));
        run.resume(&ctx, "Go on").await?;
        assert_eq!(ctx.deps.lookups.get(), ["support"]);
        for request in script.requests() {
            assert_eq!(offered(&request), ["ping", "remote"]);
            assert_eq!(request.params, Params::new().max_tokens(steps * 100));
        }
    }
    Ok(())
}

#[tokio::test]
async fn what_is_set_directly_wins_and_a_later_function_wins_over_an_earlier() -> Result<()> {
    let ctx = tenant(saying("Computed."));
    assert_eq!(support().model(saying("Own.")).run(&ctx, "Go").await?.text(), "Own.");
    assert_eq!(support().run(&ctx, "Go").model(saying("Run.")).await?.text(), "Run.");
    assert_eq!(support().run(&ctx.with_model(saying("Context.")), "Go").await?.text(), "Context.");

    let later = saying("Later.");
    let model = later.model();
    let agent = support().options_fn(move |_, agent| std::future::ready(Ok(agent.model(&model))));
    assert_eq!(agent.run(&ctx, "Go").await?.text(), "Later.");
    assert_eq!(offered(&later.requests()[0]), ["ping", "remote"]);
    Ok(())
}

#[tokio::test]
async fn a_target_computes_nothing_until_it_is_handed_to() -> Result<()> {
    let ctx = keyless().with_session(Sessions::in_memory(), "app", "ann", "s");
    let script = saying("Hello.");
    for _ in 0..2 {
        assert_eq!(triage().model(&script).run(&ctx, "Hi").await?.text(), "Hello.");
    }
    assert!(ctx.deps.lookups.get().is_empty());
    assert!(script.requests()[0].tools[1].description().ends_with("Makes refunds."));
    Ok(())
}

#[tokio::test]
async fn a_handoff_that_cannot_get_its_options_costs_neither_the_history_nor_the_session() {
    let ctx = keyless().with_session(Sessions::in_memory(), "app", "ann", "s");
    let agent = triage().model(transferring().text("Still here."));
    let error = agent.run(&ctx, "Refund me").await.unwrap_err();
    assert_eq!((error.kind(), error.history().unwrap().len()), (ErrorKind::Prompt, 3));
    let run = agent.run(&ctx, "Hello?").await.unwrap();
    assert_eq!((run.text(), run.agent()), ("Still here.", Some("triage")));
}

#[tokio::test]
async fn a_session_spends_its_tenants_key_after_handoffs_and_never_stores_it() -> Result<()> {
    let wire = Wire::all().find(|it| it.protocol == Protocol::Anthropic && !it.stream).unwrap();
    let onward = wire.reply("", &[("call_1", "transfer_to_closer", "{}")]);
    let server = Server::new([onward, wire.text("Bye."), wire.text("Bye again.")]);
    let sessions = Sessions::in_memory();
    let agent = triage().model(transferring());
    for key in ["key-of-monday", "key-of-tuesday"] {
        let model = Model::new(wire.model_id()).base_url(server.url()).api_key(key);
        let ctx = tenant(model).with_session(sessions.clone(), "app", "ann", "s");
        let run = agent.run(&ctx, "Refund me").await?;
        assert_eq!(run.agent(), Some("closer"));
        assert_eq!(ctx.deps.lookups.get(), ["billing"]);
        assert!(!json!(run.save()).to_string().contains("key-of"));
    }
    let requests = server.requests();
    let keys: Vec<_> = requests.iter().map(|it| it.header("x-api-key").unwrap()).collect();
    assert_eq!(keys, ["key-of-monday", "key-of-monday", "key-of-tuesday"]);
    Ok(())
}

#[tokio::test]
async fn a_saved_run_goes_on_with_the_options_of_the_agent_that_was_active() -> Result<()> {
    let agent = triage().model(transferring());
    let saved = agent.run(&tenant(saying("Before.")), "Refund me").await?.save();
    let ctx = tenant(saying("After."));
    assert_eq!(agent.run(&ctx, saved).await?.resume(&ctx, "And?").await?.text(), "After.");
    Ok(())
}

#[tokio::test]
async fn as_a_tool_it_uses_its_own_model_rather_than_the_callers() -> Result<()> {
    let boss = ScriptedModel::new().call("support", json!({"task": "Help"})).text("Done.");
    triage().model(&boss).run(&tenant(saying("The tenant's.")), "Go").await?;
    let told = boss.requests()[1].history.last().unwrap().results().next().unwrap().text();
    assert_eq!(told, "The tenant's.");
    Ok(())
}

#[tokio::test]
async fn a_child_that_waits_after_a_handoff_goes_on_with_the_targets_options() -> Result<()> {
    #[agent(tools = [triage])]
    fn boss(ctx: Context<Tenant>) -> &'static str {
        "Delegate."
    }
    let ours = ScriptedModel::new()
        .call("triage", json!({"task": "Refund"}))
        .call("transfer_to_billing", json!({}))
        .text("All done.");
    let theirs = ScriptedModel::new().call("refund", json!({})).text("Refunded.");
    let ctx = tenant(&theirs).with_session(Sessions::in_memory(), "app", "ann", "s");
    let agent: Agent<Tenant> = boss().model(&ours);
    let waiting = agent.run(&ctx, "Go").await?;
    let Some(Outcome::AwaitingApproval { calls, .. }) = waiting.outcome() else { panic!() };
    assert_eq!(agent.run(&ctx, Decision::approve(calls[0].id())).await?.text(), "All done.");
    assert_eq!((ours.requests().len(), theirs.requests().len()), (3, 2));
    Ok(())
}
