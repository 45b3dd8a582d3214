//! A counterpart of each example on DeepAgents' page about context variables.

use futures_util::future::try_join_all;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Pipeline, Shared, Text, agent, tool};
use serde_json::json;

use crate::fixtures::{calls, results, script, system_prompts, texts};

#[derive(Default)]
struct Session {
    user: &'static str,
    is_admin: bool,
    tone: Shared<&'static str>,
    findings: Shared<Vec<String>>,
}

fn session(model: &ScriptedModel) -> Context<Session> {
    let session = Session { user: "user-123", tone: "casual".into(), ..Session::default() };
    Context::new(session).with_model(model)
}

/// Reads a record, for administrators.
#[tool]
fn sensitive(ctx: Context<Session>, id: &str) -> Result<String, &'static str> {
    if !ctx.deps.is_admin {
        return Err("Access denied: admin required");
    }
    Ok(format!("record {id} for {}", ctx.deps.user))
}

/// Keeps a finding.
#[tool]
fn collect(ctx: Context<Session>, finding: String) {
    ctx.deps.findings.update(|all| all.push(finding));
}

/// Changes the tone.
#[tool]
fn be_formal(ctx: Context<Session>) {
    ctx.deps.tone.set("formal");
}

#[agent(tools = [sensitive, collect, be_formal])]
fn assistant(ctx: Context<Session>) -> String {
    format!("Serve {} in a {} tone.", ctx.deps.user, ctx.deps.tone.get())
}

#[tokio::test]
async fn the_prompt_reflects_a_change_of_the_context_at_once() {
    let model = script(&[&["be_formal"]]);
    assistant().run(&session(&model), "Hello").await.unwrap();
    let sent = ["casual", "formal"].map(|tone| format!("Serve user-123 in a {tone} tone."));
    assert_eq!(system_prompts(&model), sent);
}

#[tokio::test]
async fn a_tool_checks_the_access_level() {
    for (is_admin, told) in [(false, "Access denied: admin required"), (true, "record 7 for u")] {
        let model = ScriptedModel::new().call("sensitive", json!({"id": "7"})).text("end");
        let ctx = Context::new(Session { user: "u", is_admin, ..Session::default() });
        let run = assistant().run(&ctx, "Read 7").model(&model).await.unwrap();
        assert_eq!(results(run.messages()), [told]);
    }
}

fn collecting() -> ScriptedModel {
    let finding = |text| json!({"finding": text});
    ScriptedModel::new().call("collect", finding("one")).call("collect", finding("two"))
}

#[tokio::test]
async fn the_final_context_is_read_after_a_run_streamed_or_not() {
    let run = assistant().run(&session(&collecting().text("end")), "Go").await.unwrap();
    assert_eq!(run.context().deps.findings.get(), ["one", "two"]);

    let stream = assistant().run(&session(&collecting().text("end")), "Go").stream().await.unwrap();
    assert_eq!(stream.finish().await.unwrap().context().deps.findings.get(), ["one", "two"]);
}

/// Says who has been active.
#[tool]
fn track(ctx: Context) -> (Option<String>, Vec<String>) {
    (ctx.run().agent(), ctx.run().visited_agents())
}

#[agent(tools = [collect], handoffs = [coordinator])]
fn researcher(ctx: Context<Session>) -> String {
    format!("Research for {}.", ctx.deps.user)
}

#[agent(tools = [track])]
fn writer(ctx: Context<Session>) -> String {
    format!("Write from: {}", ctx.deps.findings.get().join(", "))
}

#[agent(handoffs = [researcher, writer])]
fn coordinator(ctx: Context<Session>) -> String {
    format!("Coordinate for {}.", ctx.deps.user)
}

#[tokio::test]
async fn one_context_flows_across_handoffs_which_can_be_tracked() {
    let model = ScriptedModel::new()
        .reply(calls(&["transfer_to_researcher"]))
        .reply(calls(&["transfer_to_coordinator"]).call("collect", json!({"finding": "one"})))
        .reply(calls(&["transfer_to_writer"]))
        .reply(calls(&["track"]))
        .text("end");
    let run = coordinator().run(&session(&model), "Research trends").await.unwrap();

    let coordinate = "Coordinate for user-123.";
    let sent = [coordinate, "Research for user-123.", coordinate, "Write from: one"];
    assert_eq!(system_prompts(&model)[..4], sent);
    let tracked = json!(["writer", ["coordinator", "researcher", "coordinator", "writer"]]);
    assert_eq!(results(run.messages()).last(), Some(&tracked.to_string()));
}

#[tokio::test]
async fn a_session_and_a_configuration_reach_the_prompt() {
    struct Config {
        session: &'static str,
        max_results: u8,
        verbose: bool,
    }
    let configured = Agent::<Config>::new("configured").instructions_fn(|ctx| async move {
        let config = &ctx.deps;
        let so_far = ctx.run().messages().len();
        let detail = if config.verbose { " Explain." } else { "" };
        Ok(format!("{}, {so_far} so far: up to {}.{detail}", config.session, config.max_results))
    });
    let model = script(&[]);
    let ctx = Context::new(Config { session: "session-456", max_results: 3, verbose: true });
    configured.run(&ctx.with_model(&model), "Go").await.unwrap();
    assert_eq!(system_prompts(&model), ["session-456, 1 so far: up to 3. Explain."]);
}

#[tokio::test]
async fn stages_enrich_the_context_from_plan_to_report() {
    struct Query(&'static str);
    struct Planned(Vec<String>);
    struct Searched(Vec<String>);
    struct Reported {
        found: Vec<String>,
        report: String,
    }
    let plan =
        Agent::<Query>::new("planner").format().stage(|ctx| ctx.deps.0, |_, plan| Planned(plan));
    let search = Pipeline::from_fn(|ctx: Context<Planned>| async move {
        let searcher = Agent::new("searcher");
        let runs = ctx.deps.0.iter().map(|query| searcher.run(&ctx, query).into_future());
        Ok(Searched(try_join_all(runs).await?.iter().map(|run| run.text().into()).collect()))
    });
    let write = Agent::<Searched>::new("writer").stage(
        |ctx| ctx.deps.0.join(" and "),
        |ctx, Text(report)| Reported { found: ctx.deps.0.clone(), report },
    );
    let about = |request: &haversack::Request| format!("<{}>", texts(&request.history)[0]);
    let model = ScriptedModel::from_fn(move |request| ScriptedReply::new().text(about(request)))
        .text(r#"{"value": ["sales", "debt"]}"#);

    let ctx = Context::new(Query("Is it sound?")).with_model(model);
    let done = plan.then(search).then(write).run(&ctx).await.unwrap();

    assert_eq!(done.deps.found, ["<sales>", "<debt>"]);
    assert_eq!(done.deps.report, "<<sales> and <debt>>");
}
