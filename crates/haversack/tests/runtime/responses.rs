//! Reading a response and going on from it.

use futures_util::TryStreamExt;
use haversack::testing::{ScriptedModel, ScriptedReply};
use haversack::{
    Call, Context, Error, ErrorKind, FinishReason, History, Outcome, Params, ToolChoice,
    ToolOutput, Usage, call, tools,
};
use serde_json::json;

use crate::fixtures::{Probe, calls, echo, events, kinds, probe, quick, results, script, texts};

#[call("openai/gpt-5-mini", tools = [quick, echo])]
fn work(ctx: Context<Probe>) -> &'static str {
    "Work."
}

#[tokio::test]
async fn a_response_tells_its_own_usage_and_the_conversations() {
    let first = ScriptedReply::new().thought("Hm.").text("Looking.").call("quick", json!({}));
    let model = ScriptedModel::new()
        .reply(first.usage(10, 2))
        .reply(ScriptedReply::new().text("Found.").usage(20, 3));
    let ctx = probe(&model);

    let response = work(&ctx).await.unwrap();
    assert_eq!(response.pretty(), "[thinking] Hm.\nLooking.\n[call] quick({})");
    assert_eq!(response.finish_reason(), Some(&FinishReason::ToolCalls));
    assert_eq!(response.outcome(), None);

    let response = response.run_tools(&ctx).await.unwrap();
    assert_eq!((response.usage(), response.total_usage()), (Usage::new(20, 3), Usage::new(30, 5)));
    assert_eq!((response.steps(), response.messages().len()), (2, 4));
    assert_eq!(response.outcome(), Some(&Outcome::Finished));
}

#[tokio::test]
async fn resume_takes_a_new_user_message_and_can_branch() {
    let ctx = probe(&ScriptedModel::new().text("one").text("left").text("right"));
    let root = work(&ctx).await.unwrap();
    let left = root.resume(&ctx, "Left?").await.unwrap();
    let right = root.resume(&ctx, "Right?").await.unwrap();
    assert_eq!(texts(left.messages()), ["Work.", "one", "Left?", "left"]);
    assert_eq!(texts(right.messages()), ["Work.", "one", "Right?", "right"]);
}

#[tokio::test]
async fn an_unanswered_call_is_an_error_before_anything_is_sent() {
    let model = script(&[&["quick", "quick"]]);
    let ctx = probe(&model);
    let response = work(&ctx).await.unwrap();
    let first = response.execute_tool(&ctx, &response.tool_calls()[0]).await.unwrap();

    for resumed in [response.resume(&ctx, first), response.resume(&ctx, "Never mind.")] {
        let error = resumed.await.unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidInput);
        assert!(error.to_string().contains(response.tool_calls()[1].id()), "{error}");
    }
    assert_eq!(model.requests().len(), 1);
}

#[tokio::test]
async fn an_output_of_another_response_is_refused() {
    let ctx = probe(&ScriptedModel::from_fn(|_| calls(&["quick"])));
    let mine = work(&ctx).await.unwrap();
    let other = work(&ctx).await.unwrap();
    let error = mine.resume(&ctx, other.execute_tools(&ctx).await).await.unwrap_err();
    assert!(error.to_string().contains("not the id of an open tool call"), "{error}");
    assert!(mine.execute_tool(&ctx, &other.tool_calls()[0]).await.is_err());
}

#[tokio::test]
async fn calls_can_be_answered_by_hand() {
    let ctx = probe(&script(&[&["quick", "quick", "quick"]]));
    let response = work(&ctx).await.unwrap();
    response.set_output(ToolOutput::new(&response.tool_calls()[1], "by hand")).unwrap();

    let mut outputs = response.execute_tools(&ctx).await;
    assert!(response.set_output(ToolOutput::new(&response.tool_calls()[0], "too late")).is_err());
    outputs[2] = ToolOutput::failed(&response.tool_calls()[2], "replaced");
    outputs.reverse();

    let response = response.resume(&ctx, outputs).await.unwrap();
    assert_eq!(results(response.messages()), ["done", "by hand", "replaced"]);
    assert_eq!(ctx.deps.count("quick"), 2);
}

#[tokio::test]
async fn a_failed_request_loses_no_result_and_runs_no_tool_again() {
    let outage = ScriptedReply::new().error(Error::new(ErrorKind::Server, "down"));
    let ctx = probe(&ScriptedModel::new().reply(calls(&["quick"])).reply(outage).text("end"));
    let response = work(&ctx).await.unwrap();

    let error = response.run_tools(&ctx).await.unwrap_err();
    assert_eq!(results(error.history().unwrap()), ["done"]);

    let response = response.resume(&ctx, response.execute_tools(&ctx).await).await.unwrap();
    assert_eq!((response.text(), ctx.deps.count("quick")), ("end", 1));
}

