//! Which span is whose parent.

use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{Agent, Context, Decision, Format, Model, ToolError, agent, tool, tools};
use serde_json::json;
use tokio::sync::{Barrier, Notify};
use tracing::{Instrument, info_span};

use crate::recorder::{Recorder, assert_attributes, attribute, tree};

/// Waits for a sibling, and then does its work.
#[tool]
async fn meet(ctx: Context<Barrier>, who: String) {
    ctx.deps.wait().await;
    let work = info_span!("work", otel.name = who);
    tokio::task::yield_now().instrument(work).await;
}

/// Asks a model from a thread of its own.
#[tool]
fn ask_blocking() -> Result<String, ToolError> {
    let _work = info_span!("work").entered();
    Ok(ScriptedModel::new().text("Yes.").model().call("Well?").blocking().call()?.text().into())
}

/// Never returns.
#[tool]
async fn hang(ctx: Context<Notify>) {
    ctx.deps.notify_one();
    std::future::pending::<()>().await;
}

/// Does nothing.
#[tool]
async fn rest() {}

/// Pays money back.
#[tool(approval)]
async fn refund() {}

#[agent("openai/gpt-5-mini", handoffs = [billing])]
fn triage(_ctx: Context) -> String {
    "Sort the request.".into()
}

/// Handles bills.
#[agent("openai/gpt-5-mini", tools = [rest], handoffs = [triage])]
fn billing(_ctx: Context) -> String {
    "Settle the bill.".into()
}

fn calling(tool: &str) -> ScriptedReply {
    ScriptedReply::new().call(tool, json!({})).usage(10, 1)
}

#[tokio::test]
async fn concurrent_tools_are_siblings_with_their_own_children() {
    let recorder = Recorder::new();
    for is_streamed in [false, true] {
        let both = ScriptedReply::new()
            .call("meet", json!({"who": "a"}))
            .call("meet", json!({"who": "b"}));
        let host = Agent::new("host").model(ScriptedModel::new().reply(both).text("They met."));
        let run = host.tools(tools![meet]).run(&Context::new(Barrier::new(2)), "Go");
        if is_streamed { run.stream().await.unwrap().finish().await } else { run.await }.unwrap();

        let expected = [
            "invoke_agent host",
            "  chat model",
            "  execute_tool meet",
            "    a",
            "  execute_tool meet",
            "    b",
            "  chat model",
        ];
        assert_eq!(tree(&recorder.take()), expected);
    }
}

#[tokio::test]
async fn the_hand_written_loop_hangs_from_the_callers_span() {
    let recorder = Recorder::new();
    let model = ScriptedModel::new().reply(calling("rest")).text("Done.").model();
    let work = async {
        let response = model.call("Go").tools(tools![rest]).await?;
        response.resume(response.execute_tools().await).await
    };
    let _kept = work.instrument(info_span!("request")).await.unwrap();
    let expected = ["request", "  chat model", "  execute_tool rest", "  chat model"];
    assert_eq!(tree(&recorder.take()), expected);
}

#[tokio::test]
async fn a_sync_tool_and_its_blocking_call_stay_in_the_trace() {
    let recorder = Recorder::new();
    let model = ScriptedModel::new().reply(calling("ask_blocking")).text("Done.").model();
    let call = model.call("Go").tools(tools![ask_blocking]).run_tools();
    info_span!("request").in_scope(|| call.blocking().call()).unwrap();
    let expected = [
        "request",
        "  invoke_agent",
        "    chat model",
        "    execute_tool ask_blocking",
        "      work",
        "        chat model",
        "    chat model",
    ];
    assert_eq!(tree(&recorder.take()), expected);
}

#[tokio::test]
async fn a_nested_agent_is_under_its_tool_and_counts_toward_the_outer_one() {
    let recorder = Recorder::new();
    let inner = ScriptedModel::new().reply(ScriptedReply::new().text("Found.").usage(5, 2));
    let scout = Agent::<()>::new("scout").model(inner).into_tool();
    let task = ScriptedReply::new().call("scout", json!({"task": "Look."})).usage(10, 1);
    let lead = Agent::new("lead").model(ScriptedModel::new().reply(task).text("Done."));
    lead.tools(tools![..[scout]]).run(&Context::new(()), "Go").await.unwrap();

    let spans = recorder.take();
    let expected = [
        "invoke_agent lead",
        "  chat model",
        "  execute_tool scout",
        "    invoke_agent scout",
        "      chat model",
        "  chat model",
    ];
    assert_eq!(tree(&spans), expected);
    assert_attributes!(spans[0], {"gen_ai.usage.input_tokens": 15, "gen_ai.usage.output_tokens": 3});
    assert_attributes!(spans[3], {"gen_ai.usage.input_tokens": 5, "gen_ai.usage.output_tokens": 2});
    assert_attributes!(spans[4], {"gen_ai.agent.name": "scout"});
}

