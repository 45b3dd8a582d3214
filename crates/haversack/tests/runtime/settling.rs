//! What becomes of a reply's calls when the run is steered, and what a stream is told of them.

use haversack::hook::{self, AfterModel, BeforeTool};
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Call, Context, Decision, Event, Input, Outcome, Sessions, Trim};
use haversack::{Hook, ToolError, call, tool, tools};

use crate::fixtures::{Probe, calls, endless, events, probe, quick, results, script, texts};

const CANCELLED: &str = "The call was cancelled.";

/// Stops the run.
#[tool]
async fn stopping(ctx: Context) -> &'static str {
    ctx.run().stop();
    "stopping"
}

/// Gives other calls the time to finish first.
#[tool]
async fn slower() -> &'static str {
    tokio::task::yield_now().await;
    "slower"
}

#[tokio::test]
async fn a_stop_lets_running_calls_finish_and_no_waiting_one_start() {
    let ctx = probe(&script(&[&["slower", "stopping", "quick"]]));
    let agent = Agent::new("a").tools(tools![slower, stopping, quick]).max_concurrent_tools(2);
    let run = agent.run(&ctx, "Go").await.unwrap();
    assert_eq!(results(run.messages()), ["slower", "stopping", CANCELLED]);
}

#[call(tools = [quick])]
fn guarded(ctx: Context<Probe>, is_banned: bool) -> &'static str {
    if is_banned {
        ctx.run().escalate("banned");
    }
    "Go"
}

#[tokio::test]
async fn a_prompt_that_ends_the_run_keeps_a_sessions_open_calls_from_running() {
    for input in [Input::none(), "Again".into()] {
        let model = script(&[&["quick"]]);
        let ctx = probe(&model).with_session(Sessions::in_memory(), "app", "ann", "s");
        guarded(&ctx, false).await.unwrap();

        let run = guarded(&ctx, true).input(input).await.unwrap();
        assert!(matches!(run.outcome(), Some(Outcome::Escalated { .. })), "{run:?}");
        assert_eq!(results(run.messages()), [CANCELLED]);
        assert_eq!((ctx.deps.count("quick"), model.requests().len()), (0, 1));
    }
}

/// Needs approval.
#[tool(approval)]
async fn pay() {}

fn judge() -> impl Hook<Probe> {
    hook::on_async(|ctx: Context<Probe>, tool: BeforeTool| async move {
        let judge = ScriptedModel::new().reply(ScriptedReply::new().text("Fine.").usage(700, 0));
        judge.model().context_call(&ctx, "Well?").await?;
        Ok(tool)
    })
}

#[tokio::test]
async fn what_a_hook_spent_on_a_call_that_paused_is_counted_in_each_branch() {
    let end = || ScriptedReply::new().text("end").usage(0, 0);
    let ctx = probe(&ScriptedModel::new().reply(calls(&["pay"]).usage(0, 0)).reply(end()));
    let response = Call::with_context(&ctx, "Go").tools(tools![pay]).hook(judge()).await.unwrap();
    let outputs = response.execute_tools(&ctx).await;

    for _ in 0..2 {
        let paused = response.resume(&ctx, outputs.clone()).await.unwrap();
        assert_eq!(paused.total_usage().input_tokens, 700);
        let still = paused.resume(&ctx, Input::none()).await.unwrap();
        assert_eq!(still.total_usage().input_tokens, 700);
    }
}

#[tokio::test]
async fn what_a_hook_spent_on_a_call_that_paused_is_counted_once() {
    let free = ScriptedModel::new().reply(calls(&["pay"]).usage(0, 0));
    let ctx = probe(&free.reply(ScriptedReply::new().text("end").usage(0, 0)));
    let ctx = ctx.with_session(Sessions::in_memory(), "app", "ann", "s");
    let agent = Agent::new("a").tools(tools![pay]).hook(judge());

    let paused = agent.run(&ctx, "Go").await.unwrap();
    assert_eq!(paused.total_usage().input_tokens, 700);
    let denial = Decision::deny(paused.pending_approvals()[0].id(), "No.");
    assert_eq!(agent.run(&ctx, denial).await.unwrap().total_usage().input_tokens, 700);
}

