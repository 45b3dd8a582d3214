//! Stopping, aborting, answering, escalating and cancelling.

use std::sync::atomic::Ordering::SeqCst;

use haversack::testing::ScriptedModel;
use haversack::{
    Agent, Call, CancelToken, Context, ContextResponse, ErrorKind, Event, Input, Model, Outcome,
    Protocol, RunStatus, ToolError, ToolStatus, Toolkit, tool, tools,
};
use haversack_testkit::replies::Wire;
use haversack_testkit::server::{Answer, Server};

use crate::fixtures::{
    CUT_SHORT, Probe, endless, events, gated, gated_sync, probe, quick, results, script,
};

/// Stops the run while `gated` is still running.
#[tool]
async fn stop(ctx: Context<Probe>) -> &'static str {
    ctx.deps.wait_for("gated").await;
    ctx.run().stop();
    assert_eq!(ctx.run().status(), RunStatus::Stopping);
    ctx.deps.open();
    "stopping"
}

/// Aborts the run once its siblings are under way.
#[tool]
async fn abort(ctx: Context<Probe>) -> &'static str {
    ctx.deps.wait_for("gated_sync").await;
    ctx.run().abort();
    "aborting"
}

/// Answers for the model.
#[tool]
fn answer(ctx: Context, #[default(true)] works: bool) -> Result<u32, ToolError> {
    ctx.run().answer_with_result();
    if works { Ok(42) } else { Err("No answer.".into()) }
}

/// Asks for a person.
#[tool]
fn escalate(ctx: Context) {
    ctx.run().escalate("The customer is upset.");
}

/// Asks for an agent.
#[tool]
fn human_support(ctx: Context) -> &'static str {
    ctx.run().transfer_to("human_support");
    "Transferring to support."
}

fn all() -> Toolkit<Probe> {
    tools![quick, gated, gated_sync, endless, stop, abort, answer, escalate, human_support]
}

/// Runs one reply's calls by hand and as an agent, and checks that each then ends without another
/// request and can go on later.
async fn ended_by(calls: &[&str]) -> [(ContextResponse<Probe>, Context<Probe>); 2] {
    let by_hand = script(&[calls]);
    let by_agent = script(&[calls]);
    let ctx = probe(&by_hand);
    let mut response = Call::with_context(&ctx, "Go").tools(all()).await.unwrap();
    while !response.tool_calls().is_empty() {
        let outputs = response.execute_tools(&ctx).await;
        response = response.resume(&ctx, outputs).await.unwrap();
    }
    let agents = probe(&by_agent);
    let run = Agent::new("worker").tools(all()).run(&agents, "Go").await.unwrap();

    let ended = [(response, ctx), (run, agents)];
    for ((response, ctx), model) in ended.iter().zip([by_hand, by_agent]) {
        ctx.deps.open();
        assert_eq!(model.requests().len(), 1);
        response.messages().validate().unwrap();
        assert_eq!(response.resume(ctx, "Carry on.").await.unwrap().text(), "end");
    }
    ended
}

#[tokio::test]
async fn stop_lets_running_tools_finish() {
    for (response, _) in ended_by(&["stop", "gated"]).await {
        assert_eq!(response.outcome(), Some(&Outcome::Stopped));
        assert_eq!(results(response.messages()), ["stopping", "through"]);
        assert_eq!(response.parse().unwrap_err().kind(), ErrorKind::NoAnswer);
    }
}

#[tokio::test]
async fn abort_ends_at_once_and_gives_every_call_a_result() {
    for (response, ctx) in ended_by(&["quick", "endless", "gated_sync", "abort"]).await {
        assert_eq!(response.outcome(), Some(&Outcome::Aborted));
        let told = results(response.messages());
        assert_eq!([&told[0], &told[1], &told[3]], ["done", CUT_SHORT, "aborting"]);
        assert!(told[2].contains("outcome is unknown"), "{told:?}");
        assert_eq!(ctx.deps.guards_dropped.load(SeqCst), 1);
    }
}

#[tokio::test]
async fn a_tool_can_give_the_answer() {
    for (response, _) in ended_by(&["quick", "answer"]).await {
        assert!(matches!(response.outcome(), Some(Outcome::Answered { .. })));
        assert_eq!(response.text(), "42");
    }
    let ctx = probe(&script(&[&["answer"]]));
    let typed = Agent::new("counter").tools(all()).format::<u32>().run(&ctx, "Count").await;
    assert_eq!(typed.unwrap().parse().unwrap(), 42);
}

#[tokio::test]
async fn a_failed_tool_is_no_answer() {
    let model =
        ScriptedModel::new().call("answer", serde_json::json!({"works": false})).text("end");
    let run = Agent::new("worker").tools(all()).run(&probe(&model), "Go").await.unwrap();
    assert_eq!((run.text(), run.outcome()), ("end", Some(&Outcome::Finished)));
}

