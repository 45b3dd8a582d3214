//! Runs that are nested in tools.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, CancelToken, Context, Decision, Error, ErrorKind, Event, Input, Outcome};
use haversack::{Pipeline, Result, Sessions, ToolError, tool, tools};
use haversack_testkit::backend::Backend;
use serde_json::json;

use crate::obedient;
use crate::shop::{Desk, Shop, ShopCall, Way, approval, count, toolkit};

haversack_testkit::test_on!([memory, sqlite, postgres]: [
    events_of_a_child_come_with_their_path,
    a_pipeline_goes_on_from_the_stage_that_failed,
] each_way: [
    a_call_waits_at_any_depth_and_is_decided_once,
    two_children_wait_side_by_side,
    a_crash_repeats_no_finished_call_of_a_child,
    an_idempotent_tool_finds_its_children_again,
    a_child_that_a_tool_has_ended_is_not_started_again,
    a_tool_with_code_of_its_own_is_not_run_again,
    edited_arguments_reach_a_child_and_are_checked,
]);

/// The obedient model's order that has `agent` carry out `orders`.
fn delegate(agent: &str, orders: &str) -> String {
    let escaped = json!(orders).to_string().replace(' ', "\\u0020");
    format!("{agent} task={escaped}")
}

fn helper() -> Agent<Desk> {
    Agent::new("helper").description("Helps.").tools(toolkit())
}

fn staffed(call: ShopCall) -> ShopCall {
    let manager = helper().tools(tools![helper().into_tool()]);
    let manager = manager.into_tool().map_definition(|it| it.with_name("manager"));
    call.tools(tools![..manager, helper().into_tool(), careful, careless, thorough])
}

/// Has two helpers work, and may be run again.
#[tool(idempotent)]
async fn careful(ctx: Context<Desk>) -> Result<String> {
    let ask = |orders| helper().run(&ctx, orders).into_future();
    let (first, second) = tokio::try_join!(ask("refund amount=1"), ask("log; ship"))?;
    Ok(format!("{} and {}", first.text(), second.text()))
}

/// Has a helper work.
#[tool]
async fn careless(ctx: Context<Desk>, orders: String) -> Result<String, ToolError> {
    Ok(helper().run(&ctx, orders).await?.outcome().unwrap().to_string())
}

async fn a_call_waits_at_any_depth_and_is_decided_once(shop: &Shop<'_>) -> Result<()> {
    let orders =
        delegate("manager", &format!("ship; {}", delegate("helper", "log; refund amount=5")));
    let paused = shop.run_with(orders, staffed).await?;
    assert_eq!(paused.pending_approvals()[0].name(), "refund");
    assert_eq!(shop.run_with(Input::none(), staffed).await?.outcome(), paused.outcome());
    assert_eq!(paused.total_usage().total_tokens(), 5 * 11);

    let done = shop.run_with(approval(&paused), staffed).await?;
    assert_eq!(done.text(), "refunded 5 to ann");
    assert_eq!(done.total_usage().total_tokens(), 8 * 11);
    assert_eq!(shop.model.requests().len(), 8);
    let again = shop.run_with(approval(&paused), staffed).await.unwrap_err();
    assert_eq!(again.kind(), ErrorKind::NotFound);
    assert_eq!(shop.desk.done(), ["shipped", "logged", "refunded 5 to ann"]);
    Ok(())
}

async fn two_children_wait_side_by_side(shop: &Shop<'_>) -> Result<()> {
    let orders = [1, 2].map(|amount| delegate("helper", &format!("refund amount={amount}")));
    let paused = shop.run_with(orders.join(", "), staffed).await?;
    let [one, two] = paused.pending_approvals() else { panic!("{paused:?}") };
    let half = shop.run_with(Decision::deny(two.id(), "No."), staffed).await?;
    assert_eq!(half.pending_approvals(), std::slice::from_ref(one));
    let ctx = half.context();
    let done = shop.way.finish(&ctx, half.resume(&ctx, approval(&half))).await?;
    assert_eq!(done.text(), "refunded 1 to ann | The call was denied and did not run. No.");
    Ok(())
}

async fn a_crash_repeats_no_finished_call_of_a_child(shop: &Shop<'_>) -> Result<()> {
    tokio::select! {
        ended = shop.run_with(delegate("helper", "log; count key=n; poll"), staffed) => panic!("{ended:?}"),
        () = shop.desk.arrival() => {}
    }
    shop.desk.open_door();
    assert_eq!(shop.run_with(Input::none(), staffed).await?.text(), "polled");
    assert_eq!(shop.desk.done(), ["logged", "polled", "polled"]);
    assert_eq!(shop.context().await.state().get("n").await?, Some(1));
    Ok(())
}

async fn an_idempotent_tool_finds_its_children_again(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run_with("careful", staffed).await?;
    assert_eq!(shop.desk.done(), ["logged", "shipped"], "the other child got to finish");
    let done = shop.run_with(approval(&paused), staffed).await?;
    assert_eq!(done.text(), "refunded 1 to ann and shipped");
    assert_eq!((shop.desk.done().len(), shop.model.requests().len()), (3, 7));
    Ok(())
}