#[tokio::test]
async fn history_goes_out_and_comes_back_as_versioned_json() {
    let model = script(&[&["quick"]]).text("again");
    let ctx = probe(&model);
    let response = work(&ctx).run_tools().await.unwrap();

    let json = response.messages().to_json();
    assert_eq!(serde_json::from_str::<serde_json::Value>(&json).unwrap()["version"], 1);
    let mut history = History::from_json(&json).unwrap();
    assert_eq!(&history, response.messages());

    history.push(haversack::Message::user("More."));
    assert_eq!(Call::with_context(&ctx, &history).await.unwrap().text(), "again");
    assert_eq!(model.requests()[2].history, history);

    let newer = History::from_json(json.replacen("\"version\":1", "\"version\":2", 1));
    assert!(newer.unwrap_err().to_string().contains("upgrade"));
}

#[tokio::test]
async fn a_saved_history_with_open_calls_can_be_restored() {
    let ctx = probe(&script(&[&["quick"]]));
    let json = work(&ctx).await.unwrap().messages().to_json();

    let history = History::from_json(json).unwrap();
    let restored = work(&ctx).input(history).restore().await.unwrap();
    assert_eq!(restored.tool_calls().len(), 1);
    assert_eq!(restored.run_tools(&ctx).await.unwrap().text(), "end");
}

#[tokio::test]
async fn run_tools_stops_at_its_step_limit_and_can_go_on() {
    let model = ScriptedModel::from_fn(|_| calls(&["quick"]));
    let ctx = probe(&model);
    let response = work(&ctx).await.unwrap().run_tools(&ctx).max_steps(3).await.unwrap();
    assert_eq!((response.outcome(), model.requests().len()), (Some(&Outcome::StepLimit), 4));
    response.messages().validate().unwrap();

    response.run_tools(&ctx).await.unwrap();
    assert_eq!((model.requests().len(), ctx.deps.count("quick")), (7, 7));
}

#[tokio::test]
async fn a_forced_tool_choice_holds_for_one_reply() {
    let model = script(&[&["quick"]]);
    let forced = Params::new().tool_choice(ToolChoice::Required);
    work(&probe(&model)).params(forced).run_tools().await.unwrap();
    let choices: Vec<_> = model.requests().into_iter().map(|r| r.params.tool_choice).collect();
    assert_eq!(choices, [Some(ToolChoice::Required), None]);
}

#[tokio::test]
async fn the_model_comes_from_the_call_then_the_context() {
    let of_call = script(&[&["quick"]]);
    let of_context = ScriptedModel::new().text("context");
    let ctx = probe(&of_context);
    let response = work(&ctx).model(&of_call).await.unwrap();
    assert_eq!(response.run_tools(&ctx).await.unwrap().text(), "end");
    assert_eq!(work(&ctx).await.unwrap().text(), "context");
}

#[tokio::test]
async fn the_pretty_stream_shows_a_whole_run() {
    let first = ScriptedReply::new().text("Let me see.").call("echo", json!({"text": "hi"}));
    let model = ScriptedModel::new().reply(first).text("It said hi.").model();
    let mut stream = model.call("Go").tools(tools![echo]).run_tools().stream().await.unwrap();
    let printed: String = stream.pretty_stream().try_collect().await.unwrap();
    assert_eq!(printed, "Let me see.\n[call] echo({\"text\":\"hi\"})\n[result] hi\nIt said hi.");
}

#[tokio::test]
async fn a_transcript_has_the_events_that_a_page_would_have_drawn() {
    let first = ScriptedReply::new().thought("Hm.").text("Looking.").call("quick", json!({}));
    let ctx = probe(&ScriptedModel::new().reply(first).text("Found."));
    let input = [haversack::Message::system("Secret."), haversack::Message::user("Go.")];
    let mut stream = work(&ctx).input(input).run_tools().stream().await.unwrap();
    let mut streamed = events(&mut stream).await;

    let transcript = stream.finish().await.unwrap().transcript();

    let shown = ["thought", "text", "tool_call", "reply_end", "tool_start", "tool_end", "outcome"];
    streamed.retain(|event| shown.contains(&&*kinds(std::slice::from_ref(event))[0]));
    assert_eq!(json!(transcript[0]), json!({"type": "user_message", "text": "Go."}));
    assert_eq!(transcript[1..], streamed);
}

#[tokio::test]
async fn a_stream_that_fails_midway_cannot_be_finished() {
    let cut = calls(&["quick"]).error(Error::new(ErrorKind::CutStream, "cut"));
    let ctx = probe(&ScriptedModel::new().reply(cut));
    let stream = work(&ctx).run_tools().stream().await.unwrap();
    assert_eq!(stream.finish().await.unwrap_err().kind(), ErrorKind::CutStream);
    assert_eq!(ctx.deps.count("quick"), 0);
}

#[tokio::test]
async fn nothing_of_the_deps_shows_in_debug_output() {
    #[derive(Debug)]
    struct Secret(&'static str);
    let model = ScriptedModel::new().text("ok");
    let ctx = Context::new(Secret("hunter2")).with_model(&model);
    let response = Call::with_context(&ctx, "Hi").await.unwrap();
    let shown = format!("{ctx:?} {response:?} {:?} {:?}", ctx.run(), model.requests());
    assert!(!shown.contains(ctx.deps.0), "{shown}");
}
