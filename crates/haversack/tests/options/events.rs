//! Emitting events, and making them in a test.

use std::collections::HashMap;

use futures_util::TryStreamExt as _;
use haversack::testing::{ScriptedModel, ScriptedReply, event};
use haversack::{Context, Event, FinishReason, Outcome, Result, ToolResult, agent, tool};
use serde::Serialize;
use serde_json::json;

#[derive(Serialize)]
struct Progress<'a> {
    file: &'a str,
    percent: u8,
}

#[tool]
fn copy(ctx: Context) -> &'static str {
    ctx.run().emit("unfit", HashMap::from([([1], 2)]));
    ctx.run().emit("progress", Progress { file: "a.txt", percent: 50 });
    "Copied."
}

#[agent(tools = [copy])]
fn copier() -> &'static str {
    "Copy."
}

#[tokio::test]
async fn the_events_that_a_test_makes_equal_those_of_a_run() -> Result<()> {
    let script = ScriptedModel::new().call("copy", json!({}));
    let script = script.reply(ScriptedReply::new().thought("Hm.").text("Done."));
    let mut stream = copier().run(&Context::new(()).with_model(script), "Go").stream().await?;
    let events: Vec<Event> = (&mut stream).try_collect().await?;
    let run = stream.finish().await?;

    let call = run.messages().tool_calls().next().unwrap();
    let data = json!({"file": "a.txt", "percent": 50});
    let custom = json!({"type": "custom", "call_id": call.id(), "name": "progress", "data": data});
    for made in [
        event::tool_call(call),
        event::tool_start(call),
        event::from_json(custom),
        event::tool_end(call, &ToolResult::new(call, "Copied.")),
        event::thought("Hm."),
        event::text("Done."),
        event::reply_end(FinishReason::Stop, run.usage(), run.cost()),
        event::outcome(Outcome::Finished),
    ] {
        assert!(events.contains(&made), "{made:?} is not among {events:#?}");
    }
    assert_eq!(events.iter().filter(|event| matches!(event, Event::Custom { .. })).count(), 1);
    Ok(())
}

#[test]
fn a_child_of_a_child_has_the_whole_path() {
    let nested = event::child("outer", "boss", event::child("inner", "clerk", event::text("Hi")));
    let text = json!({"type": "text", "text": "Hi"});
    let expected =
        json!({"type": "child", "path": ["outer", "inner"], "agent": "clerk", "event": text});
    assert_eq!(nested, event::from_json(expected));
}