async fn a_tool_with_code_of_its_own_is_not_run_again(shop: &Shop<'_>) -> Result<()> {
    let orders = |orders: &str| delegate("careless", orders).replace("task=", "orders=");
    let run = shop.run_with(orders("refund amount=1"), staffed).await?;
    assert_eq!(run.text(), "awaiting approval of refund");
    tokio::select! {
        ended = shop.run_with(orders("log; poll"), staffed) => panic!("{ended:?}"),
        () = shop.desk.arrival() => {}
    }
    assert!(shop.run_with(Input::none(), staffed).await?.text().contains("outcome is unknown"));
    assert_eq!(shop.desk.done(), ["logged", "polled"]);
    Ok(())
}

async fn edited_arguments_reach_a_child_and_are_checked(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run_with(delegate("helper", "refund amount=900"), staffed).await?;
    let edit = |amount| {
        Decision::approve_with(paused.pending_approvals()[0].id(), json!({ "amount": amount }))
    };
    let error = shop.run_with(edit(-1), staffed).await.unwrap_err();
    assert!(
        error.kind() == ErrorKind::InvalidInput && error.message().contains("amount"),
        "{error}"
    );
    assert!(shop.run_with(edit(9), staffed).await?.text().ends_with("refunded 9 to ann"));
    Ok(())
}

async fn events_of_a_child_come_with_their_path(backend: &Backend) -> Result<()> {
    let shop = Shop::new(backend, Way::Agent);
    let orders = delegate("manager", &delegate("helper", "log"));
    let mut stream = staffed(shop.call(&shop.context().await, orders)).stream().await?;
    let mut own_text = String::new();
    let mut results = Vec::new();
    let result_of = |event: &Event| match event {
        Event::Child { path, event, .. } if matches!(**event, Event::ToolEnd { .. }) => {
            Some((path.clone(), json!(event)["name"].clone()))
        }
        _ => None,
    };
    while let Some(event) = stream.next_event().await.transpose()? {
        results.extend(result_of(&event));
        if let Event::Text { text, .. } = event {
            own_text += &text;
        }
    }
    let run = stream.finish().await?;
    let outermost = run.messages().tool_calls().next().unwrap().id();
    let told: Vec<_> = results
        .iter()
        .map(|(path, name)| (&*path[0], path.len(), name.as_str().unwrap()))
        .collect();
    assert_eq!(
        (&*own_text, told),
        ("logged", vec![(outermost, 2, "log"), (outermost, 1, "helper")])
    );
    let stored = backend.open().await.transcript(&shop.id("ann", "s")).await?.events;
    assert_eq!(stored.iter().filter_map(result_of).collect::<Vec<_>>(), results);
    Ok(())
}

fn boss(helper: Agent) -> Agent {
    Agent::new("boss").tools(tools![helper.description("Helps.").into_tool()])
}

fn counting(steps: usize) -> String {
    delegate("helper", &vec!["count key=n"; steps].join("; "))
}

#[tokio::test]
async fn each_child_has_the_default_steps_and_a_limit_that_is_set_holds_for_the_tree() -> Result<()>
{
    let boss = boss(Agent::new("helper").tools(tools![count]));
    let run = async |boss: Agent, orders: String| {
        let model = obedient::model();
        let run = boss.run(&Context::new(()).with_model(&model), orders).await.unwrap();
        (run.outcome().cloned().unwrap(), run.text().to_owned(), model.requests().len())
    };
    assert_eq!(run(boss.clone(), counting(24)).await, (Outcome::Finished, "24".into(), 27));
    let (outcome, text, _) = run(boss.clone(), counting(25)).await;
    assert!(outcome == Outcome::Finished && text.contains("step limit"), "{text}");
    let side_by_side = [counting(9), counting(8), counting(7)].join(", ");
    assert_eq!(run(boss.max_steps(11), side_by_side).await, (Outcome::StepLimit, "".into(), 11));
    Ok(())
}

/// Asks a model, with no step to spare.
#[tool]
async fn starved(ctx: Context) -> String {
    let call = ctx.run().model().unwrap().context_call(&ctx, "Hello");
    format!("{:?}", call.max_steps(0).await.map(|it| it.text().to_owned()).map_err(|it| it.kind()))
}

#[tokio::test]
async fn a_nested_call_that_a_limit_stops_is_an_error() -> Result<()> {
    let ctx = Context::new(()).with_model(obedient::model());
    assert_eq!(
        Agent::new("a").tools(tools![starved]).run(&ctx, "starved").await?.text(),
        "Err(NoAnswer)"
    );
    Ok(())
}

/// Cancels the run, and never returns.
#[tool]
async fn cancel(ctx: Context<CancelToken>) {
    ctx.deps.cancel();
    std::future::pending().await
}

