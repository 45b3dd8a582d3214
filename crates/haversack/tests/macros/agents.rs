//! The options of `#[agent]`.

use haversack::hook::{self, UserMessage};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Agent, Context, ErrorKind, Format, Handoff, Model, Outcome, Params, Providers, Sessions,
    Shared, ToolError, agent, call, prompt, tool,
};
use serde_json::json;

use crate::support::{offered, saying};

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
#[agent("openai/gpt-5", handoffs = [researcher], temperature = 1)]
fn writer(ctx: Context<Project>) -> String {
    format!("Write from: {}", ctx.deps.findings.get().join(", "))
}

/// A context in which `openai/…` is the script.
fn project(script: &ScriptedModel) -> Context<Project> {
    Context::new(Project { user: "u1".into(), findings: Shared::default() })
        .with_providers(Providers::new().with("openai", script.clone()))
}

fn noting_forever() -> ScriptedModel {
    ScriptedModel::from_fn(|_| {
        ScriptedReply::new().call("note", json!({"finding": "x"})).usage(6, 4)
    })
}

#[tokio::test]
async fn each_agent_of_a_cycle_brings_what_its_attribute_says() {
    let script = ScriptedModel::new()
        .call("note", json!({"finding": "tides"}))
        .call("transfer_to_writer", json!({}))
        .text("The report.");
    let run = researcher().run(&project(&script), "Tidal power in 2026").await.unwrap();
    assert_eq!((run.text(), run.agent()), ("The report.", Some("writer")));

    let [first, _, last] = &script.requests()[..] else { panic!("{script:?}") };
    assert_eq!((&*first.model, &first.params), ("gpt-5-mini", &Params::new()));
    assert_eq!(first.system_prompt().unwrap(), "You research for u1.");
    assert_eq!(offered(first), ["note", "transfer_to_writer"]);
    assert!(first.tools[1].description().ends_with("Writes the report."));
    assert_eq!((&*last.model, &last.params), ("gpt-5", &Params::new().temperature(1.0)));
    assert!(last.system_prompt().unwrap().starts_with("Write from: tides"));
    assert_eq!(offered(last), ["transfer_to_researcher"]);
}

#[tokio::test]
async fn the_body_runs_before_each_step_up_to_the_limit() {
    #[agent("openai/gpt-5-mini", tools = [note], max_steps = 3)]
    async fn counter(ctx: &Context<Project>) -> haversack::Result<String> {
        let notes: Option<u32> = ctx.state().get("user:notes").await?;
        Ok(notes.unwrap_or(0).to_string())
    }
    let script = noting_forever();
    let run = counter().run(&project(&script), "Go").await.unwrap();
    assert!(matches!(run.outcome(), Some(Outcome::StepLimit)), "{:?}", run.outcome());
    let first = |request: &haversack::Request| request.system_prompt()?.chars().next();
    assert_eq!(script.requests().iter().filter_map(first).collect::<String>(), "012");
}

#[tokio::test]
async fn a_token_limit_ends_the_run() {
    #[agent("openai/gpt-5-mini", tools = [note], max_total_tokens = 15)]
    fn thrifty(ctx: Context<Project>) -> &'static str {
        "Take notes."
    }
    let run = thrifty().run(&project(&noting_forever()), "Go").await.unwrap();
    assert!(matches!(run.outcome(), Some(Outcome::TokenLimit)), "{:?}", run.outcome());
    assert_eq!(run.steps(), 2);
}

#[tokio::test]
async fn a_call_and_a_prompt_take_limits_too() {
    #[call("openai/gpt-5-mini", tools = [note], max_steps = steps)]
    fn brief(ctx: Context<Project>, steps: u32) -> &'static str {
        "Take notes."
    }
    #[prompt(tools = [note], max_total_tokens = 15)]
    fn thrifty(ctx: Context<Project>) -> &'static str {
        "Take notes."
    }
    let ctx = project(&noting_forever());
    let run = brief(&ctx, 3).run_tools().await.unwrap();
    assert!(matches!((run.outcome(), run.steps()), (Some(Outcome::StepLimit), 3)), "{run:?}");
    let run = thrifty(&ctx).call("openai/gpt-5-mini").run_tools().await.unwrap();
    assert!(matches!((run.outcome(), run.steps()), (Some(Outcome::TokenLimit), 2)), "{run:?}");
}

