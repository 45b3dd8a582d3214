//! A run without a session, saved and gone on with.

use haversack::{
    Agent, Call, Context, Decision, ErrorKind, History, SavedRun, Sessions, tool, tools,
};

use crate::fixtures::{Probe, calls, echo, offered, probe, quick, results, script};

/// Needs approval.
#[tool(approval)]
fn refund(ctx: Context<Probe>) -> &'static str {
    ctx.deps.note("refund");
    "refunded"
}

/// Steers.
#[tool]
fn steer(ctx: Context<Probe>) {
    ctx.run().set_instructions("tone", "Be brief.");
    ctx.run().add_tool(echo {});
}

#[tokio::test]
async fn a_saved_history_keeps_the_results_that_it_has() {
    let ctx = probe(&script(&[&["quick", "refund"]]));
    let call = |input: History| Call::with_context(&ctx, input).tools(tools![quick, refund]);
    let response = call(vec![haversack::Message::user("Go")].into()).await.unwrap();
    let outputs = response.execute_tools(&ctx).await;
    let paused = response.resume(&ctx, outputs).await.unwrap();
    assert_eq!(response.messages().to_json(), paused.messages().to_json());

    let saved = History::from_json(paused.messages().to_json()).unwrap();
    assert_eq!(results(&saved.repaired())[0], "done");
    let paused = call(saved).restore().await.unwrap().run_tools(&ctx).await.unwrap();
    let approval = Decision::approve(paused.pending_approvals()[0].id());
    let done = paused.resume(&ctx, approval).await.unwrap();
    assert_eq!(results(done.messages()), ["done", "refunded"]);
    assert_eq!(ctx.deps.log.get(), ["quick", "refund"]);
    assert!(!done.messages().to_json().contains("\"results\""));
}

#[tokio::test]
async fn a_saved_run_keeps_its_approvals_steering_and_agent() {
    let model = haversack::testing::ScriptedModel::new()
        .reply(calls(&["transfer_to_billing"]))
        .reply(calls(&["steer"]));
    let model = model.reply(calls(&["quick", "refund"])).text("end");
    let billing =
        Agent::new("billing").tools(tools![steer, quick, refund]).spare_tools(tools![echo]);
    let triage = Agent::new("triage").handoff(billing);
    let ctx = probe(&model);
    let paused = triage.run(&ctx, "Go").await.unwrap();
    let json = serde_json::to_string(&paused.save()).unwrap();

    let saved: SavedRun = serde_json::from_str(&json).unwrap();
    let restored = triage.run(&ctx, saved.clone()).restore().await.unwrap();
    assert_eq!(restored.transcript(), paused.transcript());
    assert_eq!(triage.run(&ctx, saved.clone()).await.unwrap().outcome(), paused.outcome());
    let approval = Decision::approve(paused.pending_approvals()[0].id());
    let done = restored.resume(&ctx, approval).await.unwrap();
    assert_eq!((done.agent(), done.steps()), (Some("billing"), 4));
    assert_eq!(ctx.deps.log.get(), ["quick", "refund"]);
    let request = model.requests().pop().unwrap();
    assert_eq!(request.system_prompt().as_deref(), Some("Be brief."));
    assert!(offered(&request).contains(&"echo"));

    let stored = ctx.with_session(Sessions::in_memory(), "app", "ann", "s");
    assert_eq!(triage.run(&stored, saved).await.unwrap_err().kind(), ErrorKind::InvalidInput);
    let newer = json.replacen("\"version\":2", "\"version\":3", 1);
    assert!(serde_json::from_str::<SavedRun>(&newer).unwrap_err().to_string().contains("upgrade"));
}