#[tokio::test]
async fn each_agent_that_is_handed_to_has_a_span_within_the_run() {
    let recorder = Recorder::new();
    let script = ["transfer_to_billing", "rest", "transfer_to_triage"].map(calling);
    let model = script.into_iter().fold(ScriptedModel::new(), ScriptedModel::reply).text("Done.");
    triage().run(&Context::new(()).with_model(model), "Go").await.unwrap();

    let spans = recorder.take();
    let expected = [
        "invoke_agent triage",
        "  chat model",
        "  execute_tool transfer_to_billing",
        "  invoke_agent billing",
        "    chat model",
        "    execute_tool rest",
        "    chat model",
        "    execute_tool transfer_to_triage",
        "  invoke_agent triage",
        "    chat model",
    ];
    assert_eq!(tree(&spans), expected);
    assert_attributes!(spans[0], {"gen_ai.usage.input_tokens": 30});
    assert_attributes!(spans[3], {"gen_ai.usage.input_tokens": 20});
    assert!(spans[3].end_time <= spans[8].start_time);

    let prompt = |at: usize| {
        ["gen_ai.prompt.name", "gen_ai.prompt.version"]
            .map(|key| attribute(&spans[at], key).unwrap())
    };
    for (at, owner) in [0, 0, 0, 3, 3, 3, 3, 3, 0, 0].into_iter().enumerate() {
        assert_eq!(prompt(at), prompt(owner));
        assert_eq!(attribute(&spans[at], "error.type"), None);
    }
    assert_eq!(prompt(3)[0], "billing".into());
    assert_ne!(prompt(0)[1], prompt(3)[1]);
}

#[tokio::test]
async fn streams_that_are_read_in_turn_elsewhere_stay_with_their_callers() {
    let recorder = Recorder::new();
    let mut streams = Vec::new();
    for name in ["a", "b"] {
        let model = ScriptedModel::new().text("not yet a list").text("[1, 2]").model();
        let call = model.call("Go").format_with(Format::<Vec<u8>>::new().retries(1));
        streams.push(call.stream().instrument(info_span!("", otel.name = name)).await.unwrap());
    }
    let read = async {
        while streams[0].next_event().await.is_some() {
            streams[1].next_event().await.unwrap().unwrap();
        }
        info_span!("reader's own").in_scope(|| drop(streams));
    };
    read.instrument(info_span!("reader")).await;
    let expected = [
        "a",
        "  chat model",
        "  chat model",
        "b",
        "  chat model",
        "  chat model",
        "reader",
        "  reader's own",
    ];
    assert_eq!(tree(&recorder.take()), expected);
}

#[tokio::test]
async fn a_call_that_awaits_approval_has_its_span_when_it_runs() {
    let recorder = Recorder::new();
    let model = ScriptedModel::new().reply(calling("refund")).text("Done.");
    let ctx = Context::new(());
    let paused =
        Agent::new("desk").model(model).tools(tools![refund]).run(&ctx, "Go").await.unwrap();
    assert_eq!(tree(&recorder.take()), ["invoke_agent desk", "  chat model"]);

    paused.resume(&ctx, Decision::approve(paused.pending_approvals()[0].id())).await.unwrap();
    let spans = recorder.take();
    assert_eq!(tree(&spans), ["invoke_agent desk", "  execute_tool refund", "  chat model"]);
    assert_attributes!(spans[0], {"gen_ai.usage.input_tokens": 0});
}

#[tokio::test]
async fn dropping_the_work_ends_its_spans_as_cancelled() {
    let recorder = Recorder::new();
    let ctx = Context::new(Notify::new());
    let desk = Agent::new("desk").model(ScriptedModel::new().reply(calling("hang")));
    tokio::select! {
        _ = desk.tools(tools![hang]).run(&ctx, "Go").into_future() => unreachable!(),
        () = ctx.deps.notified() => {}
    }
    let talker = Model::from(ScriptedModel::new().text("a long answer"));
    drop(talker.call("Go").stream().await.unwrap());

    let spans = recorder.take();
    let expected = ["invoke_agent desk", "  chat model", "  execute_tool hang", "chat model"];
    assert_eq!(tree(&spans), expected);
    let errors = Vec::from_iter(spans.iter().map(|span| attribute(span, "error.type")));
    let cancelled = Some("Cancelled".into());
    assert_eq!(errors, [cancelled.clone(), None, cancelled.clone(), cancelled]);
}