#[tokio::test]
async fn an_escalation_is_a_typed_outcome() {
    for (response, _) in ended_by(&["escalate", "quick"]).await {
        let Some(Outcome::Escalated { reason, .. }) = response.outcome() else { panic!() };
        assert_eq!(reason, "The customer is upset.");
        assert_eq!(response.pretty().lines().last(), Some("[escalated: The customer is upset.]"));
    }
}

/// The counterpart of ADK's `transferToAgent`.
#[tokio::test]
async fn a_tool_transfers_by_name() {
    let ctx = probe(&script(&[&["human_support"]]));
    let triage = Agent::new("triage").tools(all()).handoff(Agent::new("human_support"));
    assert_eq!(triage.run(&ctx, "Help").await.unwrap().agent(), Some("human_support"));

    let ctx = probe(&script(&[&["human_support"]]));
    let plain = Call::with_context(&ctx, "Help").tools(all()).run_tools().await.unwrap();
    assert!(
        matches!(plain.outcome(), Some(Outcome::Transferred { agent, .. }) if agent == "human_support")
    );

    let ctx = probe(&script(&[&["human_support"]]));
    let error = Agent::new("alone").tools(all()).run(&ctx, "Help").await.unwrap_err();
    assert!(error.to_string().contains("no agent called `human_support`"), "{error}");
    error.history().unwrap().validate().unwrap();
}

#[tokio::test]
async fn a_cancelled_run_keeps_its_history_and_goes_on() {
    let ctx = probe(&script(&[&["quick", "endless"]]));
    let token = CancelToken::new();
    let run = Agent::new("worker").tools(all()).run(&ctx, "Go").cancel_on(&token);
    let (run, ()) = tokio::join!(run.into_future(), async {
        ctx.deps.wait_for("endless").await;
        token.cancel();
    });

    let run = run.unwrap();
    assert_eq!(run.outcome(), Some(&Outcome::Cancelled));
    assert_eq!(results(run.messages()), ["done", CUT_SHORT]);
    assert_eq!(run.resume(&ctx, "carry on").await.unwrap().text(), "end");
    assert_eq!(ctx.deps.log.get(), ["quick", "endless"]);
}

#[tokio::test]
async fn cancelling_ends_the_hand_written_loop() {
    let ctx = probe(&script(&[&["endless"]]));
    let token = CancelToken::new();
    let response = Call::with_context(&ctx, "Go").tools(all()).cancel_on(&token).await.unwrap();
    let (outputs, ()) = tokio::join!(response.execute_tools(&ctx), async { token.cancel() });
    assert_eq!(outputs[0].status(), ToolStatus::Cancelled);
    let response = response.resume(&ctx, outputs).await.unwrap();
    assert_eq!((response.tool_calls().len(), response.outcome()), (0, Some(&Outcome::Cancelled)));
}

#[tokio::test]
async fn cancelling_interrupts_a_request() {
    let wire = Wire { protocol: Protocol::OpenAiChat, stream: false };
    let token = CancelToken::new();
    let cancel = token.clone();
    let server = Server::with(move |_, index| {
        cancel.cancel();
        if index == 0 { Answer::silence() } else { wire.text("Here.") }
    });
    let model = Model::new(wire.model_id()).base_url(server.url()).api_key("test");

    let response = model.call("Hello?").cancel_on(&token).await.unwrap();

    assert_eq!((response.outcome(), response.messages().len()), (Some(&Outcome::Cancelled), 1));
    assert_eq!(response.resume(Input::none()).await.unwrap().text(), "Here.");
}

#[tokio::test]
async fn a_cancelled_stream_ends_with_its_outcome() {
    let ctx = probe(&script(&[&["endless"]]));
    let token = CancelToken::new();
    let run = Agent::new("worker").tools(all()).run(&ctx, "Go").cancel_on(&token);
    let mut stream = run.stream().await.unwrap();
    while !matches!(stream.next_event().await, Some(Ok(Event::ToolStart { .. }))) {}
    token.cancel();
    assert_eq!(crate::fixtures::kinds(&events(&mut stream).await), ["tool_end", "outcome"]);
}

/// Counts for ever.
#[tool]
async fn tick(ctx: Context<Probe>) {
    loop {
        tokio::time::sleep(std::time::Duration::from_millis(10)).await;
        ctx.deps.note("tick");
    }
}

#[tokio::test]
async fn no_tool_outlives_a_dropped_run() {
    let ctx = probe(&script(&[&["tick", "endless"]]));
    let run = Agent::new("worker").tools(tools![tick, endless]).run(&ctx, "Go");
    tokio::select! {
        _ = run.into_future() => panic!("its tools never return"),
        () = ctx.deps.wait_for("tick") => {}
    }
    let ticks = ctx.deps.count("tick");
    tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    assert_eq!((ctx.deps.count("tick"), ctx.deps.guards_dropped.load(SeqCst)), (ticks, 1));
}