#[tokio::test]
async fn a_childs_usage_counts_if_it_fails_or_is_cancelled() -> Result<()> {
    let failure = ScriptedReply::new().usage(100, 0).error(Error::new(ErrorKind::Auth, "no"));
    let cancelling = ScriptedReply::new().usage(100, 0).call("cancel", json!({}));
    for reply in [failure, cancelling] {
        let helper = Agent::<CancelToken>::new("helper").model(ScriptedModel::new().reply(reply));
        let model = ScriptedModel::new().call("helper", json!({"task": "Go."})).text("Done.");
        let boss =
            Agent::new("boss").model(model).tools(tools![helper.tools(tools![cancel]).into_tool()]);
        let ctx =
            Context::new(CancelToken::new()).with_session(Sessions::in_memory(), "app", "ann", "s");
        let run = boss.run(&ctx, "Go").cancel_on(&ctx.deps).await?;
        let restored = boss.run(&ctx, Input::none()).restore().await?;
        assert_eq!([run.total_usage().input_tokens, restored.total_usage().input_tokens], [100; 2]);
    }
    Ok(())
}

async fn a_pipeline_goes_on_from_the_stage_that_failed(backend: &Backend) -> Result<()> {
    let double = Pipeline::from_fn(async |ctx: Context<u32>| {
        ctx.state().update("runs", |runs: Option<u32>| runs.unwrap_or(0) + 1).await?;
        Ok(*ctx.deps * 2)
    });
    let show = Pipeline::from_fn(async |ctx: Context<u32>| {
        let is_up = ctx.state().get::<bool>("is_up").await?;
        is_up.map(|_| ctx.deps.to_string()).ok_or_else(|| Error::new(ErrorKind::Server, "down"))
    });
    let pipeline = double.saved("double").then(show);
    let open = async |n: u32| Context::new(n).with_session(backend.open().await, "app", "ann", "s");
    let runs = async || open(0).await.state().get::<u32>("runs").await.unwrap();

    for n in [1, 2, 2] {
        pipeline.run(&open(n).await).await.unwrap_err();
    }
    open(0).await.state().set("is_up", true).await?;
    assert_eq!((&**pipeline.run(&open(2).await).await?.deps, runs().await), ("4", Some(2)));
    pipeline.run(&open(2).await).await?;
    assert_eq!((runs().await, open(0).await.state().entries().await?.len()), (Some(3), 2));
    Ok(())
}

/// Gives the answer.
#[tool]
fn decree(ctx: Context) -> &'static str {
    ctx.run().answer_with_result();
    "decreed"
}

/// Has one helper answer by a tool, and then another wait.
#[tool(idempotent)]
async fn thorough(ctx: Context<Desk>) -> Result<String> {
    let first = helper().tools(tools![decree]).run(&ctx, "decree; log").await?;
    helper().run(&ctx, "refund amount=1").await?;
    Ok(first.text().into())
}

async fn a_child_that_a_tool_has_ended_is_not_started_again(shop: &Shop<'_>) -> Result<()> {
    let paused = shop.run_with("thorough", staffed).await?;
    assert_eq!(shop.run_with(approval(&paused), staffed).await?.text(), "decreed");
    assert_eq!(shop.desk.done(), ["refunded 1 to ann"]);
    Ok(())
}

#[tokio::test]
async fn a_limit_holds_over_calls_that_are_run_one_by_one() -> Result<()> {
    let model = obedient::model();
    let helper = Agent::new("helper").tools(tools![count]);
    let ctx = Context::new(()).with_model(&model);
    let call = haversack::Call::with_context(&ctx, [counting(3), counting(4)].join(", "));
    let response = call.tools(tools![helper.into_tool()]).max_steps(6).await?;
    for call in response.tool_calls() {
        response.execute_tool(&ctx, call).await?;
    }
    assert_eq!(model.requests().len(), 6);
    Ok(())
}

#[tokio::test]
async fn an_agent_that_was_started_in_format_1_does_not_start_again() -> Result<()> {
    let call = haversack::ToolCall::new("c", "helper", r#"{"task":"count key=n"}"#);
    let messages = [haversack::Message::user("helper"), haversack::Message::assistant(call)];
    let entries = [
        json!({"step": {"messages": messages, "usage": {}, "steps": 1}}),
        json!({"started": {"call_id": "c"}}),
    ];
    let mut commit = haversack::store::Commit::new(0, "release");
    commit.entries = entries.map(|entry| json!({"version": 1, "entry": entry}).to_string()).into();
    let sessions = Sessions::in_memory();
    let ctx =
        Context::new(()).with_model(obedient::model()).with_session(&sessions, "app", "ann", "s");
    sessions.store().commit(ctx.session(), commit).await?;

    let run = boss(Agent::new("helper").tools(tools![count])).run(&ctx, Input::none()).await?;
    assert!(run.text().contains("outcome is unknown"), "{run:?}");
    Ok(())
}