#[tokio::test]
async fn max_concurrent_tools_makes_calls_take_turns() {
    #[tool]
    async fn slow(ctx: Context<Project>) {
        ctx.deps.findings.update(|all| all.push("(".into()));
        tokio::task::yield_now().await;
        ctx.deps.findings.update(|all| all.push(")".into()));
    }
    #[agent("openai/gpt-5-mini", tools = [slow], max_concurrent_tools = 1)]
    fn patient(ctx: Context<Project>) -> &'static str {
        "Wait."
    }
    let twice = ScriptedReply::new().call("slow", json!({})).call("slow", json!({}));
    let ctx = project(&ScriptedModel::new().reply(twice).text("Done."));
    patient().run(&ctx, "Go").await.unwrap();
    assert_eq!(ctx.deps.findings.get().concat(), "()()");
}

#[tokio::test]
async fn a_stored_session_finds_a_spare_model_again() {
    #[tool]
    fn upgrade(ctx: Context<Model>) {
        ctx.run().set_model(&*ctx.deps);
    }
    #[call(small, tools = [upgrade], spare_models = [&*ctx.deps])]
    fn ask(ctx: Context<Model>, small: &ScriptedModel) -> &'static str {
        "Hello"
    }
    let small = ScriptedModel::new().call("upgrade", json!({}));
    let large = Model::from_provider(saying("Large."), "large");
    let ctx = Context::new(large).with_session(Sessions::in_memory(), "app", "ann", "s");
    for _ in 0..2 {
        assert_eq!(ask(&ctx, &small).run_tools().await.unwrap().text(), "Large.");
    }
}

#[tokio::test]
async fn instructions_that_fail_send_nothing() {
    #[agent("openai/gpt-5-mini")]
    fn broken() -> Result<String, &'static str> {
        Err("no template")
    }
    let script = saying("Hi");
    let error = broken().run(&project(&script), "Go").await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Prompt);
    assert!(error.message().contains("no template"), "{error}");
    assert!(script.requests().is_empty());
}

/// Overruled.
#[agent(name = "front-desk", description = "Takes anything.")]
fn anyone() -> &'static str {
    "Help."
}

#[tokio::test]
async fn an_agent_without_a_context_fits_any_deps_and_a_call_hands_over_too() {
    #[call("openai/gpt-5-mini", handoffs = [Handoff::to(anyone).without_tool_traffic()])]
    fn triage(ctx: Context<Project>) -> &'static str {
        "Hello"
    }
    let script = ScriptedModel::new().call("transfer_to_front_desk", json!({})).text("Yes?");
    let run = triage(&project(&script)).run_tools().await.unwrap();
    assert_eq!((run.text(), run.agent()), ("Yes?", Some("front-desk")));
    let requests = script.requests();
    assert!(requests[0].tools[0].description().ends_with("Takes anything."));
    assert_eq!(requests[1].history.tool_calls().count(), 0);

    let other = Context::new(7_u8).with_model(saying("Hi"));
    assert_eq!(anyone().run(&other, "Hello").await.unwrap().text(), "Hi");
}

#[tokio::test]
async fn format_hooks_and_spare_tools_are_options() {
    fn sign(ctx: &Context<Project>, message: &mut UserMessage) -> hook::HookResult {
        message.set_text(format!("From {}", ctx.deps.user));
        Ok(())
    }
    #[agent("openai/gpt-5-mini", format = Vec<u8>, hooks = [hook::on(sign)], spare_tools = [note])]
    fn lister(ctx: Context<Project>) -> &'static str {
        "List numbers."
    }
    #[agent("openai/gpt-5-mini", format = u8, format_with = Format::parser("Digits.", str::parse))]
    fn counter(ctx: Context<Project>) -> &'static str {
        "Count."
    }
    let script = ScriptedModel::new().text(r#"{"value": [1, 2]}"#).text("3");
    let ctx = project(&script);
    let lister: Agent<Project, Vec<u8>> = lister();
    assert_eq!(lister.run(&ctx, "Go").await.unwrap().parse().unwrap(), [1, 2]);
    assert_eq!(script.requests()[0].history.last().unwrap().text(), "From u1");
    assert!(script.requests()[0].tools.is_empty());
    assert_eq!(counter().run(&ctx, "Go").await.unwrap().parse().unwrap(), 3);
}