#[tokio::test]
async fn a_stream_is_told_each_calls_result_once_and_as_the_model_is() {
    let stop = hook::on(|ctx: &Context<Probe>, _: &mut AfterModel| {
        ctx.run().stop();
        Ok(())
    });
    let abort = hook::on(|ctx: &Context<Probe>, _: &mut BeforeTool| {
        ctx.run().abort();
        Ok(())
    });
    let agent = || Agent::new("a").tools(tools![quick]);
    let torn = agent().handoff(Agent::new("b")).handoff(Agent::new("c"));
    for (agent, called) in [
        (agent().hook(stop), ["quick", "quick"]),
        (agent().hook(abort), ["quick", "quick"]),
        (torn, ["transfer_to_b", "transfer_to_c"]),
    ] {
        let ctx = probe(&script(&[&called]));
        let mut stream = agent.run(&ctx, "Go").stream().await.unwrap();
        let told = events(&mut stream).await.into_iter().filter_map(|event| match event {
            Event::ToolEnd { text, .. } => Some(text),
            _ => None,
        });
        let told: Vec<_> = told.collect();
        assert_eq!(told.len(), 2, "{told:?}");
        assert_eq!(told, results(stream.finish().await.unwrap().messages()));
    }
}

/// Fails the run.
#[tool]
async fn fatal() -> Result<(), ToolError> {
    tokio::task::yield_now().await;
    Err(ToolError::fatal(std::io::Error::other("broken")))
}

/// How many results a stream is told of, however it ends.
async fn ends_told<C: 'static>(call: Call<'_, haversack::Text, C>) -> usize {
    let mut stream = call.stream().await.unwrap();
    let mut told = 0;
    while let Some(Ok(event)) = stream.next_event().await {
        told += usize::from(matches!(event, Event::ToolEnd { .. }));
    }
    told
}

#[tokio::test]
async fn a_result_is_told_before_a_pause_or_a_failure_and_not_again_after_a_reload() {
    let agent = Agent::new("a").tools(tools![pay, fatal, endless]).handoff(Agent::new("b"));
    let in_session = |called: &[&str]| {
        probe(&script(&[called])).with_session(Sessions::in_memory(), "app", "ann", "s")
    };

    let ctx = in_session(&["transfer_to_b", "pay"]);
    assert_eq!(ends_told(agent.run(&ctx, "Go")).await, 1);
    let paused = agent.run(&ctx, Input::none()).await.unwrap();
    let approval = Decision::approve(paused.pending_approvals()[0].id());
    assert_eq!(ends_told(agent.run(&ctx, approval)).await, 1);

    let ctx = in_session(&["transfer_to_b", "fatal", "endless"]);
    assert_eq!(ends_told(agent.run(&ctx, "Go")).await, 3);
    assert_eq!(ends_told(agent.run(&ctx, "Again")).await, 0);
}

#[tokio::test]
async fn a_handoff_that_loses_is_told_as_failed_before_a_pause() {
    let agent =
        Agent::new("a").tools(tools![pay]).handoff(Agent::new("b")).handoff(Agent::new("c"));
    let ctx = probe(&script(&[&["transfer_to_b", "transfer_to_c", "pay"]]));
    let mut stream = agent.run(&ctx, "Go").stream().await.unwrap();
    let lost = events(&mut stream).await.into_iter().filter_map(|event| match event {
        Event::ToolEnd { text, .. } => Some(text.starts_with("Not transferred")),
        _ => None,
    });
    assert_eq!(lost.collect::<Vec<_>>(), [false, true]);
}

/// Answers with a word.
#[tool]
async fn verdict(ctx: Context) -> &'static str {
    ctx.run().answer_with_result();
    "Guilty"
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
enum Verdict {
    Guilty,
}

#[tokio::test]
async fn a_result_that_is_a_string_parses_as_the_answer() {
    let ctx = probe(&ScriptedModel::from_fn(|_| calls(&["verdict"])));
    let call = || Call::with_context(&ctx, "Go").tools(tools![verdict]).run_tools();
    assert_eq!(call().format::<String>().await.unwrap().parse().unwrap(), "Guilty");
    assert_eq!(call().format::<Verdict>().await.unwrap().parse().unwrap(), Verdict::Guilty);
    call().format::<u32>().await.unwrap().parse().unwrap_err();
}

/// Forgets earlier calls.
#[tool]
async fn forget(ctx: Context) {
    ctx.run().trim_messages(Trim::ToolTraffic);
}

#[tokio::test]
async fn a_tool_that_drops_tool_traffic_keeps_its_own_reply_once() {
    let model = ScriptedModel::new().reply(calls(&["quick"]));
    let ctx = probe(&model.reply(calls(&["forget"]).text("Tidying.")).text("end"));
    let run = Agent::new("a").tools(tools![quick, forget]).run(&ctx, "Go").await.unwrap();
    assert_eq!(texts(run.messages()), ["Go", "Tidying.", "", "end"]);
}
